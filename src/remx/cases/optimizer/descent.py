"""Steps along the gradient, its momentum or their sign."""

from typing import Any

import numpy as np

from remx.cases.optimizer.family import PREPARED, SIGNED, Update, clipped, multi, single


def _pull(w: Any, g: Any, wd: float = 0, rescale_grad: float = 1, clip_gradient: float = -1) -> Any:
    return clipped(rescale_grad * g, clip_gradient) + wd * w


def _sgd(w: Any, g: Any, *, lr: float, **attrs: Any) -> tuple[Any, ...]:
    return (w - lr * _pull(w, g, **attrs),)


def _momentum(w: Any, g: Any, mom: Any, *, lr: float, momentum: float = 0, **attrs: Any) -> tuple[Any, ...]:
    mom = momentum * mom - lr * _pull(w, g, **attrs)
    return w + mom, mom


def _nesterov(w: Any, g: Any, mom: Any, *, momentum: float = 0, **attrs: Any) -> tuple[Any, ...]:
    _, new = _momentum(w, g, mom, momentum=momentum, **attrs)
    return w - momentum * mom + (1 + momentum) * new, new


def _sign(w: Any, g: Any, *, lr: float, wd: float = 0, **attrs: Any) -> tuple[Any, ...]:
    return ((1 - lr * wd) * w - lr * np.sign(g),)


def _signum(
    w: Any, g: Any, mom: Any, *, lr: float, momentum: float = 0, wd_lh: float = 0, **attrs: Any
) -> tuple[Any, ...]:
    mom = momentum * mom - (1 - momentum) * _pull(w, g, **attrs)
    return (1 - lr * wd_lh) * w + lr * np.sign(mom), mom


_PLAIN = [{"lr": 0.125}, {"lr": 0.25, "rescale_grad": 0.5, "wd": 0.25}, {"lr": 0.5, **PREPARED}]
_HEAVY = [_PLAIN[0], *({**attrs, "momentum": 0.75} for attrs in _PLAIN[1:])]

_IN_PLACE = {"all": "`mom` takes the decay of the old weight; in place, MXNet read the new weight instead."}
single("nag_mom_update", Update(_nesterov, [SIGNED], _HEAVY))
single("mp_nag_mom_update", Update(_nesterov, [SIGNED], _HEAVY), master=True, differs=_IN_PLACE)

for _master, _prefix in ((False, ""), (True, "mp_")):
    for _name, _update in (
        ("sgd", Update(_sgd, [], _PLAIN)),
        ("sgd_mom", Update(_momentum, [SIGNED], _HEAVY)),
    ):
        single(f"{_prefix}{_name}_update", _update, _master)
        for _kind in ("multi", "preloaded_multi"):
            _lists = {"lr": "lrs", "wd": "wds"}
            multi(f"{_kind}_{_prefix}{_name}_update", _update, _lists, _master, preloaded=_kind != "multi")

single("signsgd_update", Update(_sign, [], _PLAIN))
single("signum_update", Update(_signum, [SIGNED], [*_HEAVY, {**_HEAVY[-1], "wd_lh": 0.125}]))
