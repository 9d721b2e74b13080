"""Distributions over `num_events` categories, whose `prob` or `logit` lie along the last axis."""

import math
from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import (
    exp,
    finite_log,
    gammaln,
    log,
    log_softmax,
    only_where,
    softmax,
    sum_last,
)
from mxnet.numpy._dispatch import Tensor, call

from ._counts import given_odds
from .constraint import (
    IntegerInterval,
    NonNegativeInteger,
    Real,
    Simplex,
    dependent_property,
)
from .distribution import Distribution
from .utils import derived, logit2prob, prob2logit


class _Categories(Distribution):
    arg_constraints: ClassVar = {"prob": Simplex(), "logit": Real()}
    _own_axes: ClassVar = {"prob": 1, "logit": 1}
    _event_dim = 1

    def __init__(
        self, num_events: int, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        if num_events < 1 or num_events % 1:
            raise ValueError(
                f"{type(self).__name__}: num_events must be a positive integer, not {num_events}"
            )
        self.num_events = int(num_events)
        vars(self).update(given_odds(self, prob, logit))
        super().__init__(self._event_dim, validate_args)

    prob = derived(lambda self: logit2prob(self.logit, binary=False))
    logit = derived(lambda self: prob2logit(self.prob, binary=False))

    @property
    def _logs(self) -> Tensor:
        """The log-probabilities, finite even for a logit of -inf."""
        return np.maximum(log_softmax(self.logit), -1e30)

    def _positions(self, size: Any) -> Tensor:
        return call("_npx__random_categorical", self._spread("prob", size), dtype="int64")

    def _every_position(self) -> Tensor:
        return np.tensordot(np.arange(self.num_events), np.ones_like(self._zeros()), 0)

    def _one_hot(self, positions: Tensor) -> Tensor:
        return call("_npx_one_hot", positions, depth=self.num_events)


class Categorical(_Categories):
    """The position of one category."""

    has_enumerate_support = True
    _event_dim = 0

    def enumerate_support(self) -> Tensor:
        return self._every_position()

    @dependent_property
    def support(self) -> Any:
        return IntegerInterval(0, self.num_events - 1)

    def sample(self, size: Any = None) -> Tensor:
        return self._positions(size)

    def _log_prob(self, value: Any) -> Any:
        chosen = self._one_hot(self._zeros() + value)
        return only_where(sum_last(chosen) > 0, sum_last(chosen * self._logs), -math.inf)

    def entropy(self) -> Any:
        return -sum_last(exp(self._logs) * self._logs)


class OneHotCategorical(_Categories):
    """A vector with a 1 for one category."""

    has_enumerate_support = True
    support = Simplex()

    def enumerate_support(self) -> Tensor:
        return self._one_hot(self._every_position())

    def sample(self, size: Any = None) -> Tensor:
        return self._one_hot(self._positions(size))

    def _log_prob(self, value: Any) -> Any:
        return sum_last(value * self._logs)

    def entropy(self) -> Any:
        return -self._log_prob(exp(self._logs))

    @property
    def mean(self) -> Any:
        return self.prob

    @property
    def variance(self) -> Any:
        return self.prob * (1 - self.prob)


class Multinomial(_Categories):
    """How often each category comes up in `total_count` trials."""

    support = NonNegativeInteger()

    def __init__(
        self,
        num_events: int,
        prob: Any = None,
        logit: Any = None,
        total_count: int = 1,
        validate_args: bool | None = None,
    ) -> None:
        self.total_count = total_count
        super().__init__(num_events, prob, logit, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return call(
            "_npx__random_multinomial", self._zeros(size) + self.total_count, self._spread("prob", size)
        )

    def _log_prob(self, value: Any) -> Any:
        return gammaln(sum_last(value) + 1) + sum_last(value * self._logs - gammaln(value + 1))

    @property
    def mean(self) -> Any:
        return self.total_count * self.prob

    @property
    def variance(self) -> Any:
        return self.total_count * self.prob * (1 - self.prob)


class RelaxedOneHotCategorical(_Categories):
    """Vectors that carry gradients, and tend to `OneHotCategorical` as the temperature `T` falls."""

    has_grad = True
    support = Simplex()

    def __init__(
        self, T: Any, num_events: int, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self.T = T
        super().__init__(num_events, prob, logit, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return softmax(np.random.gumbel(self._spread("logit", size), 1) / self.T)

    def _log_prob(self, value: Any) -> Any:
        logs, count = finite_log(value), self.num_events
        terms = log_softmax(self._logs - self.T * logs) - logs + log(self.T) * (count - 1) / count
        return math.lgamma(count) + sum_last(terms)
