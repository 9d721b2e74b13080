"""Distributions made from another one."""

from collections.abc import Sequence
from typing import Any

from mxnet.gluon.probability._maths import sum_last
from mxnet.gluon.probability.transformation.transformation import ComposeTransform, Transformation
from mxnet.numpy._dispatch import Tensor

from .constraint import dependent_property
from .distribution import Distribution


class Independent(Distribution):
    """`base_distribution`, with the last axes of its batch taken as part of one sample."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        self.has_grad = base_distribution.has_grad
        super().__init__((base_distribution.event_dim or 0) + reinterpreted_batch_ndims, validate_args)

    def sample_n(self, size: Any = None) -> Tensor:
        return self.base_dist.sample_n(size)

    @dependent_property
    def support(self) -> Any:
        return self.base_dist.support

    def sample(self, size: Any = None) -> Tensor:
        return self.base_dist.sample(size)

    def _log_prob(self, value: Any) -> Any:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Any:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Any:
        return self.base_dist.mean

    @property
    def variance(self) -> Any:
        return self.base_dist.variance


class TransformedDistribution(Distribution):
    """What comes of applying `transforms`, in their order, to draws from `base_dist`."""

    def __init__(
        self,
        base_dist: Distribution,
        transforms: Transformation | Sequence[Transformation],
        validate_args: bool | None = None,
    ) -> None:
        self._base_dist = base_dist
        self._transforms = [transforms] if isinstance(transforms, Transformation) else list(transforms)
        self._transform = ComposeTransform(self._transforms)
        self.has_grad = base_dist.has_grad
        super().__init__(max(base_dist.event_dim or 0, self._transform.event_dim), validate_args)

    def sample_n(self, size: Any = None) -> Tensor:
        return self._transform(self._base_dist.sample_n(size))

    def sample(self, size: Any = None) -> Tensor:
        return self._transform(self._base_dist.sample(size))

    def _log_prob(self, value: Any) -> Any:
        total, axes = 0, self.event_dim or 0
        for transform in reversed(self._transforms):
            before = transform.inv(value)
            total = total - sum_last(transform.log_det_jacobian(before, value), axes - transform.event_dim)
            value = before
        return total + sum_last(self._base_dist.log_prob(value), axes - (self._base_dist.event_dim or 0))

    def cdf(self, value: Any) -> Any:
        return self._transform.sign * (self._base_dist.cdf(self._transform.inv(value)) - 0.5) + 0.5

    def icdf(self, value: Any) -> Any:
        return self._transform(self._base_dist.icdf(self._transform.sign * (value - 0.5) + 0.5))
