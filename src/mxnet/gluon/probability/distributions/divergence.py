"""Kullback-Leibler divergences: the mean of log p - log q over draws from p."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from mxnet import numpy as np
from mxnet.gluon.probability._maths import (
    EULER,
    HALF_LOG_TAU,
    diagonal,
    digamma,
    exp,
    finite_log,
    gammaln,
    log,
    log_beta,
    only_where,
    sum_last,
)

from ._categories import Categorical, OneHotCategorical
from ._counts import Bernoulli, Binomial, Geometric, Poisson
from ._derived import Independent
from ._positive import Beta, Exponential, Gamma, HalfNormal, Pareto
from ._real import Cauchy, Gumbel, Laplace, Normal, Uniform
from ._vectors import Dirichlet, MultivariateNormal
from .distribution import Distribution
from .utils import constraint_check

Divergence = Callable[[Any, Any], Any]
_KNOWN: dict[tuple[type, type], Divergence] = {}


def register_kl(typeP: type, typeQ: type) -> Callable[[Divergence], Divergence]:
    """Decorate a function `(p, q)` that gives the divergence for these kinds, and for their subclasses."""

    def register(function: Divergence) -> Divergence:
        _KNOWN[typeP, typeQ] = function
        return function

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Any:
    """KL(p || q) in closed form, for each distribution of the batch."""
    for pair in product(type(p).__mro__, type(q).__mro__):
        if pair in _KNOWN:
            return _KNOWN[pair](p, q)
    raise NotImplementedError(
        f"no closed form is known for the divergence of {type(p).__name__} and {type(q).__name__}; "
        "use empirical_kl or register_kl"
    )


def empirical_kl(p: Distribution, q: Distribution, n_samples: int = 1) -> Any:
    """An estimate of KL(p || q) from `n_samples` draws."""
    draws = p.sample_n(n_samples)
    return (p.log_prob(draws) - q.log_prob(draws)).mean(axis=0)


@register_kl(Normal, Normal)
@register_kl(Uniform, Normal)
@register_kl(Exponential, Normal)
def _to_normal(p: Any, q: Normal) -> Any:
    return (p.variance + (p.mean - q.loc) ** 2) / (2 * q.variance) + log(q.scale) + HALF_LOG_TAU - p.entropy()


@register_kl(HalfNormal, HalfNormal)
def _(p: HalfNormal, q: HalfNormal) -> Any:
    return _to_normal(Normal(0, p.scale), Normal(0, q.scale))


def _to_gumbel(p: Any, q: Gumbel, tail: Any) -> Any:
    """`tail` is the mean of exp((q.loc - x) / q.scale) under p."""
    return log(q.scale) + (p.mean - q.loc) / q.scale + tail - p.entropy()


@register_kl(Gumbel, Gumbel)
def _(p: Gumbel, q: Gumbel) -> Any:
    return _to_gumbel(p, q, exp((q.loc - p.loc) / q.scale + gammaln(1 + p.scale / q.scale)))


@register_kl(Exponential, Gumbel)
def _(p: Exponential, q: Gumbel) -> Any:
    return _to_gumbel(p, q, exp(q.loc / q.scale) / (1 + p.scale / q.scale))


@register_kl(Uniform, Gumbel)
def _(p: Uniform, q: Gumbel) -> Any:
    area = q.scale * (exp((q.loc - p.low) / q.scale) - exp((q.loc - p.high) / q.scale))
    return _to_gumbel(p, q, area / (p.high - p.low))


@register_kl(Gamma, Gamma)
@register_kl(Exponential, Gamma)
def _(p: Any, q: Gamma) -> Any:
    mean_log = log(p.scale / q.scale) + (digamma(p.shape) if isinstance(p, Gamma) else -EULER)
    return gammaln(q.shape) + log(q.scale) - (q.shape - 1) * mean_log + p.mean / q.scale - p.entropy()


@register_kl(Exponential, Exponential)
def _(p: Exponential, q: Exponential) -> Any:
    return p.scale / q.scale - log(p.scale / q.scale) - 1


@register_kl(Uniform, Uniform)
def _(p: Uniform, q: Uniform) -> Any:
    return only_where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Laplace, Laplace)
def _(p: Laplace, q: Laplace) -> Any:
    gap = abs(p.loc - q.loc)
    return log(q.scale / p.scale) + (gap + p.scale * exp(-gap / p.scale)) / q.scale - 1


@register_kl(Cauchy, Cauchy)
def _(p: Cauchy, q: Cauchy) -> Any:
    return log(((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale))


@register_kl(Pareto, Pareto)
def _(p: Pareto, q: Pareto) -> Any:
    ratio = q.alpha / p.alpha
    return only_where(p.scale >= q.scale, q.alpha * log(p.scale / q.scale) + ratio - log(ratio) - 1, math.inf)


@register_kl(Beta, Beta)
def _(p: Beta, q: Beta) -> Any:
    whole = digamma(p.alpha + p.beta)
    terms = (q.alpha - 1) * (digamma(p.alpha) - whole) + (q.beta - 1) * (digamma(p.beta) - whole)
    return log_beta(q.alpha, q.beta) - terms - p.entropy()


@register_kl(Dirichlet, Dirichlet)
def _(p: Dirichlet, q: Dirichlet) -> Any:
    return q._log_area - p._log_area + sum_last((p.alpha - q.alpha) * p._mean_logs)


@register_kl(Bernoulli, Bernoulli)
def _of_one_trial(p: Any, q: Any) -> Any:
    return p._log_of(p.prob, 1 - p.prob) - q._log_of(p.prob, 1 - p.prob)


@register_kl(Geometric, Geometric)
def _(p: Geometric, q: Geometric) -> Any:
    return _of_one_trial(p, q) / p.prob


@register_kl(Binomial, Binomial)
def _(p: Binomial, q: Binomial) -> Any:
    # With fewer trials than q there is no closed form.
    equal_n = constraint_check()(p.n >= q.n, "kl_divergence: p.n must not be less than q.n") * p.n
    return only_where(p.n == q.n, equal_n * _of_one_trial(p, q), math.inf)


@register_kl(Poisson, Poisson)
def _(p: Poisson, q: Poisson) -> Any:
    return p.rate * (finite_log(p.rate) - finite_log(q.rate)) - p.rate + q.rate


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _(p: Any, q: Any) -> Any:
    return sum_last(exp(p._logs) * (p._logs - q._logs))


@register_kl(MultivariateNormal, MultivariateNormal)
def _(p: MultivariateNormal, q: MultivariateNormal) -> Any:
    spread = sum_last((np.linalg.inv(q.scale_tril) @ p.scale_tril) ** 2, 2) / 2
    return spread - q._log_prob(p.loc) - sum_last(log(diagonal(p.scale_tril)) + HALF_LOG_TAU + 0.5)


@register_kl(Independent, Independent)
def _(p: Independent, q: Independent) -> Any:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: both Independent must take in equally many axes")
    return sum_last(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)
