"""Functions of one array."""

import math
from collections.abc import Callable
from typing import Any

from remx.registry import ALL, FLOATS, PointwiseOp, pointwise
from remx.scalar import functions as f
from remx.scalar.expr import Expr, Operand
from remx.scalar.functions import where


def unary(
    names: str,
    doc: str,
    value: Callable[[Expr], Operand],
    slope: Callable[[Expr, Expr], Operand] | None,
    **options: Any,
) -> PointwiseOp:
    """Declare a one-line operator. `slope(x, y)` is its derivative, or None for a step function."""

    def formula(data: Expr) -> Operand:
        return value(data)

    formula.__doc__ = doc
    operator = pointwise(*names.split(), differentiable=slope is not None, **options)(formula)
    operator.derivative_rule = slope
    return operator


identity = unary("_copy identity", "A copy of x.", lambda x: x, lambda x, y: 1, dtypes=ALL, exact=True)
block_grad = unary(
    "BlockGrad stop_gradient _npx_stop_gradient",
    "x, through which no gradient flows.",
    lambda x: x,
    None,
    dtypes=ALL,
    exact=True,
)
unary("zeros_like", "Zeros in the shape and dtype of x.", lambda x: 0, None, dtypes=ALL, exact=True)
unary("ones_like", "Ones in the shape and dtype of x.", lambda x: 1, None, dtypes=ALL, exact=True)

negative = unary("negative", "-x.", lambda x: -x, lambda x, y: -1, exact=True)
absolute = unary("abs", "|x|.", abs, lambda x, y: f.sign(x), exact=True)
sign = unary("sign", "1, -1, or 0 for zero and NaN.", f.sign, None, exact=True)
square = unary("square", "x * x.", lambda x: x * x, lambda x, y: 2 * x, exact=True)
reciprocal = unary("reciprocal", "1 / x.", lambda x: 1 / x, lambda x, y: -1 / x / x)
logical_not = unary("logical_not", "1 where x is zero, else 0.", lambda x: f.equal(x, 0), None, exact=True)
degrees = unary("degrees", "Radians in degrees.", lambda x: x * (180 / math.pi), lambda x, y: 180 / math.pi)
radians = unary("radians", "Degrees in radians.", lambda x: x * (math.pi / 180), lambda x, y: math.pi / 180)

sqrt = unary("sqrt", "The square root.", f.sqrt, lambda x, y: 0.5 / y)
unary("rsqrt", "1 / sqrt(x).", lambda x: 1 / f.sqrt(x), lambda x, y: -0.5 / f.sqrt(x) / x)

exp = unary("exp", "e ** x.", f.exp, lambda x, y: y)
expm1 = unary("expm1", "e ** x - 1, accurate near zero.", f.expm1, lambda x, y: f.exp(x))
log = unary("log", "The natural logarithm.", f.log, lambda x, y: 1 / x)
log2 = unary("log2", "The logarithm to base 2.", f.log2, lambda x, y: 1 / math.log(2) / x)
log10 = unary("log10", "The logarithm to base 10.", f.log10, lambda x, y: 1 / math.log(10) / x)
log1p = unary("log1p", "log(1 + x), accurate near zero.", f.log1p, lambda x, y: 1 / (1 + x))

sin = unary("sin", "The sine of radians.", f.sin, lambda x, y: f.cos(x))
cos = unary("cos", "The cosine of radians.", f.cos, lambda x, y: -f.sin(x))
tan = unary("tan", "The tangent of radians.", f.tan, lambda x, y: 1 + y * y)
arcsin = unary("arcsin", "The inverse sine.", f.asin, lambda x, y: 1 / f.sqrt((1 - x) * (1 + x)))
arccos = unary("arccos", "The inverse cosine.", f.acos, lambda x, y: -1 / f.sqrt((1 - x) * (1 + x)))
arctan = unary("arctan", "The inverse tangent.", f.atan, lambda x, y: 1 / (1 + x * x))
sinh = unary("sinh", "The hyperbolic sine.", f.sinh, lambda x, y: f.cosh(x))
cosh = unary("cosh", "The hyperbolic cosine.", f.cosh, lambda x, y: f.sinh(x))
tanh = unary("tanh", "The hyperbolic tangent.", f.tanh, lambda x, y: 1 - y * y)
arcsinh = unary("arcsinh", "The inverse hyperbolic sine.", f.asinh, lambda x, y: 1 / f.hypot(x, 1))
arccosh = unary(
    "arccosh", "The inverse hyperbolic cosine.", f.acosh, lambda x, y: 1 / f.sqrt(x - 1) / f.sqrt(x + 1)
)
arctanh = unary("arctanh", "The inverse hyperbolic tangent.", f.atanh, lambda x, y: 1 / ((1 - x) * (1 + x)))

