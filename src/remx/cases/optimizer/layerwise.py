"""LAMB, LANS and LARS."""

from typing import Any

import numpy as np

from remx.cases.model import constant, fixed, positive, sample, values
from remx.cases.optimizer.adam import BETAS, EXACT_ATTRIBUTES, ONLY_IN_2
from remx.cases.optimizer.family import PREPARED, SIGNED, SQUARED, Update, clipped, multi, single, step_case


def _direction(
    w: Any, g: Any, mean: Any, var: Any, *, t: int, wd: float, beta1: float = 0.9, beta2: float = 0.999,
    epsilon: float = 1e-6, bias_correction: bool = True, rescale_grad: float = 1, clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g, clip_gradient)
    mean, var = beta1 * mean + (1 - beta1) * g, beta2 * var + (1 - beta2) * g**2
    m, v = (mean / (1 - beta1**t), var / (1 - beta2**t)) if bias_correction else (mean, var)
    return m / (np.sqrt(v) + epsilon) + wd * w, mean, var


def _move(
    w: Any, g: Any, r1: Any, r2: Any, *, lr: float, lower_bound: float = -1, upper_bound: float = -1
) -> Any:
    size = min(max(r1.item(), lower_bound), np.inf if upper_bound < 0 else upper_bound)
    return (w - lr * (size / r2.item() if size and r2.item() else 1) * g,)


def _trusted(w: Any, direction: Any, attrs: dict[str, Any]) -> Any:
    own = {key: attrs[key] for key in ("lr", "lower_bound", "upper_bound") if key in attrs}
    return _move(w, direction, np.linalg.norm(w), np.linalg.norm(direction), **own)[0]


def _for_direction(attrs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attrs.items() if key not in ("lr", "lower_bound", "upper_bound")}


def _lamb(w: Any, g: Any, mean: Any, var: Any, **attrs: Any) -> tuple[Any, ...]:
    direction, mean, var = _direction(w, g, mean, var, **_for_direction(attrs))
    return _trusted(w, direction, attrs), mean, var


def _lans(w: Any, g: Any, mean: Any, var: Any, *, rescale_grad: float = 1, **attrs: Any) -> tuple[Any, ...]:
    g = clipped(np.sign(rescale_grad) * g / np.linalg.norm(g), attrs.get("clip_gradient", -1))
    smooth, mean, var = _direction(w, g, mean, var, **_for_direction(attrs))
    size = np.sqrt(var / (1 - attrs.get("beta2", 0.999) ** attrs["t"])) + attrs.get("epsilon", 1e-6)
    share = attrs.get("beta1", 0.9)
    return (
        share * _trusted(w, smooth, attrs) + (1 - share) * _trusted(w, g / size + attrs["wd"] * w, attrs),
        mean,
        var,
    )


_PHASE1: list[dict[str, Any]] = [
    {"t": 900, "wd": 0},
    {"t": 2, **BETAS, **PREPARED},
    {"t": 1, "wd": 0.5, "bias_correction": False},
]
_BOUNDS = [{"lr": 0.125}, {"lr": 0.5, "lower_bound": 2.5, "upper_bound": 3}]
_NORMS = [[2, 4], [5, 4], [0, 4], [2, 0]]

_first = Update(_direction, [SIGNED, SQUARED], _PHASE1)
single("lamb_update_phase1", _first, differs=EXACT_ATTRIBUTES)
single("lamb_update_phase2", Update(_move, [], _BOUNDS, scalars=_NORMS))
step_case(
    "mp_lamb_update_phase1",
    lambda w, g, mean, var, master, **attrs: _direction(master, g, mean, var, **attrs),
    [sample(*_first.arrays((3, 4), True), **attrs) for attrs in _PHASE1],
    dtypes=["float16", "float32"],
    result="float32",
)
_wide = values(3, 4, dtype="float32")
step_case(
    "mp_lamb_update_phase2",
    lambda w, g, r1, r2, master, **attrs: _move(master, g, r1, r2, **attrs) * 2,
    [
        sample((3, 4), _wide, *(constant([norm], "float32") for norm in norms), _wide, **attrs)
        for attrs in _BOUNDS
        for norms in _NORMS
    ],
    dtypes=["float16", "float32"],
    differs={"all": "`weight32` takes the step too; MXNet left it behind, so the next step undid this one."},
)

_WHOLE = [{**phase1, **bounds} for phase1, bounds in zip(_PHASE1, _BOUNDS)]
for _reference, _settings in ((_lamb, [*_WHOLE, {**_PHASE1[2], "lr": 0.25}]), (_lans, _WHOLE)):
    for _master, _prefix in ((False, "_multi"), (True, "_multi_mp")):
        multi(
            f"{_prefix}{_reference.__name__}_update",
            Update(_reference, [SIGNED, SQUARED], _settings),
            {"lr": "learning_rates", "wd": "wds", "t": "step_count"},
            _master,
            count="num_tensors",
            **(ONLY_IN_2 if _reference is _lans else {}),
        )


def _lars(
    lrs: Any, weights: Any, grads: Any, wds: Any, *, eta: float, eps: float, rescale_grad: float = 1
) -> Any:
    scaled = lrs * eta / (rescale_grad * np.sqrt(grads / weights) + wds + eps / np.sqrt(weights))
    return np.where(weights * grads == 0, lrs, scaled)


step_case(
    "multi_lars",
    _lars,
    [
        sample(*[positive(5)] * 4, eta=0.5, eps=0),
        sample(positive(3), fixed([4, 0, 4]), fixed([9, 9, 0]), positive(3), eta=2, eps=1, rescale_grad=3),
    ],
)
