"""Distributions of counts. A trial succeeds with probability `prob`, or sigmoid(`logit`)."""

from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import exp, finite_log, gammaln, log, log1p, sigmoid, softplus
from mxnet.numpy._dispatch import Tensor, call

from .constraint import (
    Boolean,
    IntegerInterval,
    NonNegative,
    NonNegativeInteger,
    Positive,
    Real,
    UnitInterval,
    dependent_property,
)
from .distribution import Distribution, ExponentialFamily
from .utils import derived, logit2prob, prob2logit


def given_odds(subject: Distribution, prob: Any, logit: Any) -> dict[str, Any]:
    """Whichever of the two was given, by name."""
    if (prob is None) == (logit is None):
        raise ValueError(f"{type(subject).__name__}: give either prob or logit")
    return {"prob": prob} if logit is None else {"logit": logit}


class _Trials(Distribution):
    arg_constraints: ClassVar = {"prob": UnitInterval(), "logit": Real(), "n": NonNegative()}

    def __init__(self, prob: Any = None, logit: Any = None, validate_args: bool | None = None) -> None:
        vars(self).update(given_odds(self, prob, logit))
        super().__init__(0, validate_args)

    prob = derived(lambda self: logit2prob(self.logit))
    logit = derived(lambda self: prob2logit(self.prob))

    def _log_of(self, successes: Any, failures: Any) -> Any:
        """The log-probability of one sequence of trials."""
        if "logit" in vars(self):
            return -successes * softplus(-self.logit) - failures * softplus(self.logit)
        return successes * finite_log(self.prob) + failures * finite_log(1 - self.prob)


class Bernoulli(_Trials, ExponentialFamily):
    """1 for a success and 0 for a failure."""

    support = Boolean()

    def sample(self, size: Any = None) -> Tensor:
        return call("_npi_bernoulli", self._spread("prob", size), prob="None", logit="None", is_logit=False)

    def _log_prob(self, value: Any) -> Any:
        return self._log_of(value, 1 - value)

    def entropy(self) -> Any:
        return -self._log_of(self.prob, 1 - self.prob)

    @property
    def mean(self) -> Any:
        return self.prob

    @property
    def variance(self) -> Any:
        return self.prob * (1 - self.prob)


class Binomial(_Trials):
    """The number of successes in `n` trials."""

    def __init__(
        self, n: Any = 1, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self.n = n
        super().__init__(prob, logit, validate_args)

    @dependent_property
    def support(self) -> Any:
        return IntegerInterval(0, self.n)

    def sample(self, size: Any = None) -> Tensor:
        zeros = self._zeros(size)
        return call("_sample_binomial", zeros + self.n, zeros + self.prob)

    def _log_prob(self, value: Any) -> Any:
        orders = gammaln(self.n + 1) - gammaln(value + 1) - gammaln(self.n - value + 1)
        return orders + self._log_of(value, self.n - value)

    @property
    def mean(self) -> Any:
        return self.n * self.prob

    @property
    def variance(self) -> Any:
        return self.n * self.prob * (1 - self.prob)


class Geometric(_Trials):
    """The number of failures before the first success."""

    support = NonNegativeInteger()

    def sample(self, size: Any = None) -> Tensor:
        return np.floor(np.random.exponential(-1 / log1p(-self._spread("prob", size))))

    def _log_prob(self, value: Any) -> Any:
        return self._log_of(1, value)

    def entropy(self) -> Any:
        return -self._log_of(1, self.mean)

    @property
    def mean(self) -> Any:
        return 1 / self.prob - 1

    @property
    def variance(self) -> Any:
        return self.mean / self.prob


class NegativeBinomial(_Trials):
    """The number of successes before the `n`-th failure."""

    support = NonNegativeInteger()

    def __init__(
        self, n: Any, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self.n = n
        super().__init__(prob, logit, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return call("_npx_tensor_poisson", np.random.gamma(self._spread("n", size), exp(self.logit)))

    def _log_prob(self, value: Any) -> Any:
        return gammaln(self.n + value) - gammaln(value + 1) - gammaln(self.n) + self._log_of(value, self.n)

    @property
    def mean(self) -> Any:
        return self.n * exp(self.logit)

    @property
    def variance(self) -> Any:
        return self.mean / (1 - self.prob)


class RelaxedBernoulli(_Trials):
    """Numbers between 0 and 1 that carry gradients, and tend to `Bernoulli` as the temperature `T` falls."""

    has_grad = True
    support = UnitInterval()
    arg_constraints: ClassVar = {**_Trials.arg_constraints, "T": Positive()}

    def __init__(
        self, T: Any, prob: Any = None, logit: Any = None, validate_args: bool | None = None
    ) -> None:
        self.T = T
        super().__init__(prob, logit, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return sigmoid(np.random.logistic(self._spread("logit", size), 1) / self.T)

    def _log_prob(self, value: Any) -> Any:
        z = self.logit - self.T * prob2logit(value)
        return log(self.T) + z - 2 * softplus(z) - finite_log(value) - finite_log(1 - value)


class Poisson(ExponentialFamily):
    """The number of events that come independently, `rate` of them on average."""

    support = NonNegativeInteger()
    arg_constraints: ClassVar = {"rate": NonNegative()}

    def __init__(self, rate: Any = 1.0, validate_args: bool | None = None) -> None:
        self.rate = rate
        super().__init__(0, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        return call("_npx_tensor_poisson", self._spread("rate", size))

    def _log_prob(self, value: Any) -> Any:
        return value * finite_log(self.rate) - self.rate - gammaln(value + 1)

    @property
    def mean(self) -> Any:
        return self.rate

    @property
    def variance(self) -> Any:
        return self.rate