_ERF_SLOPE = 2 / math.sqrt(math.pi)
unary("erf _npx_erf", "The error function.", f.erf, lambda x, y: _ERF_SLOPE * f.exp(-x * x))
unary("erfinv _npx_erfinv", "The inverse of erf.", f.erfinv, lambda x, y: f.exp(y * y) / _ERF_SLOPE)
unary("gammaln _npx_gammaln", "log |gamma(x)|.", f.lgamma, lambda x, y: f.digamma(x))

floor = unary("floor", "The largest whole number not above x.", f.floor, None, exact=True)
ceil = unary("ceil", "The smallest whole number not below x.", f.ceil, None, exact=True)
trunc = unary("trunc", "x without its fraction.", f.trunc, None, exact=True)
fix = unary("fix", "x rounded towards zero.", f.trunc, None, exact=True)


@pointwise("round", exact=True, differentiable=False)
def round_(data: Expr) -> Expr:
    """The nearest whole number; halves go away from zero."""
    whole = f.trunc(data)
    return where(abs(data - whole) >= 0.5, whole + f.sign(data), whole)


@pointwise(exact=True, differentiable=False)
def rint(data: Expr) -> Expr:
    """The nearest whole number; halves go down."""
    whole = f.trunc(data)
    return where(data - whole > 0.5, whole + 1, where(data - whole <= -0.5, whole - 1, whole))


unary(
    "_contrib_round_ste _npx_round_ste",
    "round(x), with the gradient of x.",
    round_,
    lambda x, y: 1,
    exact=True,
)
unary("_contrib_sign_ste _npx_sign_ste", "sign(x), with the gradient of x.", sign, lambda x, y: 1, exact=True)


@pointwise()
def cbrt(data: Expr) -> Expr:
    """The real cube root."""
    root = f.copysign(abs(data) ** (1 / 3), data)
    # 1/3 is not exact. One Newton step makes the cube root of 64 come out as 4.
    return where((abs(root) > 0) & (abs(root) < math.inf), root + (data / (root * root) - root) / 3, root)


@cbrt.derivative
def _(x: Expr, y: Expr) -> Expr:
    return 1 / (3 * y * y)


unary("rcbrt", "1 / cbrt(x).", lambda x: 1 / cbrt(x), lambda x, y: -y / x / 3)


@pointwise("gamma", "_npx_gamma", dtypes=FLOATS)
def gamma(data: Expr) -> Expr:
    """The gamma function."""
    size = f.exp(f.lgamma(data))
    left_of_zero = where(f.equal(data, f.floor(data)), math.nan, where(f.floor(data) % 2, -size, size))
    return where(data < 0, left_of_zero, f.copysign(size, data))


@gamma.derivative
def _(x: Expr, y: Expr) -> Expr:
    return y * f.digamma(x)


def _trigamma(x: Expr) -> Expr:
    """The derivative of digamma: ten steps of its recurrence, then its asymptotic series."""
    right = where(x < 0.5, 1 - x, x)  # the reflection formula covers the left half
    steps = sum(1 / ((right + k) * (right + k)) for k in range(10))
    t = 1 / (right + 10)
    u = t * t
    value = steps + t + u / 2 + t * u * (1 / 6 - u * (1 / 30 - u * (1 / 42 - u * (1 / 30 - u * 5 / 66))))
    wave = math.pi / f.sin(math.pi * (x - f.floor(x + 0.5)))
    return where(x < 0.5, wave * wave - value, value)


unary(
    "digamma _npx_digamma", "The derivative of gammaln.", f.digamma, lambda x, y: _trigamma(x), dtypes=FLOATS
)


@pointwise("clip", "_npi_clip", exact=True)
def clip(data: Expr, *, a_min: Operand, a_max: Operand) -> Expr:
    """x held between `a_min` and `a_max`. The gradient passes at the bounds too."""
    return where(data > a_max, a_max, f.maximum(data, a_min))


@clip.derivative
def _(x: Expr, y: Expr, *, a_min: Operand, a_max: Operand) -> Expr:
    return (x >= a_min) & (x <= a_max)


@pointwise("_contrib_quadratic", dtypes=FLOATS)
def quadratic(data: Expr, *, a: Operand = 0, b: Operand = 0, c: Operand = 0) -> Expr:
    """a * x**2 + b * x + c."""
    return (a * data + b) * data + c


@quadratic.derivative
def _(x: Expr, y: Expr, *, a: Operand, b: Operand) -> Expr:
    return 2 * a * x + b


@pointwise("_contrib_gradientmultiplier", exact=True)
def gradient_multiplier(data: Expr, *, scalar: Operand = 1, is_int: bool = True) -> Expr:
    """x, with its gradient multiplied by `scalar`."""
    return data


@gradient_multiplier.derivative
def _(x: Expr, y: Expr, *, scalar: Operand) -> Operand:
    return scalar
