"""AdaGrad, RMSProp, FTRL and FTML."""

from typing import Any

import numpy as np

from remx.cases.model import positive, sample
from remx.cases.optimizer.adam import BETAS, EXACT_ATTRIBUTES
from remx.cases.optimizer.family import PREPARED, SIGNED, SQUARED, Update, clipped, single, step_case

_DENSE = {"all": "Dense arrays are accepted too; MXNet's operator took only a row_sparse gradient."}


def _adagrad(
    w: Any, g: Any, history: Any, *, lr: float, epsilon: float = 1e-7, wd: float = 0, rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g, clip_gradient)
    return w - lr * (g / np.sqrt(history + g**2 + epsilon) + wd * w), history + g**2


def _group_adagrad(
    w: Any, g: Any, history: Any, *, lr: float, epsilon: float = 1e-5, rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g, clip_gradient)
    history = history + (g**2).mean(axis=1, keepdims=True)
    return w - lr * g / np.sqrt(history + epsilon), history


def _rmsprop(
    w: Any, g: Any, n: Any, *centred: Any, lr: float, gamma1: float = 0.95, gamma2: float = 0.9,
    epsilon: float = 1e-8, wd: float = 0, rescale_grad: float = 1, clip_gradient: float = -1,
    clip_weights: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g + wd * w, clip_gradient)
    n = gamma1 * n + (1 - gamma1) * g**2
    if not centred:
        return clipped(w - lr * g / np.sqrt(n + epsilon), clip_weights), n
    mean = gamma1 * centred[0] + (1 - gamma1) * g
    delta = gamma2 * centred[1] - lr * g / np.sqrt(n - mean**2 + epsilon)
    return clipped(w + delta, clip_weights), n, mean, delta


def _ftrl(
    w: Any, g: Any, z: Any, n: Any, *, lr: float, lamda1: float = 0.01, beta: float = 1, wd: float = 0,
    rescale_grad: float = 1, clip_gradient: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g, clip_gradient)
    z, n = z + g - (np.sqrt(n + g**2) - np.sqrt(n)) * w / lr, n + g**2
    return -np.sign(z) * np.maximum(np.abs(z) - lamda1, 0) / ((beta + np.sqrt(n)) / lr + wd), z, n


def _ftml(
    w: Any, g: Any, d: Any, v: Any, z: Any, *, lr: float, t: int, beta1: float = 0.6, beta2: float = 0.999,
    epsilon: float = 1e-8, wd: float = 0, rescale_grad: float = 1, clip_grad: float = -1,
) -> tuple[Any, ...]:  # fmt: skip
    g = clipped(rescale_grad * g + wd * w, clip_grad)
    v = beta2 * v + (1 - beta2) * g**2
    new_d = (1 - beta1**t) / lr * (np.sqrt(v / (1 - beta2**t)) + epsilon)
    z = beta1 * z + (1 - beta1) * g - (new_d - beta1 * d) * w
    return -z / new_d, new_d, v, z


_SIMPLE, _FULL = {"lr": 0.125}, {"lr": 0.5, "epsilon": 0.125, **PREPARED}
_RMSPROP = {**_FULL, "gamma1": 0.75, "clip_weights": 1.5}

single("_sparse_adagrad_update", Update(_adagrad, [SQUARED], [_SIMPLE, _FULL]), differs=_DENSE)
single("rmsprop_update", Update(_rmsprop, [SQUARED], [_SIMPLE, _RMSPROP]))
single(
    "rmspropalex_update", Update(_rmsprop, [SQUARED, SIGNED, SIGNED], [_SIMPLE, {**_RMSPROP, "gamma2": 0.5}])
)
single(
    "ftrl_update",
    Update(_ftrl, [SIGNED, SQUARED], [_SIMPLE, {"lr": 0.5, "lamda1": 0.5, "beta": 2, **PREPARED}]),
)
single(
    "ftml_update",
    Update(
        _ftml,
        [SQUARED, SQUARED, SIGNED],
        [
            {**_SIMPLE, "t": 900},
            {"lr": 0.5, "t": 3, "wd": 0.25, "rescale_grad": 0.5, "clip_grad": 0.4, **BETAS},
        ],
    ),
    differs=EXACT_ATTRIBUTES,
)
step_case(
    "_contrib_group_adagrad_update",
    _group_adagrad,
    [
        sample((3, 4), (3, 4), positive(3, 1), **_SIMPLE),
        sample((2, 5), (2, 5), positive(2, 1), lr=0.5, epsilon=0.125, rescale_grad=0.5, clip_gradient=0.4),
        sample((0, 4), (0, 4), positive(0, 1), **_SIMPLE),
    ],
    refused=[
        sample((3, 4), (3, 4), positive(3, 4), **_SIMPLE),
        sample((3,), (3,), positive(3, 1), **_SIMPLE),
    ],
    differs=_DENSE,
)
