"""Exponentials, logarithms and their kin on float32 and float64 vectors, with no call into libm.

All treat NaN, infinities, signed zeros and subnormals as C99 does.
"""

from __future__ import annotations

import math

from remx.kernels.floats import (
    at_least,
    at_most,
    bits,
    copysign,
    exact_product,
    fma,
    layout,
    odd_polynomial,
    ordered_sum,
    polynomial,
    sqrt,
    where,
    words,
)
from remx.kernels.values import Value

# Errors in units in the last place, for (float32, float64): the largest seen on 4,000,000 and 24,000
# arguments from every binade, rounded up. A cube is x * x * x, which may be off by 1.5.
ULP_BOUNDS: dict[str, tuple[float, float]] = {
    "exp": (1, 1),
    "expm1": (2, 2),
    "sigmoid": (2.5, 2.5),
    "tanh": (2.6, 2.6),
    "sinh": (2, 2),
    "cosh": (1.5, 1.5),
    "log": (1, 1.3),
    "log1p": (1.6, 1.6),
    "log2": (0.51, 0.51),
    "log10": (0.51, 0.51),
    "asinh": (2.2, 2.2),
    "acosh": (2.3, 2.3),
    "atanh": (2.3, 2.3),
    "erf": (1.3, 2.3),
    "erfc": (4.5, 4.5),
    "hypot": (1.1, 1.1),
    "pow": (1, 1),
    "sin": (1.7, 1.7),
    "cos": (1.7, 1.7),
    "tan": (3.5, 3.5),
    "asin": (2.3, 2.3),
    "acos": (2, 2),
    "atan": (1.8, 1.8),
    "atan2": (1.8, 1.8),
}

_LN2 = math.log(2)


def _reduce(x: Value, offset: int = 0) -> tuple[Value, Value, Value]:
    """For x = n ln 2 + r: n; r without the low word of ln 2; and n + `offset` as a biased exponent."""
    rounder = layout(x).rounder + layout(x).bias + offset
    shifted = fma(x, 1 / _LN2, rounder)
    n = shifted - rounder
    return n, fma(n, -words(x, "ln2")[0], x), bits(shifted)


def _remainder(x: Value, offset: int = 0) -> tuple[Value, Value]:
    n, r, exponent = _reduce(x, offset)
    return fma(n, -words(x, "ln2")[1], r), exponent


def _power_of_two(exponent: Value, like: Value) -> Value:
    return (exponent << layout(like).fraction_bits).view(like.dtype)


def _scale(x: Value, doubled_bias_exponent: Value) -> Value:
    """`x` times a power of two that may be out of range itself, as two factors that are not."""
    half = doubled_bias_exponent.shift_in_zeros(1)
    return x * _power_of_two(half, x) * _power_of_two(doubled_bias_exponent - half, x)


def _exp_limit(x: Value) -> float:
    """Beyond this, exp is 0 or inf."""
    return (layout(x).bias + layout(x).fraction_bits + 2) * _LN2


def _exp_near_zero(r: Value) -> Value:
    return fma(fma(polynomial(r, "exp"), r, 1), r, 1)


def _expm1_near_zero(r: Value) -> Value:
    return fma(polynomial(r, "exp"), r * r, r)


def exp(x: Value, doublings: int = 0) -> Value:
    """e^x, times 2^`doublings` before it can overflow."""
    r, exponent = _remainder(at_most(at_least(x, -_exp_limit(x)), _exp_limit(x)), layout(x).bias + doublings)
    return _scale(_exp_near_zero(r), exponent)


def exp_nonpositive(x: Value) -> Value:
    """`exp` in fewer steps, for an `x` that is not above zero."""
    r, exponent = _remainder(at_least(x, -_exp_limit(x)), 64)
    return _exp_near_zero(r) * 2.0**-64 * _power_of_two(exponent, x)


def _exp_of_words(high: Value, low: Value) -> Value:
    """e^(high + low), so nearly correctly rounded that a result which can be exact is."""
    limit = _exp_limit(high)
    n, r, exponent = _reduce(at_most(at_least(high, -limit), limit), layout(high).bias)
    r, low = ordered_sum(r, fma(n, -words(high, "ln2")[1], where(abs(high) < limit, low, 0)))
    head, tail = ordered_sum(r.like(1), r)
    return _scale(head + fma(polynomial(r, "exp"), r * r, fma(low, head, tail)), exponent)


