"""Functions that work element by element. On plain numbers they give what NumPy gives."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from mxnet._naming import placed
from mxnet.base import numeric_types
from mxnet.numpy._arguments import check_ufunc_keywords
from mxnet.numpy._dispatch import Operand, Tensor, call
from remx.core import dtypes
from remx.core.errors import InvalidTypeError
from remx.core.state import state
from remx.registry import Attrs, Op, lookup
from remx.registry.signature import signature_of
from remx.runtime.invoke import invoke, pairwise

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2",
    "arctanh", "around", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil",
    "clip", "copysign", "cos", "cosh", "deg2rad", "degrees", "divide", "equal", "exp", "expm1", "fabs", "fix",
    "floor", "floor_divide", "fmax", "fmin", "fmod", "gcd", "greater", "greater_equal", "hypot", "invert",
    "isfinite", "isinf", "isnan", "isneginf", "isposinf", "lcm", "ldexp", "left_shift", "less", "less_equal",
    "log", "log1p", "log2", "log10", "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor",
    "maximum", "minimum", "mod", "multiply", "nan_to_num", "negative", "not_equal", "positive", "pow",
    "power", "rad2deg", "radians", "reciprocal", "remainder", "right_shift", "rint", "round", "round_",
    "sign", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "true_divide", "trunc", "where",
]  # fmt: skip

_KINDS: dict[bool, Any] = Operand._by_tracing
_NO_ATTRS = Attrs()


def _call_into(out: Any, operator: Op, *operands: Any, **attrs: Any) -> Tensor:
    """`call`, where a numeric result may go into another dtype, of the same kind or a higher one."""
    if all(type(item) is _KINDS[False] for item in (out, *operands)):
        tensors = [item._tensor for item in operands]
        (dtype,) = signature_of(operator, Attrs(**attrs), tensors, True).dtypes
        if dtype is dtypes.boolean and out.dtype != bool:
            raise InvalidTypeError(f"{operator.name}: out must be a boolean array, but is {out.dtype}")
        if dtype is not out._tensor.dtype and np.can_cast(dtypes.to_numpy(dtype), out.dtype, "same_kind"):
            kept = [item.copy() if item is out and state.recording else item for item in operands]
            return call("_npi_cast", call(operator.name, *kept, **attrs), dtype=out.dtype, out=out)
    return call(operator.name, *operands, out=out, **attrs)


def _named(function: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    function.__doc__ = (lookup(f"_npi_{name}").compute.__doc__ or "").split("\n\n")[0]
    return placed(function, "mxnet.numpy", name)


def _unary(name: str) -> Callable[..., Tensor]:
    operator = lookup(f"_npi_{name}")

    def function(x: Any, out: Any = None, **kwargs: Any) -> Tensor:
        if kwargs:
            check_ufunc_keywords(name, kwargs)
        if out is None and type(x) is _KINDS[False]:
            return invoke(operator, (x,), _NO_ATTRS, type(x))[0]
        if isinstance(x, numeric_types):
            return getattr(np, name)(x, out=out)
        return _call_into(out, operator, x)

    return _named(function, name)


def _binary(name: str, reflected: str | None = None) -> Callable[..., Tensor]:
    """`reflected` names the operator for a number on the left, where the order matters."""
    of_arrays, scalar_right, scalar_left = (
        lookup(f"_npi_{item}") for item in (name, f"{name}_scalar", f"{reflected or name}_scalar")
    )
    of_pair = pairwise(of_arrays)

    def with_number(operator: Op, x: Any, number: Any, out: Any) -> Tensor:
        is_int = type(number) is not float and isinstance(number, numbers.Integral | np.bool_)
        scalar = int(number) if is_int else float(number)
        if out is None and type(x) is _KINDS[False]:
            return invoke(operator, (x,), Attrs(scalar=scalar, is_int=is_int), type(x))[0]
        return _call_into(out, operator, x, scalar=scalar, is_int=is_int)

    def function(x1: Any, x2: Any, out: Any = None, **kwargs: Any) -> Tensor:
        if kwargs:
            check_ufunc_keywords(name, kwargs)
        # Arithmetic on arrays is called so often that it skips the general handling of arguments.
        if out is None and (kind := type(x1)) is type(x2) is _KINDS[False]:
            return of_pair(x1, x2, kind)
        if isinstance(x1, numeric_types):
            if isinstance(x2, numeric_types):
                return getattr(np, name.replace("bitwise_", "") if "shift" in name else name)(x1, x2, out=out)
            return with_number(scalar_left, x2, x1, out)
        if isinstance(x2, numeric_types):
            return with_number(scalar_right, x1, x2, out)
        return _call_into(out, of_arrays, x1, x2)

    return _named(function, name)


abs = absolute = fabs = _unary("absolute")
negative, sign, square, reciprocal = map(_unary, ("negative", "sign", "square", "reciprocal"))
sqrt, cbrt, exp, expm1 = map(_unary, ("sqrt", "cbrt", "exp", "expm1"))
log, log2, log10, log1p = map(_unary, ("log", "log2", "log10", "log1p"))
sin, cos, tan, sinh, cosh, tanh = map(_unary, ("sin", "cos", "tan", "sinh", "cosh", "tanh"))
arcsin, arccos, arctan = map(_unary, ("arcsin", "arccos", "arctan"))
arcsinh, arccosh, arctanh = map(_unary, ("arcsinh", "arccosh", "arctanh"))
degrees = rad2deg = _unary("degrees")
radians = deg2rad = _unary("radians")
floor, ceil, trunc, fix, rint = map(_unary, ("floor", "ceil", "trunc", "fix", "rint"))
isnan, isinf, isfinite, isposinf, isneginf = map(
    _unary, ("isnan", "isinf", "isfinite", "isposinf", "isneginf")
)
logical_not = _unary("logical_not")
acos, acosh, asin, asinh, atan, atanh = arccos, arccosh, arcsin, arcsinh, arctan, arctanh
bitwise_not = bitwise_invert = invert = _unary("bitwise_not")

add, multiply, maximum, minimum = map(_binary, ("add", "multiply", "maximum", "minimum"))
subtract = _binary("subtract", "rsubtract")
_true_divide = _binary("true_divide", "rtrue_divide")
floor_divide = _binary("floor_divide", "rfloor_divide")
fmod = _binary("fmod", "rfmod")
mod = remainder = _binary("mod", "rmod")
power = pow = _binary("power", "rpower")
copysign = _binary("copysign", "rcopysign")
arctan2 = atan2 = _binary("arctan2", "rarctan2")
ldexp = _binary("ldexp", "rldexp")
hypot, logaddexp, fmax, fmin, gcd, lcm = map(_binary, ("hypot", "logaddexp", "fmax", "fmin", "gcd", "lcm"))
logical_and, logical_or, logical_xor = map(_binary, ("logical_and", "logical_or", "logical_xor"))
_left_shift = _binary("bitwise_left_shift", "rbitwise_left_shift")
_right_shift = _binary("bitwise_right_shift", "rbitwise_right_shift")
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
equal, not_equal = map(_binary, ("equal", "not_equal"))
greater = _binary("greater", "less")
greater_equal = _binary("greater_equal", "less_equal")
less = _binary("less", "greater")
less_equal = _binary("less_equal", "greater_equal")


def true_divide(x1: Any, x2: Any, out: Any = None, **kwargs: Any) -> Tensor:
    """x / y, always as a float: for integers, of the default float type."""
    if state.np_default_dtype:
        arrays = [item for item in (x1, x2) if type(item) is _KINDS[False]]
        if all(item.dtype.kind != "f" for item in arrays):
            x1, x2 = (item.astype("float64") if type(item) is _KINDS[False] else item for item in (x1, x2))
    return _true_divide(x1, x2, out, **kwargs)


def bitwise_left_shift(x1: Any, x2: Any, out: Any = None) -> Tensor:
    """The bits of x1 moved up by x2 places."""
    return _left_shift(x1, x2, out)


def bitwise_right_shift(x1: Any, x2: Any, out: Any = None) -> Tensor:
    """The bits of x1 moved down by x2 places."""
    return _right_shift(x1, x2, out)


divide, left_shift, right_shift = true_divide, bitwise_left_shift, bitwise_right_shift


def positive(x: Any, out: Any = None, **kwargs: Any) -> Tensor:
    """A copy of x."""
    check_ufunc_keywords("positive", kwargs)
    return np.positive(x, out=out) if isinstance(x, numeric_types) else call("_np_copy", x, out=out)


def around(x: Any, decimals: int = 0, out: Any = None, **kwargs: Any) -> Tensor:
    """`x` rounded to `decimals` places, which may be negative. Halves go to the even neighbour."""
    check_ufunc_keywords("around", kwargs)
    if isinstance(x, numeric_types):
        return np.around(x, decimals, out)
    return call("_npi_around", x, decimals=decimals, out=out)


round = round_ = around


def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Tensor:
    """`a` held between two numbers or arrays, of which one may be None."""
    if a_min is None and a_max is None:
        raise ValueError("clip: give a_min or a_max")
    if isinstance(a, numeric_types):
        return np.clip(a, a_min, a_max, out)
    if a_max is None:  # an infinite bound would send a large integer through a float
        return maximum(a, a_min, out)
    if a_min is None:
        return minimum(a, a_max, out)
    if isinstance(a_min, Operand) or isinstance(a_max, Operand):
        return minimum(maximum(a, a_min), a_max, out)
    return call("_npi_clip", a, a_min=a_min, a_max=a_max, out=out)


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    **kwargs: Any,
) -> Tensor:
    """`x` with NaN and the infinities replaced, by default with 0 and the largest finite numbers."""
    check_ufunc_keywords("nan_to_num", kwargs)
    if isinstance(x, numeric_types):
        return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    return call("_npi_nan_to_num", x, nan=nan, posinf=posinf, neginf=neginf, out=None if copy else x)


def where(condition: Any, x: Any = None, y: Any = None) -> Tensor:
    """`x` where `condition` holds and `y` elsewhere, broadcast together. Either may be a number.

    With the condition alone: the positions where it holds, as a tuple with one array per axis.
    """
    if x is None and y is None:
        return tuple(call("_npx_nonzero", condition).T)
    if x is None or y is None:
        raise ValueError("where: give both x and y, or neither")
    if isinstance(condition, numeric_types):
        return x if condition else y
    if isinstance(x, numeric_types):
        if isinstance(y, numeric_types):
            return call("_npi_where_scalar2", condition, x=x, y=y)
        return call("_npi_where_lscalar", condition, y, scalar=x)
    if isinstance(y, numeric_types):
        return call("_npi_where_rscalar", condition, x, scalar=y)
    return call("_npi_where", condition, x, y)
