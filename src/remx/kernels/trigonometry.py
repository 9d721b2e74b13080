"""Circular functions on float32 and float64 vectors. `maths.ULP_BOUNDS` has their errors."""

from __future__ import annotations

import math

from remx.kernels.coefficients import TWO_OVER_PI
from remx.kernels.floats import (
    bits,
    copysign,
    exact_product,
    exact_sum,
    fma,
    layout,
    odd_polynomial,
    polynomial,
    sqrt,
    where,
    words,
)
from remx.kernels.values import Value


def _quadrant(x: Value) -> tuple[Value, Value]:
    """For x = n pi/2 + r, not negative: an integer with the last two bits of n, and r."""
    b, rounder = x.builder, layout(x).rounder
    shifted = fma(x, 2 / math.pi, rounder)
    r = x
    for word in words(x, "half_pi"):
        r = fma(shifted - rounder, -word, r)
    turns, remainder = b.variable(shifted), b.variable(r)
    is_huge = x > (2.0**15 if x.dtype == "float32" else 2.0**30)
    with b.when(b.any(is_huge), rarely=True):
        n, far = _quadrant_of_huge(x.to("float64"))
        turns.value = where(is_huge, n.to(x.dtype) + rounder, shifted)
        remainder.value = where(is_huge, far.to(x.dtype), r)
    return bits(turns.value), remainder.value


def _quadrant_of_huge(x: Value) -> tuple[Value, Value]:
    """n modulo 4, and r. Multiplies by each word of 2/pi exactly, and drops whole turns as they appear."""
    b, table = x.builder, x.builder.table(TWO_OVER_PI, "float64")
    n, high, low = (b.variable(x.like(0)) for _ in range(3))
    with b.loop(len(TWO_OVER_PI)) as i:
        for part in exact_product(x * 2.0**-300, b.load(table + i, lanes=1)):
            total, lost = exact_sum(high.value, fma(b.intrinsic("rint", part * 0.25), -4, part))
            whole = b.intrinsic("rint", total)
            n.value += whole
            high.value, low.value = exact_sum(total - whole, low.value + lost)
    first, second, _ = words(x, "half_pi")
    return n.value, fma(high.value, first, fma(low.value, first, high.value * second))


def _near_zero(r: Value) -> tuple[Value, Value]:
    return odd_polynomial(r, "sin"), fma(polynomial(r * r, "cos"), r * r, 1)


def _sine(n: Value, r: Value) -> Value:
    sine, cosine = _near_zero(r)
    result = where((n & 1) == 0, sine, cosine)
    return where((n & 2) == 0, result, -result)


def _times_sign(result: Value, x: Value) -> Value:
    return result * copysign(x.like(1), x)


def sin(x: Value) -> Value:
    return _times_sign(_sine(*_quadrant(abs(x))), x)


def cos(x: Value) -> Value:
    n, r = _quadrant(abs(x))
    return _sine(n + 1, r)


def tan(x: Value) -> Value:
    n, r = _quadrant(abs(x))
    sine, cosine = _near_zero(r)
    is_even = (n & 1) == 0
    return _times_sign(where(is_even, sine, -cosine) / where(is_even, cosine, sine), x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    # The quotient alone would make NaN of two zeros and of two infinities.
    slope = where(rise == run, where(run == 0, run, 1), slope)
    angle = odd_polynomial(slope, "atan")
    high, low, _ = words(x, "half_pi")
    angle = where(is_steep, (low - angle) + high, angle)
    return copysign(where(bits(x) < 0, (2 * low - angle) + 2 * high, angle), y)


def atan(x: Value) -> Value:
    return atan2(x, x.like(1))


def asin(x: Value) -> Value:
    return atan2(x, sqrt(fma(-x, x, 1)))


def acos(x: Value) -> Value:
    return atan2(sqrt(fma(-x, x, 1)), x)
