"""The vector functions against higher precision, and at the edges against C's."""

import itertools
import runpy
import zlib
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import torch
from scipy import special

from remx.kernels import jit
from remx.kernels.coefficients import COEFFICIENTS, TWO_OVER_PI
from remx.kernels.launch import Bound
from remx.kernels.maths import ULP_BOUNDS
from remx.kernels.pointwise import Pointwise
from remx.scalar.expr import PRIMITIVES, apply, variable

DTYPES = ("float32", "float64")
IN_FLOAT64 = {
    **{name: getattr(np, "arc" + name[1:]) for name in ULP_BOUNDS if name.startswith("a")},
    "sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
    "erf": special.erf,
    "erfc": special.erfc,
    "pow": np.power,
}
IN_MPMATH = {"log2": lambda x: mp.log(x, 2), "pow": mp.power}
HARD_TO_REDUCE = [6381956970095103 * 2.0**797, 16367173 * 2.0**72, 1e22]


def kernel_for(expr, dtype, count, inputs, **options):
    return Pointwise((expr,), (count,), ((dtype, (1,)),) * inputs, ((dtype, (1,)),), **options)


def function(name):
    return apply(name, *map(variable, range(PRIMITIVES[name])))


def compute(expr, *arrays):
    out = np.empty_like(arrays[0])
    Bound(kernel_for(expr, out.dtype.name, out.size, len(arrays)), *map(torch.from_numpy, (*arrays, out)))()
    return out


def in_float64(name, *arrays):
    with np.errstate(all="ignore"):
        return (IN_FLOAT64.get(name) or getattr(np, name))(*(array.astype("float64") for array in arrays))


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, info.eps, 0.5, 1, 2, 3, 2.5, 1e10, info.max, np.inf]
    limits = np.log([info.max, info.tiny, info.smallest_subnormal]).astype("float64")
    sizes += [*limits, *(limits + np.log(2)), *(limits - np.log(2)), *np.sqrt(abs(limits))]
    with np.errstate(over="ignore"):
        sizes = np.array(sizes, dtype)
        sizes = np.concatenate([sizes, np.nextafter(sizes, np.inf), np.nextafter(sizes, 0)])
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)


