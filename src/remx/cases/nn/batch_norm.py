"""Batch normalization."""

from functools import partial
from typing import Any

import numpy as np

from remx.cases.model import Input, Sample, Shape, case, constant, sample, values
from remx.cases.nn.normalization import OVERFLOW

_FIXED = "With fix_gamma, MXNet's training overwrites gamma with ones; remx leaves it alone."
_EARLY = "On the CPU MXNet moves the statistics in the backward pass; remx does so in the forward pass."
_EMPTY = "For an empty batch, MXNet's gradient for gamma is NaN; remx gives 0."
_SYMBOL_ONLY = "MXNet runs this operator in symbols only; remx also runs it on arrays."
_IMAGES_ONLY = "MXNet runs this operator on 4-D data with oneDNN only; remx runs it wherever BatchNorm runs."


def _batch_norm(
    x: Any,
    gamma: Any,
    beta: Any,
    moving_mean: Any,
    moving_var: Any,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    training: bool,
    floor: float = -np.inf,
    plain_variance: bool = False,
    **_: Any,
) -> Any:
    x = np.moveaxis(x, axis, -1)
    mean, variance = moving_mean, moving_var
    if training and not use_global_stats and x.size:
        rows = x.reshape(-1, len(beta))
        mean, variance = rows.mean(0), rows.var(0)
        moving_mean = momentum * moving_mean + (1 - momentum) * mean
        moving_var = momentum * moving_var + (1 - momentum) * variance
    y = (x - mean) / np.sqrt(variance + eps) * (1 if fix_gamma else gamma) + beta
    extra = (mean, variance if plain_variance else 1 / np.sqrt(variance + eps)) if output_mean_var else ()
    return np.moveaxis(np.maximum(y, floor), -1, axis), *extra, moving_mean, moving_var


def _samples(
    data: Shape | Input, training: bool = True, differs: str | None = None, **attrs: Any
) -> list[Sample]:
    """The call in float64, and in the types whose parameters are float32."""
    channels = (data.shape if isinstance(data, Input) else data)[attrs.get("axis", 1)]
    found = []
    for kind, dtypes in (("float32", ["float32", "float16"]), ("float64", ["float64"])):
        moving = (constant(np.linspace(first, 2, channels), kind) for first in (-1, 0.5))
        call = sample(data, values(channels, dtype=kind), values(channels, dtype=kind), *moving, **attrs)
        found.append(
            call.but(
                training=training, dtypes=dtypes, gradient="output_mean_var" not in attrs, differs=differs
            )
        )
    return found


def _common(fixed: str | None = None, early: str | None = None, **attrs: Any) -> list[Sample]:
    return [
        *_samples((2, 2, 3, 2), fix_gamma=False, momentum=0.7, eps=0.01, **attrs),
        *_samples((4, 2), differs=fixed, **attrs),
        *_samples((2, 2, 3), fix_gamma=False, training=False, **attrs),
        *_samples((2, 2, 3), fix_gamma=False, use_global_stats=True, **attrs),
        *_samples((3, 2, 2), output_mean_var=True, fix_gamma=False, differs=early, **attrs),
    ]


def _declare(op: str, reference: Any, samples: list[Sample], differs: Any, **attrs: Any) -> None:
    case(
        op,
        reference,
        samples=samples,
        refused=[
            sample((2, 3), (2,), (3,), (3,), (3,), **attrs),
            sample((2, 0), (0,), (0,), (0,), (0,), **attrs),
            sample((3,), (3,), (3,), (3,), (3,), **attrs),
            sample((2, 3), values(3, dtype="float64"), (3,), (3,), (3,), **attrs),
        ],
        result=lambda dtype, output_mean_var=False, **_: (
            [dtype, *[dtype.replace("16", "32")] * 2] if output_mean_var else dtype
        ),
        differs=differs,
    )


_HUGE, _ = _samples(values(4, 2, low=-3e20, high=3e20), fix_gamma=False, momentum=0.99999, differs=OVERFLOW)

_declare(
    "BatchNorm",
    _batch_norm,
    [
        *_common(_FIXED, _EARLY),
        *_samples((2, 2, 3), axis=-1, fix_gamma=False),
        *_samples((3, 4), axis=0, fix_gamma=False),
        *_samples((2, 2, 3, 2), axis=2, fix_gamma=False, training=False),
        *_samples((1, 3), fix_gamma=False),
        *_samples((0, 3), fix_gamma=False, differs=_EMPTY),
        *_samples((2, 2), output_mean_var=True, fix_gamma=False, training=False),
        *_samples(values(3000, 1, low=0.5, high=2), fix_gamma=False),
        _HUGE.but(dtypes=["float32"]),
    ],
    {},
)
_declare("_contrib_BatchNormWithReLU", partial(_batch_norm, floor=0), _common(), {"float32": _IMAGES_ONLY})
_declare("BatchNorm_v1", partial(_batch_norm, plain_variance=True), _common(), {"all": _SYMBOL_ONLY})
_declare(
    "_contrib_SyncBatchNorm",
    partial(_batch_norm, plain_variance=True),
    _common(_FIXED, _EARLY, key="a"),
    {},
    key="a",
)
