"""Probability densities and masses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.stats
from scipy.special import gammaln

from remx.cases.model import Input, Sample, case, constant, indices, positive, sample, values

_OUTSIDE = "Outside a distribution's support MXNet carries on with the formula; remx gives a density of 0."


def _density(log_density: Callable[..., Any], x: Any, *parameters: Any, is_log: bool = False) -> Any:
    result = log_density(x.T, *(parameter.T for parameter in parameters)).T
    return result if is_log else np.exp(result)


def _case(
    name: str, log_density: Any, draws: Callable[..., Input], *makers: Any, more: Sequence[Sample] = ()
) -> None:
    def call(shape: tuple[int, ...], leading: int, **attrs: Any) -> Sample:
        return sample(draws(*shape), *(make(*shape[:leading]) for make in makers), **attrs)

    case(
        f"_random_pdf_{name}",
        partial(_density, log_density),
        samples=[call((2, 4), 1), call((2, 2, 3), 2, is_log=True), call((3,), 1), call((0, 2), 1), *more],
        refused=[
            sample(draws(2, 4), *(make(3) for make in makers)),
            sample(draws(2), *(make(2, 2) for make in makers)),
        ],
    )


def _outside(*parameters: float) -> Sample:
    return sample(constant([[-3, 1]]), *(constant([value]) for value in parameters)).but(differs=_OUTSIDE)


_counts = partial(indices, below=7, dtype=None)
_case(
    "uniform",
    lambda x, low, high: scipy.stats.uniform.logpdf(x, low, high - low),
    partial(values, low=-0.4, high=0.4),
    partial(values, low=-2, high=-0.5),
    positive,
    more=[_outside(0, 2)],
)
_case("normal", scipy.stats.norm.logpdf, values, values, positive)
_case(
    "exponential",
    lambda x, lam: scipy.stats.expon.logpdf(x, 0, 1 / lam),
    positive,
    positive,
    more=[_outside(2)],
)
_case(
    "gamma",
    lambda x, alpha, beta: scipy.stats.gamma.logpdf(x, alpha, 0, 1 / beta),
    positive,
    positive,
    positive,
    more=[_outside(2, 1)],
)
_case(
    "poisson",
    scipy.stats.poisson.logpmf,
    _counts,
    positive,
    more=[
        sample(constant([[0, 1]]), constant([0])).but(
            differs="For a mean of 0, MXNet gives NaN as the probability of the count 0; remx gives 1."
        )
    ],
)
_case("negative_binomial", scipy.stats.nbinom.logpmf, _counts, positive, partial(values, low=0.2, high=0.8))
_case(
    "generalized_negative_binomial",
    lambda x, mu, alpha: np.where(
        alpha == 0,
        scipy.stats.poisson.logpmf(x, mu),
        scipy.stats.nbinom.logpmf(x, 1 / alpha, 1 / (1 + mu * alpha)),
    ),
    _counts,
    positive,
    positive,
    more=[
        sample(_counts(2, 3), positive(2), constant([0, 1])).but(
            differs="For alpha 0 MXNet gives NaN; remx gives the Poisson probability, as in sampling."
        )
    ],
)


def _dirichlet(x: Any, alpha: Any, is_log: bool = False) -> Any:
    alpha = alpha if alpha.ndim == x.ndim else alpha[..., None, :]
    result = gammaln(alpha.sum(-1)) + ((alpha - 1) * np.log(x) - gammaln(alpha)).sum(-1)
    return result if is_log else np.exp(result)


_shares = partial(values, low=0.2, high=0.5)
case(
    "_random_pdf_dirichlet",
    _dirichlet,
    samples=[
        sample(_shares(2, 4, 3), positive(2, 3)),
        sample(_shares(4, 3), positive(3), is_log=True),
        sample(_shares(2, 3), positive(2, 3)),
    ],
    refused=[sample(_shares(2, 4, 3), positive(2, 4))],
)
