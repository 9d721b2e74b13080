"""Distributions of positive numbers."""

import math
from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import (
    EULER,
    digamma,
    exp,
    expm1,
    finite_log,
    gammaln,
    log,
    log1p,
    log_beta,
    only_where,
)
from mxnet.numpy._dispatch import Tensor

from ._real import Cauchy, Normal
from .constraint import (
    GreaterThanEq,
    NonNegative,
    Positive,
    UnitInterval,
    dependent_property,
)
from .distribution import Distribution, ExponentialFamily


class Exponential(ExponentialFamily):
    """Waiting times with mean `scale`."""

    has_grad = True
    support = NonNegative()
    arg_constraints: ClassVar = {"scale": Positive()}

    def __init__(self, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.scale = scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.exponential(self.scale, size)

    def _log_prob(self, value: Any) -> Any:
        return -value / self.scale - log(self.scale)

    def cdf(self, value: Any) -> Any:
        return -expm1(-value / self.scale)

    def icdf(self, value: Any) -> Any:
        return -self.scale * log1p(-value)

    def entropy(self) -> Any:
        return 1 + log(self.scale)

    @property
    def rate(self) -> Any:
        return 1 / self.scale

    @property
    def mean(self) -> Any:
        return self.scale

    @property
    def variance(self) -> Any:
        return self.scale**2


class Gamma(ExponentialFamily):
    """A density in proportion to x**(shape - 1) * exp(-x / scale)."""

    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"shape": Positive(), "scale": Positive()}

    def __init__(self, shape: Any, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.shape, self.scale = shape, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.gamma(self.shape, self.scale, size)

    def _log_prob(self, value: Any) -> Any:
        z = value / self.scale
        return (self.shape - 1) * log(z) - z - gammaln(self.shape) - log(self.scale)

    def entropy(self) -> Any:
        return self.shape + log(self.scale) + gammaln(self.shape) + (1 - self.shape) * digamma(self.shape)

    @property
    def mean(self) -> Any:
        return self.shape * self.scale

    @property
    def variance(self) -> Any:
        return self.shape * self.scale**2


class Chi2(Gamma):
    """The sum of the squares of `df` standard Gaussians."""

    def __init__(self, df: Any, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 2, validate_args)

    @property
    def df(self) -> Any:
        return self.shape * 2


class Beta(ExponentialFamily):
    """A density on [0, 1] in proportion to x**(alpha - 1) * (1 - x)**(beta - 1)."""

    has_grad = True
    support = UnitInterval()
    arg_constraints: ClassVar = {"alpha": Positive(), "beta": Positive()}

    def __init__(self, alpha: Any, beta: Any, validate_args: bool | None = None) -> None:
        self.alpha, self.beta = alpha, beta
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.beta(self.alpha, self.beta, size)

    def _log_prob(self, value: Any) -> Any:
        a, b = self.alpha, self.beta
        return (a - 1) * finite_log(value) + (b - 1) * finite_log(1 - value) - log_beta(a, b)

    def entropy(self) -> Any:
        a, b = self.alpha, self.beta
        return log_beta(a, b) - (a - 1) * digamma(a) - (b - 1) * digamma(b) + (a + b - 2) * digamma(a + b)

    @property
    def mean(self) -> Any:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.mean) / (self.alpha + self.beta + 1)


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two `Chi2`, each over its degrees of freedom."""

    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"df1": Positive(), "df2": Positive()}

    def __init__(self, df1: Any, df2: Any, validate_args: bool | None = None) -> None:
        self.df1, self.df2 = df1, df2
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.f(self.df1, self.df2, size)

    def _log_prob(self, value: Any) -> Any:
        a, b, z = self.df1 / 2, self.df2 / 2, value * self.df1 / self.df2
        return a * log(z) - (a + b) * log1p(z) - log(value) - log_beta(a, b)

    @property
    def mean(self) -> Any:
        return only_where(self.df2 > 2, self.df2 / np.maximum(self.df2 - 2, 1e-30), math.nan)

    @property
    def variance(self) -> Any:
        spread = 2 * (self.df1 + self.df2 - 2) / (self.df1 * np.maximum(self.df2 - 4, 1e-30))
        return only_where(self.df2 > 4, self.mean**2 * spread, math.nan)


class Weibull(Distribution):
    """The distribution function 1 - exp(-(x / scale)**concentration)."""

    has_grad = True
    support = Positive()
    arg_constraints: ClassVar = {"concentration": Positive(), "scale": Positive()}

    def __init__(self, concentration: Any, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.concentration, self.scale = concentration, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return self.scale * np.random.weibull(self._spread("concentration", size))

    def _log_prob(self, value: Any) -> Any:
        k, z = self.concentration, value / self.scale
        return log(k / self.scale) + (k - 1) * log(z) - z**k

    def cdf(self, value: Any) -> Any:
        return -expm1(-((value / self.scale) ** self.concentration))

    def icdf(self, value: Any) -> Any:
        return self.scale * (-log1p(-value)) ** (1 / self.concentration)

    def entropy(self) -> Any:
        return EULER * (1 - 1 / self.concentration) + log(self.scale / self.concentration) + 1

    @property
    def mean(self) -> Any:
        return self.scale * exp(gammaln(1 + 1 / self.concentration))

    @property
    def variance(self) -> Any:
        return self.scale**2 * exp(gammaln(1 + 2 / self.concentration)) - self.mean**2


class Pareto(Distribution):
    """The distribution function 1 - (scale / x)**alpha, from `scale` on."""

    has_grad = True
    arg_constraints: ClassVar = {"alpha": Positive(), "scale": Positive()}

    def __init__(self, alpha: Any, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.alpha, self.scale = alpha, scale
        super().__init__(0, validate_args)

    @dependent_property
    def support(self) -> Any:
        return GreaterThanEq(self.scale)

    def sample(self, size: Any = None) -> Tensor:
        return self.scale * (1 + np.random.pareto(self._spread("alpha", size)))

    def _log_prob(self, value: Any) -> Any:
        inside = log(self.alpha / value) + self.alpha * log(self.scale / value)
        return only_where(value >= self.scale, inside, -math.inf)

    def cdf(self, value: Any) -> Any:
        return 1 - np.minimum(self.scale / value, 1) ** self.alpha

    def icdf(self, value: Any) -> Any:
        return self.scale * (1 - value) ** (-1 / self.alpha)

    def entropy(self) -> Any:
        return log(self.scale / self.alpha) + 1 / self.alpha + 1

    @property
    def mean(self) -> Any:
        return only_where(
            self.alpha > 1, self.scale * self.alpha / np.maximum(self.alpha - 1, 1e-30), math.inf
        )

    @property
    def variance(self) -> Any:
        finite = self.mean**2 / (self.alpha * np.maximum(self.alpha - 2, 1e-30))
        return only_where(self.alpha > 2, finite, math.inf)


class _Folded(Distribution):
    """The size of a draw from a distribution that is symmetric about 0."""

    has_grad = True
    support = NonNegative()
    arg_constraints: ClassVar = {"scale": Positive()}
    _kind: ClassVar[type[Normal | Cauchy]]

    def __init__(self, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.scale = scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return abs(self._whole.sample(size))

    def _log_prob(self, value: Any) -> Any:
        return only_where(value >= 0, self._whole.log_prob(value) + math.log(2), -math.inf)

    def cdf(self, value: Any) -> Any:
        return 2 * self._whole.cdf(np.maximum(value, 0)) - 1

    def icdf(self, value: Any) -> Any:
        return self._whole.icdf((value + 1) / 2)

    def entropy(self) -> Any:
        return self._whole.entropy() - math.log(2)

    @property
    def _whole(self) -> Any:
        return self._kind(0, self.scale, False)


class HalfNormal(_Folded):
    """The size of a Gaussian with mean 0."""

    _kind = Normal

    @property
    def loc(self) -> Any:
        return 0

    @property
    def mean(self) -> Any:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Any:
        return self.scale**2 * (1 - 2 / math.pi)


class HalfCauchy(_Folded):
    """The size of a `Cauchy` draw about 0."""

    _kind = Cauchy

    @property
    def mean(self) -> Any:
        return self.scale * math.inf

    @property
    def variance(self) -> Any:
        return self.scale * math.inf
