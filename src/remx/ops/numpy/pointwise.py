"""The elementwise operators of `mx.np`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from remx.core import dtypes
from remx.ops.numpy.promotion import (
    BESIDE_SCALAR,
    EVERY,
    FLOATING_BESIDE_SCALAR,
    NUMERIC,
    boolean,
    floating,
    measuring,
    promoting,
)
from remx.ops.pointwise import binary, unary
from remx.ops.pointwise.binary import Binary
from remx.registry import PointwiseOp, TypeRule, broadcast_shape, pointwise, same
from remx.scalar import functions as f
from remx.scalar.expr import Expr, Operand, apply, as_mask
from remx.scalar.functions import where

_TO_FLOAT = promoting(result=floating)
_TO_BOOLEAN = promoting(result=boolean)


def _unary(names: str, doc: str | None, value: Callable[[Expr], Operand], slope: Any, **options: Any) -> None:
    def formula(x: Expr) -> Operand:
        return value(x)

    formula.__doc__ = doc
    pointwise(*names.split(), differentiable=slope is not None, **options)(formula).derivative_rule = slope


def _like(names: str, classic: PointwiseOp, rule: TypeRule) -> None:
    doc, slope = classic.compute.__doc__, classic.derivative_rule
    _unary(names, doc, classic.compute, slope, dtypes=rule, exact=classic.exact, aten=classic.aten)


_like("_npi_absolute _npi_abs", unary.absolute, same(EVERY))
for _name in ("negative", "sign", "square", "reciprocal", "floor", "ceil", "trunc", "fix", "rint"):
    _like(f"_npi_{_name}", getattr(unary, _name), same(NUMERIC))
for _name in (
    "sqrt", "cbrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "arcsin", "arccos",
    "arctan", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "degrees", "radians",
):  # fmt: skip
    _like(f"_npi_{_name}", getattr(unary, _name), promoting(result=measuring))

for _name, _words, _test in (
    ("logical_not", "zero", unary.logical_not.compute),
    ("isnan", "NaN", lambda x: f.not_equal(x, x)),
    ("isinf", "infinite", lambda x: f.equal(abs(x), math.inf)),
    ("isposinf", "inf", lambda x: f.equal(x, math.inf)),
    ("isneginf", "-inf", lambda x: f.equal(x, -math.inf)),
    ("isfinite", "neither infinite nor NaN", lambda x: abs(x) < math.inf),
):
    _unary(f"_npi_{_name}", f"Whether x is {_words}.", _test, None, dtypes=_TO_BOOLEAN)


def _binary(
    name: str,
    maths: Binary,
    arrays: TypeRule | None,
    scalar: TypeRule = BESIDE_SCALAR,
    reflected: bool = True,
    **options: Any,
) -> None:
    if arrays is not None:
        maths.of_arrays(f"_npi_{name}", broadcast_shape, dtypes=arrays, **options)
    maths.of_scalar(f"_npi_{name}_scalar", dtypes=scalar, **options)
    if reflected:
        maths.of_scalar(f"_npi_r{name}_scalar", scalar_first=True, dtypes=scalar, **options)


def _ldexp(x: Expr, y: Expr) -> Expr:
    # In three steps, since 2**y alone may overflow where the product does not.
    third = where(abs(y) < math.inf, f.trunc(y / 3), 0)
    step = apply("pow", 2, third)
    return x * step * step * apply("pow", 2, y - 2 * third)


def _gap(x: Expr, y: Expr) -> Expr:
    return where(f.equal(x, y), 0, x - y)  # equal infinities are 0 apart


def _arctan2_slopes(x: Expr, y: Expr, result: Expr) -> tuple[Expr, Expr]:
    length = f.hypot(x, y)
    return y / length / length, -x / length / length


_copysign = Binary(
    "The size of x with the sign of y.",
    lambda x, y: where(f.copysign(1, y) < 0, -abs(x), abs(x)),  # so that an integer x stays one
    lambda x, y, z: (f.copysign(1, x) * f.copysign(1, y), 0),
)
_arctan2 = Binary("The angle of the point with height x and offset y.", f.atan2, _arctan2_slopes, exact=False)
_scaled = Binary("x * 2**y.", _ldexp, lambda x, y, z: (apply("pow", 2, y), z * math.log(2)), exact=False)

_fmax = Binary(
    "The larger of x and y, passing over a NaN. At a tie, x gets the gradient.",
    lambda x, y: where((x >= y) | f.not_equal(y, y), x, y),
    lambda x, y, z: (f.equal(x, z), f.not_equal(x, z)),
)
_fmin = replace(
    _fmax,
    doc="The smaller of x and y, passing over a NaN. At a tie, x gets the gradient.",
    value=lambda x, y: where((x <= y) | f.not_equal(y, y), x, y),
)
_logaddexp = Binary(
    "log(e**x + e**y), without overflow.",
    lambda x, y: f.maximum(x, y) + f.log1p(f.exp(-abs(_gap(x, y)))),
    lambda x, y, z: (f.sigmoid(_gap(x, y)), f.sigmoid(_gap(y, x))),
    exact=False,
)

_binary("add", binary.add, promoting(), reflected=False)
_binary("subtract", binary.subtract, promoting(NUMERIC))
_binary("multiply", binary.multiply, promoting(), reflected=False)
_binary(
    "true_divide", replace(binary.divide, doc="x / y, always as a float.", exact=False), _TO_FLOAT, _TO_FLOAT
)
_binary("mod", binary.modulo, promoting(NUMERIC), flat_on_integers=True)
_binary("power", binary.power, promoting(NUMERIC))
_binary("copysign", _copysign, promoting(NUMERIC))
_binary("ldexp", _scaled, _TO_FLOAT, FLOATING_BESIDE_SCALAR)
_binary("arctan2", _arctan2, None, FLOATING_BESIDE_SCALAR)
_binary("hypot", binary.hypot, None, FLOATING_BESIDE_SCALAR, reflected=False)
_binary("logaddexp", _logaddexp, None, FLOATING_BESIDE_SCALAR, reflected=False)
for _name, _maths in (
    ("maximum", binary.maximum),
    ("minimum", binary.minimum),
    ("fmax", _fmax),
    ("fmin", _fmin),
):
    _binary(_name, _maths, promoting(), reflected=False)
for _name, _words, _maths in (
    ("and", "neither x nor y is", binary.logical_and),
    ("or", "x or y is not", binary.logical_or),
    ("xor", "just one of x and y is", binary.logical_xor),
):
    _maths = replace(_maths, doc=f"Whether {_words} zero.")
    _binary(f"logical_{_name}", _maths, _TO_BOOLEAN, _TO_BOOLEAN, reflected=False)

for _name, _sign, _maths in (
    ("equal", "==", binary.equals),
    ("not_equal", "!=", binary.not_equal),
    ("greater", ">", binary.greater),
    ("greater_equal", ">=", binary.greater_equal),
    ("less", "<", binary.lesser),
    ("less_equal", "<=", binary.lesser_equal),
):
    _binary(_name, replace(_maths, doc=f"Whether x {_sign} y."), _TO_BOOLEAN, _TO_BOOLEAN, reflected=False)


@pointwise("_npi_arctan2", dtypes=_TO_FLOAT, shapes=broadcast_shape)
def arctan2(x1: Expr, x2: Expr) -> Operand:
    """The angle of the point with height x1 and offset x2, between -pi and pi."""
    return _arctan2.value(x1, x2)


@pointwise("_npi_hypot", dtypes=_TO_FLOAT, shapes=broadcast_shape)
def hypot(x1: Expr, x2: Expr) -> Operand:
    """sqrt(x1**2 + x2**2), without overflow."""
    return binary.hypot.value(x1, x2)


@pointwise("_npi_logaddexp", dtypes=_TO_FLOAT, shapes=broadcast_shape)
def logaddexp(x1: Expr, x2: Expr) -> Operand:
    """log(e**x1 + e**x2), without overflow."""
    return _logaddexp.value(x1, x2)


logaddexp.derivative_rule = _logaddexp.slopes
arctan2.derivative_rule, hypot.derivative_rule = _arctan2.slopes, binary.hypot.slopes

_CHOICE: dict[str, Any] = {"shapes": broadcast_shape, "exact": True, "conditions": (0,)}


@pointwise("_npi_where", dtypes=promoting(skip=1), **_CHOICE)
def select(condition: Expr, x: Expr, y: Expr) -> Expr:
    """x where `condition` is not zero, else y. All three broadcast."""
    return binary.select(condition, x, y)


@pointwise("_npi_where_lscalar", dtypes=promoting(skip=1), **_CHOICE)
def select_scalar_or_array(condition: Expr, x: Expr, *, scalar: Operand = 0) -> Expr:
    """`scalar` where `condition` is not zero, else x."""
    return where(condition, scalar, x)


@pointwise("_npi_where_rscalar", dtypes=promoting(skip=1), **_CHOICE)
def select_array_or_scalar(condition: Expr, y: Expr, *, scalar: Operand = 0) -> Expr:
    """y where `condition` is not zero, else `scalar`."""
    return where(condition, y, scalar)


@pointwise("_npi_where_scalar2", dtypes=same(EVERY, out=dtypes.float32), differentiable=False, **_CHOICE)
def select_scalars(condition: Expr, *, x: Operand = 0, y: Operand = 0) -> Expr:
    """The number x where `condition` is not zero, else the number y, as float32."""
    return where(condition, x, y)


select.derivative_rule = binary.select.derivative_rule
select_scalar_or_array.derivative_rule = lambda condition, x, result: (0, ~condition)
select_array_or_scalar.derivative_rule = lambda condition, y, result: (0, as_mask(condition))
