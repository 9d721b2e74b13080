"""Activation functions."""

from typing import Any

import numpy as np
from scipy import special

from remx.cases.model import FLOATS, case, fixed, sample, values
from remx.cases.pointwise.unary import EXTREMES, unary

_TAILS = [0, 20.5, -20.5, 100, -100, 1000]

_FUNCTIONS = {
    "relu": lambda x: np.clip(x, 0, None),
    "sigmoid": special.expit,
    "softrelu": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: np.sign(x) / (1 / np.abs(x) + 1),
    "tanh": np.tanh,
    "log_sigmoid": special.log_expit,
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
}

unary("relu", _FUNCTIONS["relu"], exact=True, points=[0], gradient=lambda head, x: head * (x > 0))
_NEWER = "MXNet 1.9.1 lacks this operator or mode."
_SOFTSIGN_LIMIT = "softsign of an infinity is its limit, 1 or -1. MXNet gives NaN."

unary("sigmoid", _FUNCTIONS["sigmoid"], points=_TAILS)
unary("softsign", _FUNCTIONS["softsign"], points=_TAILS[1:], extremes_differ={None: _SOFTSIGN_LIMIT})
for _name in ("softrelu", "log_sigmoid", "mish"):
    unary(_name, _FUNCTIONS[_name], points=_TAILS, differs={"all": _NEWER})

unary(
    "Activation",
    lambda x, act_type: _FUNCTIONS[act_type](x),
    attrs=[{"act_type": name} for name in _FUNCTIONS if name not in ("log_sigmoid", "mish")],
    points=_TAILS[1:],
    extremes_differ={
        "relu": "relu of NaN is NaN. MXNet's Activation gives 0 in float32, and NaN in other dtypes.",
        "softsign": _SOFTSIGN_LIMIT,
    },
    extra=[
        sample(data, act_type=name).but(gradient=data.shape != (len(EXTREMES),), differs=_NEWER)
        for name in ("log_sigmoid", "mish")
        for data in (values(5, 7), values(), fixed(_TAILS), fixed(EXTREMES))
    ],
    refused=[sample((2,)), sample((2,), act_type="swish")],
)
unary(
    "hard_sigmoid",
    lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    attrs=[{}, {"alpha": 0.5, "beta": 0.25}],
    pointwise=False,
)
unary(
    "smooth_l1",
    lambda x, scalar=1: special.huber(scalar**-2.0, x) * scalar**2,
    attrs=[{}, {"scalar": 2}],
)


def _leaky_relu(
    x: Any,
    gamma: Any = None,
    *,
    training: bool,
    act_type: str = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Any:
    if act_type == "gelu":
        return x * special.ndtr(x)
    if act_type == "selu":
        return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))
    if act_type == "elu":
        return np.where(x > 0, x, slope * np.expm1(x))
    if act_type == "rrelu":
        return None if training else np.where(x > 0, x, x * (lower_bound + upper_bound) / 2)
    if act_type == "prelu":
        slope = gamma.reshape(-1, *[1] * (x.ndim - 2)) if gamma.ndim == 1 else gamma
        if 1 < gamma.ndim < x.ndim:
            slope = gamma[None] if gamma.shape == x.shape[1:] else gamma[..., None]
    return np.where(x > 0, x, slope * x)


def _slopes_are_uniform(outputs: Any, x: Any, **attrs: Any) -> None:
    slopes = (outputs[0] / x)[x < 0]
    assert np.array_equal(outputs[0][x > 0], x[x > 0])
    assert 0.124 < slopes.min() < 0.14 and 0.32 < slopes.max() < 0.335 and abs(slopes.mean() - 0.2295) < 0.015


_SELU = "MXNet's gradient of selu is wrong below 0, where it applies the scale twice to one term."
_GAMMA = "In float32 MXNet refuses some prelu slopes of several axes that it accepts in other dtypes."
_RRELU = "rrelu has one output. MXNet also returns the slopes, and can crash in training."

case(
    "LeakyReLU",
    _leaky_relu,
    samples=[
        *(sample(shape, act_type=kind) for kind in ("leaky", "elu", "gelu") for shape in ((5, 7), ())),
        *(sample(shape, act_type="selu").but(differs=_SELU) for shape in ((5, 7), ())),
        *(sample(fixed(EXTREMES), act_type=kind).but(gradient=False) for kind in ("leaky", "elu", "selu")),
        sample((3, 4), slope=0.1),
        sample((2, 0), act_type="elu", slope=1),
        sample((2, 3, 4, 2), (3,), act_type="prelu"),
        sample((2, 3), (1,), act_type="prelu"),
        sample((4,), (4,), act_type="prelu"),
        sample((2, 3, 4), (1, 3, 4), act_type="prelu").but(differs=_GAMMA),
        sample((2, 3, 4), (3, 4), act_type="prelu").but(differs=_GAMMA),
        sample((2, 3, 4), (2, 3), act_type="prelu"),
        sample((3, 4), act_type="rrelu").but(differs=_RRELU),
        sample((30, 30), act_type="rrelu").but(training=True, differs=_RRELU),
    ],
    refused=[
        sample((2, 3), act_type="prelu"),
        sample((2, 3), (2,), act_type="prelu"),
        sample((2, 3), act_type="rrelu", lower_bound=0.5, upper_bound=0.1),
    ],
    dtypes=FLOATS,
    verify=_slopes_are_uniform,
)
