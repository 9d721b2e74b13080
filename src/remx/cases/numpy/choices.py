"""The samplers of `mx.np.random` and `npx.random` that choose among categories."""

from typing import Any

import numpy as np
from scipy import stats

from remx.cases.model import case, constant, sample
from remx.cases.notes import NEWER
from remx.cases.random.statistics import assert_follows

_DRAWS = 2000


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


def _assert_counts(counts: Any, trials: int, odds: Any) -> None:
    assert (counts.sum(-1) == trials).all(), "the counts do not add up to the trials"
    for column, share in zip(np.moveaxis(counts, -1, 0), odds):
        if column.size:
            assert_follows(column, stats.binom(trials, share).cdf)


def _verify_multinomial(outputs: Any, a: Any = None, *, n: int, pvals: Any = None, size: Any = ()) -> None:
    odds = list(a if pvals is None else pvals)
    assert outputs[0].shape == (*size, len(odds)), outputs[0].shape
    if odds:
        _assert_counts(outputs[0], n, [*odds[:-1], 1 - sum(odds[:-1])])


case(
    "_npi_multinomial",
    None,
    samples=[
        sample(_ODDS, n=20, size=(_DRAWS,)),
        sample(n=7, pvals=(0.2, 0.3, 0.1), size=(2, _DRAWS)),
        sample(n=3, pvals=(1,)),
        sample(constant([]), n=3, size=(2,)),
        sample(n=3, pvals=(0.5, 0.5), size=(0,)),
    ],
    refused=[sample(n=1, pvals=(0.8, 0.3, 0)), sample(n=1, pvals=(-0.5, 1)), sample((2, 2), n=1)],
    verify=_verify_multinomial,
    result="int64",
)


def _verify_multinomials(outputs: Any, n: Any, p: Any, shape: Any) -> None:
    assert outputs[0].shape == (*n.shape, *shape, p.shape[-1]), outputs[0].shape
    for counts, trials, odds in zip(outputs[0], n, p):
        _assert_counts(counts, trials, odds / odds.sum())


_ROWS = constant([[0.5, 0.25, 0.25], [0, 1, 3]])
case(
    "_npi_random_multinomial",
    None,
    samples=[sample(constant([5, 30]), _ROWS, shape=shape) for shape in ((_DRAWS,), ())],
    refused=[sample(constant([5]), _ROWS), sample(constant([1.5, 2]), _ROWS)],
    verify=_verify_multinomials,
    result="float32",
    differs={"all": NEWER},
)