def expm1(x: Value) -> Value:
    # Half of the result is formed first, since 2^n may overflow when the result does not.
    r, exponent = _remainder(at_most(at_least(x, -40), (layout(x).bias + 1.25) * _LN2), -1)
    scale = _power_of_two(exponent, x)
    return where(abs(x) < 2.0**-60, x, fma(scale, _expm1_near_zero(r), scale - 0.5) * 2)


def sigmoid(x: Value) -> Value:
    small = exp_nonpositive(-abs(x))
    return where(x < 0, small, 1) / (small + 1)


def tanh(x: Value) -> Value:
    # The low word of ln 2 is left out: where n is large enough for it to count, tanh is flat.
    _, r, exponent = _reduce(at_most(abs(x), 20) * 2)
    scale = _power_of_two(exponent, x)
    grown = fma(scale, _expm1_near_zero(r), scale - 1)
    return copysign(grown / (grown + 2), x)


def sinh(x: Value) -> Value:
    size = abs(x)
    half = exp(size, -1)
    return copysign(where(size < 1, odd_polynomial(size, "sinh"), half - 0.25 / half), x)


def cosh(x: Value) -> Value:
    half = exp(abs(x), -1)
    return half + 0.25 / half


def _binade(x: Value) -> tuple[Value, Value]:
    """For a positive normal x = 2^k m with m in [sqrt(1/2), sqrt(2)): k, and k in the exponent's bits."""
    form = layout(x)
    root_half = int((form.bias - 2 + math.sqrt(2)) * 2**20) << (form.fraction_bits - 20)
    field = (bits(x) - root_half) & (-1 << form.fraction_bits)
    # AVX2 converts only 32-bit integers to floats, so k is read out of the low bits of a float instead.
    biased = (field + (form.bias << form.fraction_bits)).shift_in_zeros(form.fraction_bits)
    return (biased | bits(x.like(form.rounder))).view(x.dtype) - (form.rounder + form.bias), field


def _split(x: Value) -> tuple[Value, Value]:
    """For a positive finite x = 2^k (1 + f): k and f, both exact."""
    is_subnormal = x < layout(x).smallest_normal
    x = where(is_subnormal, x * 2.0**60, x)
    k, field = _binade(x)
    return where(is_subnormal, k - 60, k), (bits(x) - field).view(x.dtype) - 1


def _log_correction(f: Value, fit: str) -> tuple[Value, Value]:
    """Two factors of log(1 + f) - f."""
    # With s = f / (2 + f), log(1 + f) = 2 atanh(s) = 2s + s^3 P(s^2), and 2s = f - sf.
    s = f / (f + 2)
    square = s * s
    return s, fma(polynomial(square, fit), square, -f)


def _log_of_parts(k: Value, f: Value) -> Value:
    high, low = words(f, "ln2")
    return fma(k, high, fma(*_log_correction(f, "log"), fma(k, low, f)))


def _log_in_words(x: Value) -> tuple[Value, Value]:
    """log(x) as two words, with about 11 more bits than one holds."""
    k, f = _split(x)
    divisor, divisor_low = ordered_sum(f.like(2), f)
    s = f / divisor
    s_low = fma(-s, divisor_low, fma(-s, divisor, f)) / divisor
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    thirds, thirds_low = words(x, "two_thirds")
    second, low = exact_product(cube, thirds)
    low = fma(fma(square_low, s, cube_low), thirds, low)
    low = fma(cube, fma(polynomial(square, "log_tail"), square, thirds_low), low)
    low = fma(s_low * 2, fma(square, square + 1, 1), low)
    high, lost = ordered_sum(s * 2, second)
    whole, whole_low = exact_product(k, words(x, "ln2")[0])
    high, lost_again = ordered_sum(whole, high)
    return ordered_sum(high, fma(k, words(x, "ln2")[1], whole_low) + lost_again + (lost + low))


def _with_log_limits(x: Value, result: Value, pole: float = 0) -> Value:
    result = where(x > pole, result, where(x == pole, -math.inf, x.like(math.nan)))
    return where(x == math.inf, x, result)


def log(x: Value) -> Value:
    return _with_log_limits(x, _log_of_parts(*_split(x)))


def log1p(x: Value) -> Value:
    # f = x / 2^k + (1 / 2^k - 1) never rounds 1 + x. 4 / 2^k is normal for every k; 1 / 2^k is not.
    k, field = _binade(x + 1)
    f = (bits(x) - field).view(x.dtype) + fma((bits(x.like(4)) - field).view(x.dtype), 0.25, -1)
    return where(x == 0, x, _with_log_limits(x, _log_of_parts(k, f), -1))


