"""Draws from the standard distributions, against SciPy's distribution functions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.stats

from remx.cases.model import case, constant, sample
from remx.cases.notes import NEWER
from remx.cases.random.statistics import assert_follows, assert_uncorrelated

_DRAWS = 6000
_HALF_ROUNDING = 2**-10


def _check(law: Callable[..., Any], draws: Any, *parameters: Any, **named: Any) -> None:
    expected = law(*parameters, **named)
    draws = draws.ravel()
    low, high = expected.support()
    assert ((draws >= low) & (draws <= high)).all(), "a draw is outside the support"
    if law is _uniform:
        assert (draws < high).all(), "the upper end was drawn"
    discrete = hasattr(expected, "pmf")
    assert not discrete or (draws % 1 == 0).all(), "a count has a fraction"
    if draws.size:
        assert_follows(draws, expected.cdf, 0 if discrete else _HALF_ROUNDING)
    if draws.size > 100 and np.ptp(draws):
        assert_uncorrelated(draws[1:], draws[:-1])


def _from_numbers(
    law: Any, outputs: Any, *data: Any, shape: Any = None, dtype: Any = None, **named: Any
) -> None:
    assert outputs[0].shape == (data[0].shape if data else shape)
    _check(law, outputs[0], **named)


def _from_arrays(law: Any, outputs: Any, *arrays: Any, shape: Any = (), dtype: Any = None) -> None:
    assert outputs[0].shape == arrays[0].shape + shape
    for place in np.ndindex(arrays[0].shape):
        _check(law, np.asarray(outputs[0][place]), *(array[place] for array in arrays))


def _family(
    name: str,
    law: Callable[..., Any],
    good: Sequence[Mapping[str, float]],
    bad: Sequence[Mapping[str, float]],
    arrays: Sequence[Any],
    bad_arrays: Sequence[Any] = (),
    newer: bool = False,
) -> None:
    common: dict[str, Any] = {"differentiable": False, "differs": {"all": NEWER} if newer else {}}
    case(
        f"_random_{name}",
        None,
        samples=[
            *(sample(shape=(2, _DRAWS // 2), **named) for named in good),
            *(sample(shape=shape).but(np_shape=True) for shape in [(), (0, 2)]),
        ],
        refused=[
            *(sample(shape=(2,), **named) for named in bad),
            sample(shape=(2,), dtype="int32"),
            sample(shape=(-3,)),
        ],
        verify=partial(_from_numbers, law),
        dtype_attribute="dtype",
        **common,
    )
    if not newer:
        case(
            f"_random_{name}_like",
            None,
            samples=[sample((2, _DRAWS // 2), **good[-1]), sample((0, 2))],
            refused=[sample((2,), **bad[0]), sample(constant([1], "int32"))],
            verify=partial(_from_numbers, law),
            **common,
        )
    inputs = [constant(array) for array in arrays]
    case(
        f"_sample_{name}",
        None,
        samples=[
            sample(*inputs, shape=(2, _DRAWS // 2)),
            sample(*(constant([array]) for array in arrays), dtype="float64"),
            sample(*inputs, shape=(_DRAWS,), dtype="float16").but(dtypes=["float32"]),
            sample(*[(0,)] * len(arrays), shape=(2,)),
        ],
        refused=[
            sample(*inputs, dtype="int32"),
            *([sample(*map(constant, bad_arrays))] if bad_arrays else []),
            *([sample(inputs[0], (7,))] if len(arrays) == 2 else []),
        ],
        verify=partial(_from_arrays, law),
        result=lambda checked, dtype="float32", **attrs: dtype,
        **common,
    )


def _uniform(low: float = 0, high: float = 1) -> Any:
    return scipy.stats.uniform(low, high - low)


def _dispersed(mu: float = 1, alpha: float = 1) -> Any:
    return scipy.stats.nbinom(1 / alpha, 1 / (1 + mu * alpha)) if alpha else scipy.stats.poisson(mu)


_family(
    "uniform",
    _uniform,
    [{}, {"low": -3, "high": 5}, {"low": 1000, "high": 1001}],
    [{"low": 2, "high": 1}, {"high": float("inf")}, {"low": float("nan")}],
    [[-1, 1000], [3, 1001]],
)
_family(
    "normal",
    lambda loc=0, scale=1: scipy.stats.norm(loc, scale),
    [{}, {"loc": -3, "scale": 5}],
    [{"scale": 0}, {"scale": -1}],
    [[-1, 10], [3, 0.5]],
)
_family(
    "exponential",
    lambda lam=1: scipy.stats.expon(0, 1 / lam),
    [{}, {"lam": 4}],
    [{"lam": 0}],
    [[0.5, 3]],
    [[-1]],
)
_family(
    "gamma",
    lambda alpha=1, beta=1: scipy.stats.gamma(alpha, 0, beta),
    [{}, {"alpha": 0.5}, {"alpha": 9, "beta": 4}],
    [{"alpha": 0}, {"beta": -1}],
    [[0.7, 5], [2, 0.5]],
    [[float("nan")], [1]],
)
_family(
    "poisson",
    lambda lam=1: scipy.stats.poisson(lam),
    [{}, {"lam": 0}, {"lam": 40}],
    [{"lam": -1}, {"lam": 1e30}],
    [[0.5, 25]],
    [[-1]],
)
_family(
    "negative_binomial",
    lambda k=1, p=1: scipy.stats.nbinom(k, p),
    [{}, {"k": 3, "p": 0.25}],
    [{"k": -1}, {"p": 0}, {"p": 1.5}],
    [[2, 20], [0.25, 0.5]],
    [[2], [0]],
)
_family(
    "generalized_negative_binomial",
    _dispersed,
    [{}, {"mu": 3, "alpha": 0}, {"mu": 6, "alpha": 0.25}],
    [{"mu": -1}, {"alpha": -1}],
    [[2, 9], [0, 0.5]],
    [[2], [-1]],
)
_family(
    "binomial",
    lambda n=1, p=1: scipy.stats.binom(n, p),
    [{}, {"n": 60, "p": 0.25}],
    [{"n": -1}, {"p": 1.5}],
    [[2, 40], [0.25, 0.5]],
    [[2.5], [0.5]],
    newer=True,
)
