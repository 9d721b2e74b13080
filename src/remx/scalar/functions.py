"""The functions that formulas are written with."""

from collections.abc import Callable

from remx.scalar.expr import Expr, Operand, apply


def _primitive(name: str) -> Callable[..., Expr]:
    return lambda *operands: apply(name, *operands)


maximum, minimum, copysign, hypot, atan2 = map(
    _primitive, ("maximum", "minimum", "copysign", "hypot", "atan2")
)
equal, not_equal = map(_primitive, ("eq", "ne"))
floor, ceil, trunc, sqrt = map(_primitive, ("floor", "ceil", "trunc", "sqrt"))
exp, expm1, log, log1p, log2, log10 = map(_primitive, ("exp", "expm1", "log", "log1p", "log2", "log10"))
sin, cos, tan, asin, acos, atan = map(_primitive, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh, asinh, acosh, atanh = map(_primitive, ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"))
sigmoid, erf, erfc, erfinv = map(_primitive, ("sigmoid", "erf", "erfc", "erfinv"))
lgamma, digamma = map(_primitive, ("lgamma", "digamma"))


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Expr:
    """One of two values. Both are computed; NaN or inf in the other one does no harm."""
    return apply("select", condition, if_true, if_false)


def sign(x: Expr) -> Expr:
    """1, -1, or 0 for zero and NaN."""
    return where(x > 0, 1, where(x < 0, -1, 0))