def log1p_of_fraction(x: Value) -> Value:
    """`log1p` in fewer steps, for an `x` from +0 to 1."""
    return fma(*_log_correction(x, "log_wide"), x)


def _log_times(x: Value, factor: str) -> Value:
    high, low = _log_in_words(x)
    factor_high, factor_low = words(x, factor)
    return _with_log_limits(x, fma(high, factor_high, fma(low, factor_high, high * factor_low)))


def log2(x: Value) -> Value:
    return _log_times(x, "log2_e")


def log10(x: Value) -> Value:
    return _log_times(x, "log10_e")


def _log_of_double(x: Value, excess: Value) -> Value:
    """log1p(excess), where `excess` tends to 2x but overflows on the way."""
    is_large = x > 2.0**56
    return log1p(where(is_large, x, excess)) + where(is_large, x.like(_LN2), 0)


def asinh(x: Value) -> Value:
    size = abs(x)
    return copysign(_log_of_double(size, fma(size, size / (sqrt(fma(x, x, 1)) + 1), size)), x)


def acosh(x: Value) -> Value:
    return where(x < 1, math.nan, _log_of_double(x, (x - 1) + sqrt(fma(x, x, -1))))


def atanh(x: Value) -> Value:
    size = abs(x)
    return copysign(log1p(size * 2 / (1 - size)) * 0.5, x)


def erf(x: Value) -> Value:
    size = at_most(abs(x), 4 if x.dtype == "float32" else 6)
    near = fma(polynomial(size * size, "erf_near"), size, size)
    # From 1 on, erfc is the exponential of a polynomial. Its error fades as erf nears 1.
    _, r, exponent = _reduce(polynomial(size - 1, "erf_far"))
    far = fma(-_exp_near_zero(r), _power_of_two(exponent, x), 1)
    return copysign(where(size >= 1, far, near), x)


def erfc(x: Value) -> Value:
    # (1 + 2x) e^(x^2) erfc(x) stays between 1 and 1.3, and is smooth in (x - 2) / (x + 2).
    size = at_most(abs(x), 10.25 if x.dtype == "float32" else 27.5)
    ratio = (size - 2) / (size + 2)
    scaled = (polynomial(ratio, "erfc") + 1) / fma(size, 2, 1)
    tail = scaled * _exp_of_words(*exact_product(-size, size))
    return where(x < 0, 2 - tail, tail)


def hypot(x: Value, y: Value) -> Value:
    x, y = abs(x), abs(y)
    larger, smaller = where(x > y, x, y), where(x > y, y, x)
    edge, step = 2.0 ** (layout(x).bias // 4), 2.0 ** (layout(x).bias * 3 // 4 - 1)
    scale = where(larger > edge, 1 / step, where(larger < 1 / edge, step, x.like(1)))
    larger, smaller = larger * scale, smaller * scale
    result = sqrt(fma(larger, larger, smaller * smaller)) / scale
    return where((x == math.inf) | (y == math.inf), math.inf, result)


def pow(x: Value, y: Value) -> Value:
    match y.number:
        case 1:
            return x
        case 2:
            return x * x
        case 3:
            return x * x * x
        case -1:
            return 1 / x
        case 0.5:
            return where(x == -math.inf, math.inf, abs(sqrt(x)))
    size = abs(x)
    high, low = _log_in_words(size)
    high = _with_log_limits(size, high)
    product, lost = exact_product(high, y)
    result = where(size == 1, 1, _exp_of_words(product, fma(low, y, lost)))
    is_whole = y.builder.intrinsic("trunc", y) == y
    is_odd = is_whole & (y.builder.intrinsic("trunc", y * 0.5) != y * 0.5)
    result = where(is_odd, copysign(result, x), result)
    result = where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return where(y == 0, 1, result)


def round_half(x: Value) -> Value:
    """The nearest float16, in the dtype of `x`."""
    return x.to("float16").to(x.dtype)


def round_bfloat16(x: Value) -> Value:
    """The nearest bfloat16, in the dtype of `x`. The processor's own conversion drops subnormals."""
    bits = x.to("float32").view("int32")
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) & -0x10000
    return where(x.is_nan(), math.nan, rounded.view("float32").to(x.dtype))
