"""What the vector functions are built from: bit layouts, polynomials and sums without rounding error."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.coefficients import COEFFICIENTS
from remx.kernels.values import Operand, Value


@dataclass(frozen=True)
class Layout:
    """A binary floating-point format, and the integer dtype of the same size."""

    integer: str
    fraction_bits: int
    bias: int

    @property
    def rounder(self) -> float:
        """Adding this rounds a small number to an integer, and leaves that in the low bits of the sum."""
        return 1.5 * 2.0**self.fraction_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)


_LAYOUTS = {"float32": Layout("int32", 23, 127), "float64": Layout("int64", 52, 1023)}


def layout(x: Value) -> Layout:
    return _LAYOUTS[x.dtype]


def bits(x: Value) -> Value:
    return x.view(layout(x).integer)


def words(x: Value, name: str) -> tuple[float, ...]:
    """The constant or polynomial called `name`, to the precision of `x`."""
    return COEFFICIENTS[x.dtype][name]


def fma(x: Value, y: Operand, z: Operand) -> Value:
    return x.builder.fma(x, y, z)


def where(mask: Value, if_true: Operand, if_false: Operand) -> Value:
    return mask.builder.select(mask, if_true, if_false)


def at_most(x: Value, limit: float) -> Value:
    return x.builder.minimum(x, limit)


def at_least(x: Value, limit: float) -> Value:
    return x.builder.maximum(x, limit)


def sqrt(x: Value) -> Value:
    return x.builder.intrinsic("sqrt", x)


def copysign(magnitude: Value, sign: Value) -> Value:
    return sign.builder.intrinsic("copysign", magnitude, sign)


def polynomial(x: Value, name: str) -> Value:
    *lower, highest = words(x, name)
    result = x.like(highest)
    for coefficient in reversed(lower):
        result = fma(result, x, coefficient)
    return result


def odd_polynomial(x: Value, name: str) -> Value:
    """x + x^3 P(x^2)."""
    square = x * x
    return fma(polynomial(square, name) * square, x, x)


def exact_product(x: Value, y: Operand) -> tuple[Value, Value]:
    """`x * y` rounded, and what the rounding lost."""
    product = x * y
    return product, fma(x, y, -product)


def exact_sum(x: Value, y: Value) -> tuple[Value, Value]:
    """`x + y` rounded, and what the rounding lost."""
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def ordered_sum(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """`exact_sum` in half the steps, when `larger` is zero or has the larger exponent."""
    total = larger + smaller
    return total, (larger - total) + smaller
