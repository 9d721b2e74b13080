"""Distributions of vectors of real numbers."""

from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import HALF_LOG_TAU, diagonal, digamma, finite_log, gammaln, log, sum_last
from mxnet.numpy._dispatch import Tensor

from .constraint import LowerCholesky, Positive, PositiveDefinite, Real, Simplex
from .distribution import Distribution, ExponentialFamily
from .utils import derived


class Dirichlet(ExponentialFamily):
    """Vectors that sum to 1, with a density in proportion to the product of x**(alpha - 1)."""

    has_grad = True
    support = Simplex()
    arg_constraints: ClassVar = {"alpha": Positive()}
    _own_axes: ClassVar = {"alpha": 1}

    def __init__(self, alpha: Any, validate_args: bool | None = None) -> None:
        self.alpha = alpha
        super().__init__(1, validate_args)

    def sample(self, size: Any = None) -> Tensor:
        # In float64, where the draws for a small alpha do not all round to 0.
        draws = np.random.gamma(self._spread("alpha", size), 1, dtype="float64")
        return (draws / draws.sum(axis=-1, keepdims=True)).astype("float32")

    def _log_prob(self, value: Any) -> Any:
        return sum_last((self.alpha - 1) * finite_log(value)) - self._log_area

    def entropy(self) -> Any:
        return self._log_area - sum_last((self.alpha - 1) * self._mean_logs)

    @property
    def mean(self) -> Any:
        return self.alpha / self._total

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.mean) / (self._total + 1)

    @property
    def _total(self) -> Any:
        return self.alpha.sum(axis=-1, keepdims=True)

    @property
    def _mean_logs(self) -> Any:
        return digamma(self.alpha) - digamma(self._total)

    @property
    def _log_area(self) -> Any:
        return sum_last(gammaln(self.alpha)) - gammaln(sum_last(self.alpha))


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return np.einsum("...ij,...j->...i", matrices, vectors)


class MultivariateNormal(Distribution):
    """Gaussian vectors about `loc`. Give the covariance, its inverse, or its lower Cholesky factor."""

    has_grad = True
    support = Real()
    arg_constraints: ClassVar = {
        "loc": Real(),
        "cov": PositiveDefinite(),
        "precision": PositiveDefinite(),
        "scale_tril": LowerCholesky(),
    }
    _own_axes: ClassVar = {"loc": 1, "cov": 2, "precision": 2, "scale_tril": 2}

    def __init__(
        self,
        loc: Any,
        cov: Any = None,
        precision: Any = None,
        scale_tril: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {"cov": cov, "precision": precision, "scale_tril": scale_tril}
        given = {name: value for name, value in forms.items() if value is not None}
        if len(given) != 1:
            raise ValueError("MultivariateNormal: give just one of cov, precision and scale_tril")
        self.loc = loc
        vars(self).update(given)
        super().__init__(1, validate_args)

    @derived
    def cov(self) -> Tensor:
        if "precision" in vars(self):
            return np.linalg.inv(self.precision)
        return self.scale_tril @ np.linalg.matrix_transpose(self.scale_tril)

    precision = derived(lambda self: np.linalg.inv(self.cov))
    scale_tril = derived(lambda self: np.linalg.cholesky(self.cov))

    def sample(self, size: Any = None) -> Tensor:
        noise = np.random.normal(np.zeros_like(self._spread("loc", size)))
        return self.loc + _times(self.scale_tril, noise)

    def _log_prob(self, value: Any) -> Any:
        factor = self.scale_tril
        z = _times(np.linalg.inv(factor), value - self.loc)
        return -sum_last(z * z / 2 + log(diagonal(factor)) + HALF_LOG_TAU)

    def entropy(self) -> Any:
        return sum_last(log(diagonal(self.scale_tril)) + HALF_LOG_TAU + 0.5) + self._zeros()

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def variance(self) -> Any:
        return diagonal(self.cov) + np.zeros_like(self.loc)
