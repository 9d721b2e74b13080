"""Probability distributions. A parameter is a number or an `mx.np` array; arrays broadcast to a batch."""

from . import constraint, utils
from ._categories import Categorical, Multinomial, OneHotCategorical, RelaxedOneHotCategorical
from ._counts import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson, RelaxedBernoulli
from ._derived import Independent, TransformedDistribution
from ._positive import Beta, Chi2, Exponential, FisherSnedecor, Gamma, HalfCauchy, HalfNormal, Pareto, Weibull
from ._real import Cauchy, Gumbel, Laplace, Normal, StudentT, Uniform
from ._vectors import Dirichlet, MultivariateNormal
from .distribution import Distribution, ExponentialFamily
from .divergence import empirical_kl, kl_divergence, register_kl
from .utils import (
    cached_property,
    constraint_check,
    digamma,
    erf,
    erfinv,
    gammaln,
    logit2prob,
    prob2logit,
    sample_n_shape_converter,
)

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Chi2", "Dirichlet", "Distribution",
    "Exponential", "ExponentialFamily", "FisherSnedecor", "Gamma", "Geometric", "Gumbel", "HalfCauchy",
    "HalfNormal", "Independent", "Laplace", "Multinomial", "MultivariateNormal", "NegativeBinomial", "Normal",
    "OneHotCategorical", "Pareto", "Poisson", "RelaxedBernoulli", "RelaxedOneHotCategorical", "StudentT",
    "TransformedDistribution", "Uniform", "Weibull", "cached_property", "constraint", "constraint_check",
    "digamma", "empirical_kl", "erf", "erfinv", "gammaln", "kl_divergence", "logit2prob", "prob2logit",
    "register_kl", "sample_n_shape_converter", "utils",
]  # fmt: skip
