"""Activation functions."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from remx.ops.pointwise.unary import tanh
from remx.registry import FLOATS, Attrs, Op, Shape, ShapeSlot, pointwise, require, same
from remx.scalar import functions as f
from remx.scalar.expr import Expr, Operand
from remx.scalar.functions import exp, expm1, log1p, maximum, minimum, where


@pointwise("relu", "_npx_relu", exact=True)
def relu(data: Expr) -> Expr:
    """max(x, 0)."""
    return maximum(data, 0)


@relu.derivative
def _(x: Expr, y: Expr) -> Expr:
    return where(y > 0, 1, y)  # elsewhere y is 0, or a NaN that MXNet hands on


@pointwise("sigmoid", "_npx_sigmoid", dtypes=FLOATS)
def sigmoid(data: Expr) -> Expr:
    """1 / (1 + e^-x)."""
    return f.sigmoid(data)


@sigmoid.derivative
def _(x: Expr, y: Expr) -> Expr:
    return y * (1 - y)


# Past 40, log(1 + e^x) is x even in float64.
@pointwise(dtypes=FLOATS, aten=lambda x: torch.nn.functional.softplus(x, threshold=40))
def softrelu(data: Expr) -> Expr:
    """log(1 + e^x), finite for every finite x."""
    return maximum(data, 0) + log1p(exp(-abs(data)))


@softrelu.derivative
def _(x: Expr, y: Expr) -> Expr:
    return f.sigmoid(x)


@pointwise(dtypes=FLOATS, aten=torch.nn.functional.logsigmoid)
def log_sigmoid(data: Expr) -> Expr:
    """log(sigmoid(x)), finite for every finite x."""
    return -softrelu(-data)


@log_sigmoid.derivative
def _(x: Expr, y: Expr) -> Expr:
    return f.sigmoid(-x)


@pointwise("softsign", "_npx_softsign", dtypes=FLOATS)
def softsign(data: Expr) -> Expr:
    """x / (1 + |x|)."""
    return where(f.equal(abs(data), math.inf), f.sign(data), data / (1 + abs(data)))


@softsign.derivative
def _(x: Expr, y: Expr) -> Expr:
    return 1 / (1 + abs(x)) / (1 + abs(x))


@pointwise(dtypes=FLOATS)
def mish(data: Expr) -> Expr:
    """x * tanh(softrelu(x))."""
    return data * tanh(softrelu(data))


@mish.derivative
def _(x: Expr, y: Expr) -> Expr:
    gate = tanh(softrelu(x))
    return gate + x * f.sigmoid(x) * (1 - gate * gate)


_ACTIVATIONS = {item.name: item for item in (relu, sigmoid, softrelu, softsign, tanh, log_sigmoid, mish)}


def _activation_aten(data: Tensor, *, act_type: str) -> Any:
    call = _ACTIVATIONS[act_type].aten
    return call and call(data)


@pointwise("Activation", "_npx_activation", dtypes=FLOATS, aten=_activation_aten)
def activation(
    data: Expr, *, act_type: Literal["relu", "sigmoid", "softrelu", "softsign", "tanh", "log_sigmoid", "mish"]
) -> Expr:
    """The function that `act_type` names, which is also an operator of that name."""
    return _ACTIVATIONS[act_type](data)


@activation.derivative
def _(x: Expr, y: Expr, *, act_type: str) -> Operand:
    derivative = _ACTIVATIONS[act_type].derivative_rule
    assert derivative is not None
    return derivative(x, y)


@pointwise(dtypes=FLOATS)
def hard_sigmoid(data: Expr, *, alpha: Operand = 0.2, beta: Operand = 0.5) -> Expr:
    """alpha * x + beta, held between 0 and 1."""
    return minimum(maximum(alpha * data + beta, 0), 1)


@hard_sigmoid.derivative
def _(x: Expr, y: Expr, *, alpha: Operand, beta: Operand) -> Expr:
    return where((alpha * x + beta > 0) & (alpha * x + beta < 1), alpha, 0)


@pointwise("smooth_l1", "_npx_smooth_l1", dtypes=FLOATS)
def smooth_l1(data: Expr, *, scalar: Operand = 1) -> Expr:
    """(scalar * x)**2 / 2 where |x| < 1 / scalar**2, and |x| - 0.5 / scalar**2 further out."""
    squared = scalar * scalar
    return where(abs(data) > 1 / squared, abs(data) - 0.5 / squared, 0.5 * squared * data * data)


@smooth_l1.derivative
def _(x: Expr, y: Expr, *, scalar: Operand) -> Expr:
    return minimum(maximum(scalar * scalar * x, -1), 1)


_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _slopes_by_channel(shapes: Sequence[Shape], attrs: Attrs) -> Sequence[Shape]:
    if len(shapes) == 1:
        return shapes
    data, gamma = shapes
    if len(gamma) == 1:
        return [data, gamma + (1,) * (len(data) - 2) if data else ()]
    # With fewer axes than the data, gamma starts at the channels if it fits there, and else at the batch.
    spare = len(data) - len(gamma)
    start = int(spare > 0 and all(ours in (1, theirs) for ours, theirs in zip(gamma, data[1:])))
    return [data, (1,) * start + gamma + (1,) * (spare - start)]


def _leaky_aten(data: Tensor, gamma: Tensor | None = None, *, act_type: str, slope: float, **_: Any) -> Any:
    if act_type == "leaky":
        return torch.nn.functional.leaky_relu(data, slope)
    return torch.nn.functional.elu(data, slope) if act_type == "elu" else None


@pointwise(
    "LeakyReLU",
    "_npx_leaky_relu",
    dtypes=FLOATS,
    omit={"gamma": lambda attrs: attrs.act_type != "prelu"},
    initial={"gamma": '["Constant", {"value": 0.25}]'},
    align=_slopes_by_channel,
    aten=_leaky_aten,
)
def leaky_relu(
    data: Expr,
    gamma: Expr,
    *,
    act_type: Literal["elu", "gelu", "leaky", "prelu", "rrelu", "selu"] = "leaky",
    slope: Operand = 0.25,
    lower_bound: Operand = 0.125,
    upper_bound: Operand = 0.334,
) -> Expr:
    """The relatives of relu, which differ in what they give for x < 0.

    leaky: slope * x. prelu: gamma * x, with one gamma per channel. rrelu: x times a slope between the bounds,
    drawn per element in training and otherwise their mean. elu: slope * (e^x - 1). selu: a scaled elu.
    gelu is x * Phi(x) everywhere, where Phi is the normal distribution function.
    """
    if act_type == "gelu":
        return data * _normal_cdf(data)
    if act_type == "selu":
        return _SELU_SCALE * where(data > 0, data, _SELU_ALPHA * expm1(data))
    below = slope * expm1(data) if act_type == "elu" else (gamma if act_type == "prelu" else slope) * data
    return where(data > 0, data, below)


def _normal_cdf(x: Expr) -> Expr:
    return 0.5 * (1 + f.erf(x * math.sqrt(0.5)))


@leaky_relu.derivative
def _(x: Expr, gamma: Expr, y: Expr, *, act_type: str, slope: Operand) -> tuple[Operand, Operand]:
    if act_type == "gelu":
        return _normal_cdf(x) + x * exp(-0.5 * x * x) / math.sqrt(2 * math.pi), 0
    if act_type == "selu":
        return _SELU_SCALE * where(x > 0, 1, _SELU_ALPHA * exp(x)), 0
    below = slope * exp(x) if act_type == "elu" else gamma if act_type == "prelu" else slope
    return where(x > 0, 1, below), minimum(x, 0)


@leaky_relu.shapes
def _(data: ShapeSlot, gamma: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    require(attrs.lower_bound <= attrs.upper_bound, "lower_bound must not exceed upper_bound")
    if gamma is None or data.dims is None:
        return
    if gamma.known is None:
        gamma.unify([data[min(1, len(data.dims) - 1)] if data.dims else 1])
    if data.known is not None and gamma.known is not None:
        slopes = _slopes_by_channel([data.known, gamma.known], attrs)[1]
        fits = len(slopes) <= len(data.known) and math.prod(slopes) == math.prod(gamma.known)
        require(
            fits and all(ours in (1, theirs) for ours, theirs in zip(slopes[::-1], data.known[::-1])),
            f"gamma of shape {gamma.known} does not fit data of shape {data.known}",
        )


def _randomized(
    data: Tensor,
    *,
    lower_bound: float,
    upper_bound: float,
    training: bool,
    generator: torch.Generator,
    **_: Any,
) -> Tensor:
    if not training:
        return torch.nn.functional.leaky_relu(data, (lower_bound + upper_bound) / 2)
    slopes = torch.empty_like(data).uniform_(lower_bound, upper_bound, generator=generator)
    return torch.where(data > 0, data, data * slopes)


_RANDOMIZED = Op("LeakyReLU", _randomized, same(FLOATS))


@leaky_relu.variant
def _(attrs: Attrs) -> Op | None:
    return _RANDOMIZED if attrs.act_type == "rrelu" else None
