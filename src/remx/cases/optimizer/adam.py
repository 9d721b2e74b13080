"""Adam and its relatives."""

import math
from typing import Any

import numpy as np

from remx.cases.model import fixed, sample
from remx.cases.notes import NEWER
from remx.cases.optimizer.family import PREPARED, SIGNED, SQUARED, Update, clipped, multi, single

BETAS = {"beta1": 0.75, "beta2": 0.875, "epsilon": 0.125}
EXACT_ATTRIBUTES = {"float64": "A float64 step uses its attributes as given; MXNet rounded them to float32."}
ONLY_IN_2: dict[str, Any] = {"differs": {"all": NEWER}}


def _adam(
    w: Any, g: Any, mean: Any, var: Any, *, lr: float, beta1: float = 0.9, beta2: float = 0.999,
    epsilon: float = 1e-8, wd: float = 0, rescale_grad: float = 1, clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g + wd * w, clip_gradient)
    mean, var = beta1 * mean + (1 - beta1) * g, beta2 * var + (1 - beta2) * g**2
    return w - lr * mean / (np.sqrt(var) + epsilon), mean, var


def _adamw(
    w: Any, g: Any, mean: Any, var: Any, scale: Any, *, eta: float, wd: float = 0, **attrs: Any
) -> Any:
    if scale[0] == 0 or not np.isfinite(scale[0]):
        return w, mean, var
    moved, mean, var = _adam(w, g, mean, var, rescale_grad=scale[0], **attrs)
    return w - eta * (w - moved + wd * w), mean, var


def _adabelief(
    w: Any, g: Any, mean: Any, var: Any, scale: Any, *, lr: float, eta: float, beta1: float = 0.9,
    beta2: float = 0.999, epsilon: float = 1e-8, wd: float = 0, clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    if scale[0] == 0 or not np.isfinite(scale[0]):
        return w, mean, var
    g = clipped(scale[0] * g + wd * w, clip_gradient)
    mean = beta1 * mean + (1 - beta1) * g
    var = beta2 * var + (1 - beta2) * (g - mean) ** 2 + epsilon
    return w - eta * lr * mean / (np.sqrt(var) + epsilon), mean, var


_FIRST_STEP = sample(fixed([1, 1, 1]), fixed([0, 2**-10, -1]), fixed([0, 0, 0]), fixed([0, 0, 0]), lr=2**-8)
single(
    "adam_update",
    Update(_adam, [SIGNED, SQUARED], [{"lr": 0.125}, {"lr": 0.5, **BETAS, **PREPARED}]),
    more=[
        _FIRST_STEP.but(
            dtypes=["float16"],
            differs="A float16 step is computed in float32; in MXNet a small gradient gave NaN or inf.",
        )
    ],
)

_SETTINGS = [{"lr": 0.125, "eta": 1}, {"lr": 0.5, "eta": 0.5, "wd": 0.25, "clip_gradient": 0.4, **BETAS}]
_SKIPPED = (
    "`grad` is never overwritten, and a skipped step gives the old weight; MXNet left its output unset."
)
for _reference in (_adamw, _adabelief):
    _update = Update(_reference, [SIGNED, SQUARED], _SETTINGS, scalars=[[0.5], [0], [math.inf], [math.nan]])
    for _master, _prefix in ((False, ""), (True, "_mp")):
        _name = f"{_prefix}{_reference.__name__}_update"
        _fields = ONLY_IN_2 if _reference is _adabelief else {}
        single(_name, _update, _master, **_fields or {"differs": {"all": _SKIPPED}})
        multi(f"_multi{_name}", _update, {"lr": "lrs", "wd": "wds", "eta": "etas"}, _master, **_fields)
