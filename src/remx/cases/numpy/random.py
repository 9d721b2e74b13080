"""The samplers of `mx.np.random`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from remx.cases.model import case, constant, sample

_DRAWS = 2000


def _sampler(
    name: str, first: str, second: str, cdf: Callable[[Any, Any, Any], Any], bad: dict[str, float]
) -> None:
    def verify(outputs: Any, *arrays: Any, dtype: str, size: Any = None, **numbers: Any) -> None:
        given = iter(arrays)
        a, b = (next(given) if numbers[key] is None else numbers[key] for key in (first, second))
        assert outputs[0].shape == (np.broadcast(a, b).shape if size is None else size), outputs[0].shape
        levels = cdf(outputs[0], a, b).ravel()
        assert np.all((levels >= 0) & (levels < 1)), "a value lies outside the distribution"
        if levels.size >= _DRAWS:
            assert stats.kstest(levels, "uniform").pvalue > 1e-6, "the values do not follow the distribution"

    low, high = constant([[-1], [0.5]]), constant([1, 2, 4])
    case(
        f"_npi_{name}",
        None,
        samples=[
            *(sample(**{first: 1, second: 2}, size=size) for size in ((_DRAWS,), None, (2, 0))),
            sample(low, **{first: None, second: 2}, size=(2, _DRAWS)),
            sample(high, **{first: 0.5, second: None}, size=(_DRAWS, 3)),
            sample(low, high, **{first: None, second: None}),
        ],
        refused=[sample(**bad), sample(high, **{first: 0, second: None}, size=(3, 1))],
        verify=verify,
        dtype_attribute="dtype",
    )


_sampler("uniform", "low", "high", lambda x, low, high: (x - low) / (high - low), {"low": 0, "high": np.inf})
_sampler("normal", "loc", "scale", stats.norm.cdf, {"loc": 0, "scale": -1})


def _verify_choice(
    outputs: Any, *arrays: Any, a: int | None, size: Any, replace: bool = True, weighted: bool = False
) -> None:
    length = a or len(arrays[0])
    odds = arrays[-1] if weighted else np.full(length, 1 / length)
    counts = np.bincount(outputs[0].ravel(), minlength=length)
    assert outputs[0].shape == (size or ()) and len(counts) == length, "the shape or a position is wrong"
    assert not counts[odds == 0].any(), "a position without a chance was drawn"
    assert replace or counts.max(initial=0) <= 1, "a position came twice"
    if counts.sum() >= _DRAWS:
        wanted = odds[odds > 0] / odds.sum() * counts.sum()
        assert stats.chisquare(counts[odds > 0], wanted).pvalue > 1e-6, "the positions do not follow the odds"


_ODDS = constant([0.125, 0, 0.375, 0.5])
case(
    "_npi_choice",
    None,
    samples=[
        *(sample(a=5, size=size) for size in ((2, _DRAWS), None, (0,))),
        sample(a=6, size=(2, 3), replace=False),
        sample(_ODDS, a=4, size=(_DRAWS,), weighted=True),
        sample((4,), _ODDS, a=None, size=(3,), replace=False, weighted=True),
    ],
    refused=[
        sample(a=0, size=(1,)),
        sample(a=2, size=(3,), replace=False),
        sample(_ODDS, a=3, size=(1,), weighted=True),
        sample(_ODDS, a=4, size=(4,), replace=False, weighted=True),
        sample(constant([-1, 2]), a=2, size=(1,), weighted=True),
    ],
    verify=_verify_choice,
    result="int64",
)
