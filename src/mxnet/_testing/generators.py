"""Statistical checks of a `generator`: a function from a count to that many random samples."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxnet._expect import expect

Generator = Callable[[int], Any]


def gen_buckets_probs_with_ppf(ppf: Callable[[float], Any], nbuckets: int) -> tuple[list[Any], list[float]]:
    """`nbuckets` equally likely (low, high) intervals, and their probabilities, from a quantile function."""
    expect(nbuckets > 0, f"nbuckets must be positive, got {nbuckets}")
    edges = [ppf(edge / nbuckets) for edge in range(nbuckets + 1)]
    return list(itertools.pairwise(edges)), [1 / nbuckets] * nbuckets


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the sample mean is within three standard errors of `mu`."""
    error = np.asarray(generator(nsamples)).mean(dtype=np.float64) - mu
    return bool(abs(error) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the sample variance is within three standard errors of `sigma ** 2`, for normal samples."""
    error = np.asarray(generator(nsamples)).var(dtype=np.float64, ddof=1) - sigma**2
    return bool(abs(error) < 3 * sigma**2 * math.sqrt(2 / (nsamples - 1)))


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, np.ndarray, np.ndarray]:
    """Pearson's test of fit: the p-value, and the observed and expected count of each bucket.

    A bucket is a single value, or an interval (low, high) that excludes its upper end.
    """
    expect(len(buckets) == len(probs), f"{len(buckets)} buckets have {len(probs)} probabilities")
    samples = np.sort(np.asarray(generator(nsamples)).astype(np.float64), axis=None)
    edges = np.array(buckets, np.float64)
    if edges.ndim == 1:
        observed = samples.searchsorted(edges, "right") - samples.searchsorted(edges)
    else:
        observed = np.diff(samples.searchsorted(edges)).ravel()
    expected = nsamples * np.array(probs, np.float64)
    with np.errstate(all="ignore"):
        statistic = np.where(observed == expected, 0, (observed - expected) ** 2 / expected).sum()
    from scipy import special  # slow to import

    return float(special.chdtrc(len(buckets) - 1, statistic)), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Fail unless the share `success_rate` of `nrepeat` chi-square tests give p > `alpha`. Returns each p."""
    trials = [chi_square_check(generator, buckets, probs, nsamples) for _ in range(nrepeat)]
    p_values = [trial[0] for trial in trials]
    if sum(p > alpha for p in p_values) < success_rate * nrepeat:
        _, observed, expected = trials[-1]
        raise AssertionError(
            f"the samples do not fit the distribution: p-values {p_values}; "
            f"the last trial counted {observed} where {expected} was expected, in buckets {buckets}"
        )
    return p_values
