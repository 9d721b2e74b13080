"""Prints src/remx/kernels/coefficients.py. Run it after changing a fit, and format the result with ruff."""

import mpmath as mp

HALF_LN2 = 0.3467
LOG_RANGE = 0.02944  # ((sqrt(2) - 1) / (sqrt(2) + 1)) ** 2
QUARTER_PI_SQUARED = 0.63  # With room for a quotient that rounds the other way.


def fit(function, low, high, terms, weight=lambda x: 1):
    """The polynomial nearest to `function` in weighted least squares on Chebyshev nodes: close to minimax."""
    count = 4 * terms
    nodes = [low + (high - mp.mpf(low)) * (1 + mp.cospi((i + 0.5) / mp.mpf(count))) / 2 for i in range(count)]
    powers = mp.matrix([[weight(x) * x**k for k in range(terms)] for x in nodes])
    values = mp.matrix([weight(x) * function(x) for x in nodes])
    return tuple(float(c) for c in mp.lu_solve(powers.T * powers, powers.T * values))


def odd(function, first=1):
    """P such that function(x) = first * x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - first) / z


def scaled_erfc(q):
    x = 2 * (1 + q) / (1 - q)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1


def fits(wide):
    def terms(single, double):
        return double if wide else single

    log = odd(lambda s: 2 * mp.atanh(s), 2)
    erf_end, erfc_end = (6, 27.5) if wide else (4, 10.25)
    return {
        "exp": fit(lambda r: (mp.expm1(r) - r) / r**2, -HALF_LN2, HALF_LN2, terms(5, 11), lambda r: r),
        "log": fit(log, 0, LOG_RANGE, terms(3, 7), lambda z: z),
        "log_wide": fit(log, 0, mp.mpf(1) / 9, terms(4, 10), lambda z: z),
        "log_tail": fit(lambda z: (log(z) - mp.mpf(2) / 3) / z, 0, LOG_RANGE, terms(4, 8), lambda z: z * z),
        "sinh": fit(odd(mp.sinh), 0, 1, terms(4, 7), lambda z: z),
        "atan": fit(odd(mp.atan), 0, 1, terms(9, 20), lambda z: z),
        "sin": fit(odd(mp.sin), 0, QUARTER_PI_SQUARED, terms(3, 6), lambda z: z),
        "cos": fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, 0, QUARTER_PI_SQUARED, terms(4, 7), lambda z: z),
        "erf_near": fit(lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1, terms(7, 13)),
        "erf_far": fit(
            lambda t: mp.log(mp.erfc(t + 1)), 0, erf_end - 1, terms(7, 16), lambda t: mp.erfc(t + 1)
        ),
        "erfc": fit(scaled_erfc, -1, (erfc_end - 2) / (erfc_end + 2), terms(11, 25)),
    }


def words(number, bits, count):
    """`number` as a sum of `count` floats of `bits` bits."""
    parts = []
    for _ in range(count):
        with mp.workprec(bits):
            parts.append(float(+number))
        number -= parts[-1]
    return tuple(parts)


def constants(bits):
    return {
        "ln2": words(+mp.ln2, bits, 2),
        "log2_e": words(1 / mp.ln2, bits, 2),
        "log10_e": words(1 / mp.ln10, bits, 2),
        "two_thirds": words(mp.mpf(2) / 3, bits, 2),
        "half_pi": words(mp.pi / 2, bits, 3),
    }


def derive():
    with mp.workprec(400):
        table = {"float32": fits(False) | constants(24), "float64": fits(True) | constants(53)}
    with mp.workprec(1400):
        return table, words(2**300 * 2 / mp.pi, 53, 23)


HEADER = '''"""Numbers for the vector functions, written by tests/kernels/derive_coefficients.py.

Polynomials start with their constant term. A constant is a sum of words, largest first.
"""
'''

if __name__ == "__main__":
    table, two_over_pi = derive()
    print(HEADER)
    print(f"COEFFICIENTS: dict[str, dict[str, tuple[float, ...]]] = {table}\n")
    print("# 2 / pi, times 2^300 so that the last words do not underflow.")
    print(f"TWO_OVER_PI = {two_over_pi}")