def samples(name, dtype, count, seed=0):
    """Arguments from every binade, and densely from the ranges where the algorithms change."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    info, part = np.finfo(dtype), count // 8

    def draw():
        sizes = [
            2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, part),
            2 ** rng.uniform(-30, 40, part),
            1 + rng.uniform(-1, 1, part) * 2 ** rng.uniform(-info.nmant, 0, part),
            np.pi / 2 * np.round(2 ** rng.uniform(0, 34, part)),
            *(rng.uniform(0, top, part) for top in (1, 3, 28, -np.log(info.smallest_subnormal))),
        ]
        return rng.permutation(np.concatenate(sizes) * rng.choice([-1, 1], 8 * part))

    with np.errstate(all="ignore"):
        arrays = [draw().astype(dtype) for _ in range(PRIMITIVES[name])]
        if name == "pow":
            x, y = arrays
            x[::2] = abs(x[::2])
            y[::2] = rng.uniform(info.minexp - info.nmant, info.maxexp, x.size // 2) / np.log2(x[::2])
            y[1::4] = np.round(y[1::4])
        if len(arrays) == 1:
            fixed = [np.concatenate([edges(dtype), np.array(HARD_TO_REDUCE).astype(dtype)])]
        else:
            fixed = np.array(list(itertools.product(edges(dtype)[::2], repeat=2))).T[
                :, :: 1 if count > 5000 else 7
            ]
    return [np.concatenate(pair) for pair in zip(fixed, arrays)]


def ulp_errors(name, arrays, got):
    info, rough = np.finfo(got.dtype), in_float64(name, *arrays)
    with np.errstate(all="ignore"):
        rounded = rough.astype(got.dtype)
        is_number = np.isfinite(rounded) & np.isfinite(arrays).all(0)
        np.testing.assert_array_equal(got[~np.isfinite(rounded)], rounded[~np.isfinite(rounded)])
        np.testing.assert_array_equal(np.signbit(got)[~np.isnan(rough)], np.signbit(rough)[~np.isnan(rough)])
        exponent = np.where(rough == 0, info.minexp, np.frexp(rough)[1] - 1)
        ulp = np.ldexp(1.0, np.maximum(exponent, info.minexp) - info.nmant)
        errors = np.where(np.isfinite(rounded), abs(got - rough) / ulp, 0)
    if got.dtype == "float64":
        exact = IN_MPMATH.get(name) or getattr(mp, name)
        # Far out these are constant, and mpmath is slow or overflows.
        is_flat = np.isin(rough, (0, 1, -1, 2)) & (abs(np.array(arrays)).max(0) > 1000)
        with mp.workprec(160):
            for i in np.flatnonzero(is_number & ~is_flat & (np.array(arrays) != 0).all(0)):
                errors[i] = abs(exact(*(mp.mpf(array[i]) for array in arrays)) - got[i]) / ulp[i]
    return errors


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ULP_BOUNDS)
def test_error_is_within_the_stated_bound(name, dtype):
    arrays = samples(name, dtype, 200_000 if dtype == "float32" else 1200)
    errors = ulp_errors(name, arrays, compute(function(name), *arrays))
    worst = np.argmax(errors)
    assert errors[worst] <= ULP_BOUNDS[name][DTYPES.index(dtype)], [array[worst] for array in arrays]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["pow", "hypot", "atan2"])
def test_every_pair_of_special_values(name, dtype):
    special_values = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan]
    x, y = np.array(list(itertools.product(special_values, repeat=2)), dtype).T.copy()
    errors = ulp_errors(name, [x, y], compute(function(name), x, y))
    assert errors.max() <= ULP_BOUNDS[name][DTYPES.index(dtype)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_results_that_can_be_exact_are(dtype):
    bases, powers = np.array(list(itertools.product(range(-15, 16), range(7))), dtype).T.copy()
    assert compute(function("pow"), bases, powers).tolist() == [
        int(x) ** int(y) for x, y in zip(bases, powers)
    ]
    exponents = np.arange(11, dtype=dtype)
    assert compute(function("log10"), (10 ** np.arange(11)).astype(dtype)).tolist() == exponents.tolist()
    assert compute(function("log2"), 2**-exponents).tolist() == (-exponents).tolist()


@pytest.mark.parametrize("exponent", [1, 2, 3, -1, 0.5, 0, -0.75])
def test_constant_exponents(exponent):
    x = edges("float32")
    arrays = [x, np.full_like(x, exponent)]
    assert ulp_errors("pow", arrays, compute(variable(0) ** exponent, x)).max() <= 1.5


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_short_exponential_gives_the_same_bits(dtype):
    (x,) = samples("exp", dtype, 8000)
    np.testing.assert_array_equal(
        compute(apply("exp", -abs(variable(0))), x), compute(function("exp"), -abs(x))
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_short_logarithm_is_as_accurate(dtype):
    (x,) = samples("log1p", dtype, 100_000 if dtype == "float32" else 1200)
    fraction = apply("exp", -abs(variable(0)))
    errors = ulp_errors("log1p", [compute(fraction, x)], compute(apply("log1p", fraction), x))
    assert errors.max() <= ULP_BOUNDS["log1p"][DTYPES.index(dtype)]


def test_the_coefficients_are_what_their_script_derives():
    script = runpy.run_path(str(Path(__file__).with_name("derive_coefficients.py")))
    assert script["derive"]() == (COEFFICIENTS, TWO_OVER_PI)


def test_round_bfloat16():
    ties = [
        0x3F808000,
        0x3F818000,
        0x3F808001,
        0x7F7F8000,
        0x7F7F7FFF,
        0x8000,
        0x18000,
        0x7FFFFFFF,
        0x7F800001,
    ]
    bits = np.concatenate([ties, np.random.default_rng(0).integers(2**32, size=10_000)]).astype("uint32")
    x = bits.view("float32")
    np.testing.assert_array_equal(compute(function("round_bfloat16"), x), torch.tensor(x).bfloat16().float())


def test_round_half():
    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 2**-25, 1.5 * 2**-25, -np.inf, np.nan], "float32")
    expected = [1, 1 + 2**-9, 65504, np.inf, 0, 2**-24, -np.inf, np.nan]
    np.testing.assert_array_equal(compute(function("round_half"), x), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_function_calls_a_library(foreign_target, dtype):
    total = sum(map(function, [*ULP_BOUNDS, "round_half", "floor", "sqrt"]))
    count = foreign_target.vector_bytes // np.dtype(dtype).itemsize
    mnemonics = {
        line.split()[0]
        for line in jit.to_assembly(kernel_for(total, dtype, count, 2, target=foreign_target)).splitlines()
        if line.strip()
    }
    assert mnemonics & {"ret", "retq"}
    assert not mnemonics & {"bl", "blr", "callq"}
