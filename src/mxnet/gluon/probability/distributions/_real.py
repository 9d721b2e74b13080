"""Distributions of real numbers."""

import math
from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import (
    EULER,
    HALF_LOG_TAU,
    arctan,
    digamma,
    erf,
    erfinv,
    exp,
    expm1,
    log,
    log1p,
    log_beta,
    only_where,
    sign,
    sqrt,
    tan,
)
from mxnet.numpy._dispatch import Tensor

from .constraint import (
    Interval,
    Positive,
    Real,
    dependent_property,
)
from .distribution import Distribution, ExponentialFamily


class Normal(ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.loc, self.scale = loc, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.normal(self.loc, self.scale, size)

    def _log_prob(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        return -z * z / 2 - log(self.scale) - HALF_LOG_TAU

    def cdf(self, value: Any) -> Any:
        return (1 + erf((value - self.loc) / (self.scale * math.sqrt(2)))) / 2

    def icdf(self, value: Any) -> Any:
        return self.loc + self.scale * math.sqrt(2) * erfinv(2 * value - 1)

    def entropy(self) -> Any:
        return log(self.scale) + HALF_LOG_TAU + 0.5

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return self.scale**2


class Laplace(Distribution):
    """A density that falls as exp(-|x - loc| / scale)."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.loc, self.scale = loc, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.laplace(self.loc, self.scale, size)

    def _log_prob(self, value: Any) -> Any:
        return -abs(value - self.loc) / self.scale - log(2 * self.scale)

    def cdf(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        return 0.5 - sign(z) * expm1(-abs(z)) / 2

    def icdf(self, value: Any) -> Any:
        return self.loc - self.scale * sign(value - 0.5) * log1p(-2 * abs(value - 0.5))

    def entropy(self) -> Any:
        return 1 + log(2 * self.scale)

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return 2 * self.scale**2


class Cauchy(Distribution):
    """A density that falls as 1 / (1 + ((x - loc) / scale)**2). It has no mean."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}

    def __init__(self, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.loc, self.scale = loc, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return self._by_inversion(size)

    def _log_prob(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        return -log1p(z * z) - log(math.pi * self.scale)

    def cdf(self, value: Any) -> Any:
        return arctan((value - self.loc) / self.scale) / math.pi + 0.5

    def icdf(self, value: Any) -> Any:
        return self.loc + self.scale * tan(math.pi * (value - 0.5))

    def entropy(self) -> Any:
        return log(4 * math.pi * self.scale)

    @property
    def mean(self) -> Any:
        return self.loc * math.nan

    @property
    def variance(self) -> Any:
        return self.scale * math.nan


class Gumbel(Distribution):
    """The limit of maxima, with the distribution function exp(-exp(-(x - loc) / scale))."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}

    def __init__(self, loc: Any, scale: Any = 1, validate_args: bool | None = None) -> None:
        self.loc, self.scale = loc, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return np.random.gumbel(self.loc, self.scale, size)

    def _log_prob(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        return -z - exp(-z) - log(self.scale)

    def cdf(self, value: Any) -> Any:
        return exp(-exp((self.loc - value) / self.scale))

    def icdf(self, value: Any) -> Any:
        return self.loc - self.scale * log(-log(value))

    def entropy(self) -> Any:
        return log(self.scale) + 1 + EULER

    @property
    def mean(self) -> Any:
        return self.loc + self.scale * EULER

    @property
    def variance(self) -> Any:
        return (math.pi * self.scale) ** 2 / 6


class StudentT(Distribution):
    """Student's t with `df` degrees of freedom, moved and scaled."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {"df": Positive(), "loc": Real(), "scale": Positive()}

    def __init__(self, df: Any, loc: Any = 0.0, scale: Any = 1.0, validate_args: bool | None = None) -> None:
        self.df, self.loc, self.scale = df, loc, scale
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        df = self._spread("df", size)
        return self.loc + self.scale * np.random.normal(np.zeros_like(df)) * sqrt(
            df / np.random.chisquare(df)
        )

    def _log_prob(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        return -(self.df + 1) / 2 * log1p(z * z / self.df) - self._log_area

    def entropy(self) -> Any:
        half = (self.df + 1) / 2
        return half * (digamma(half) - digamma(self.df / 2)) + self._log_area

    @property
    def mean(self) -> Any:
        return only_where(self.df > 1, self.loc + 0 * self.df, math.nan)

    @property
    def variance(self) -> Any:
        finite = self.scale**2 * self.df / np.maximum(self.df - 2, 1e-30)
        return only_where(self.df > 1, only_where(self.df > 2, finite, math.inf), math.nan)

    @property
    def _log_area(self) -> Any:
        return log(self.scale) + log(self.df) / 2 + log_beta(self.df / 2, 0.5)


class Uniform(Distribution):
    """An even spread over [low, high)."""

    has_grad = True
    arg_constraints: ClassVar = {"low": Real(), "high": Real()}

    def __init__(self, low: Any = 0.0, high: Any = 1.0, validate_args: bool | None = None) -> None:
        self.low, self.high = low, high
        super().__init__(0, validate_args)

    @dependent_property
    def support(self) -> Any:
        return Interval(self.low, self.high)

    def sample(self, size: Any = None) -> Tensor:
        return self.icdf(np.random.uniform(self._zeros(size), 1))

    def _log_prob(self, value: Any) -> Any:
        return only_where((value >= self.low) & (value <= self.high), -self.entropy(), -math.inf)

    def cdf(self, value: Any) -> Any:
        return np.clip((value - self.low) / (self.high - self.low), 0, 1)

    def icdf(self, value: Any) -> Any:
        return self.low + (self.high - self.low) * value

    def entropy(self) -> Any:
        return log(self.high - self.low)

    @property
    def mean(self) -> Any:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Any:
        return (self.high - self.low) ** 2 / 12
