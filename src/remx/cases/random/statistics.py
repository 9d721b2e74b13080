"""Assertions on random draws. A correct sampler fails one about once in a billion runs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

_RISK = 1e-9


def assert_follows(draws: Any, cdf: Callable[[Any], Any], slack: float = 0) -> None:
    """The empirical distribution lies in the Dvoretzky-Kiefer-Wolfowitz band around `cdf`.

    `slack` is the relative rounding of the draws.
    """
    values, counts = np.unique(draws, return_counts=True)
    assert np.isfinite(values).all(), "a draw is not finite"
    upto = np.cumsum(counts) / counts.sum()
    blur = slack * np.abs(values) + 1e-9
    gap = max((upto - cdf(values + blur)).max(), (cdf(values - blur) - (upto - counts / counts.sum())).max())
    band = np.sqrt(np.log(2 / _RISK) / (2 * counts.sum()))
    assert gap <= band, f"the distribution is off by {gap:.3f}, more than {band:.3f}"


def assert_share(hits: Any, probability: float) -> None:
    """As many of `hits` are true as independent events of this probability make likely."""
    least, most = scipy.stats.binom.interval(1 - _RISK, np.size(hits), probability)
    assert least <= np.sum(hits) <= most, f"{np.sum(hits)} hits, expected {least} to {most}"


def assert_uncorrelated(first: Any, second: Any) -> None:
    correlation = scipy.stats.spearmanr(first, second)[0]
    assert abs(correlation) < 6.5 / np.sqrt(len(first)), f"the rank correlation is {correlation:.3f}"
