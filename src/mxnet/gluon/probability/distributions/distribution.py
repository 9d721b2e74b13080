"""What all distributions share."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from mxnet import numpy as np
from mxnet.gluon.probability._maths import exp, sqrt, sum_last
from mxnet.numpy._dispatch import Operand, Tensor

from .constraint import Constraint, is_dependent
from .utils import sample_n_shape_converter


class Distribution:
    """A batch of distributions of one kind. A sample has the batch's axes, and then `event_dim` of its own.

    With `validate_args`, parameters and the values given to `log_prob` are checked against their constraints.
    """

    has_grad = False  # gradients flow from a sample to the parameters
    has_enumerate_support = False
    support: Any = None
    arg_constraints: ClassVar[Mapping[str, Constraint]] = {}
    _validate_args = False
    _own_axes: ClassVar[Mapping[str, int]] = {}  # by parameter: how many last axes are not the batch's

    def __init__(self, event_dim: int | None = None, validate_args: bool | None = None) -> None:
        self.event_dim = event_dim
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, value in self._parameters().items():
                if not is_dependent(constraint := self.arg_constraints[name]):
                    setattr(self, name, constraint.check(value))

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their arguments unless told otherwise."""
        if value not in (True, False):
            raise ValueError(f"validate_args must be True or False, but is {value!r}")
        Distribution._validate_args = value

    def sample(self, size: Any = None) -> Tensor:
        """Draws for a batch of shape `size`, to which the parameters broadcast; by default one each."""
        raise self._lacks("sample")

    def sample_n(self, size: Any = None) -> Tensor:
        """Draws with the axes of `size` before those of the batch."""
        return self.sample(sample_n_shape_converter(size))

    def log_prob(self, value: Any) -> Any:
        """The logarithm of the density or mass at `value`."""
        return self._log_prob(self._validate_samples(value) if self._validate_args else value)

    def pdf(self, value: Any) -> Any:
        """The density or mass at `value`."""
        return exp(self.log_prob(value))

    def cdf(self, value: Any) -> Any:
        """The probability of at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Any) -> Any:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def entropy(self) -> Any:
        """The mean of -log_prob."""
        raise self._lacks("entropy")

    def perplexity(self) -> Any:
        """e ** entropy."""
        return exp(self.entropy())

    def enumerate_support(self) -> Tensor:
        """Every possible value, along a new first axis."""
        raise self._lacks("enumerate_support")

    @property
    def mean(self) -> Any:
        raise self._lacks("mean")

    @property
    def variance(self) -> Any:
        raise self._lacks("variance")

    @property
    def stddev(self) -> Any:
        return sqrt(self.variance)

    def broadcast_to(self, batch_shape: Any) -> Self:
        """This distribution with its parameters broadcast to a batch of this shape."""
        if not self.arg_constraints:
            raise self._lacks("broadcast_to")
        result, zeros = copy.copy(self), np.zeros(batch_shape)
        for name, value in self._parameters().items():
            setattr(result, name, self._aligned(zeros, name) + value)
        return result

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(value, 'shape', value)}" for name, value in self._parameters().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def _log_prob(self, value: Any) -> Any:
        raise self._lacks("log_prob")

    def _validate_samples(self, value: Any) -> Any:
        return value if self.support is None else self.support.check(value)

    def _lacks(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}")

    def _parameters(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.arg_constraints}

    def _aligned(self, batch: Tensor, name: str) -> Tensor:
        for _ in range(self._own_axes.get(name, 0)):
            batch = np.expand_dims(batch, -1)
        return batch

    def _zeros(self, size: Any = None) -> Tensor:
        """Zeros in the shape of the batch that `size` asks for. No shape is read, so a graph suits any."""
        arrays = {name: value for name, value in self._parameters().items() if isinstance(value, Operand)}
        batch = sum(
            sum_last(np.zeros_like(value), self._own_axes.get(name, 0)) for name, value in arrays.items()
        )
        return batch if arrays and size is None else np.random.normal(batch, 0, size)

    def _spread(self, name: str, size: Any) -> Tensor:
        """A parameter with one value for each draw."""
        return self._aligned(self._zeros(size), name) + getattr(self, name)

    def _by_inversion(self, size: Any) -> Tensor:
        share = np.random.uniform(self._zeros(size) + 1e-7, 1)  # `icdf` may be infinite at 0
        return self.icdf(share)


class ExponentialFamily(Distribution):
    """The distributions whose log-density is linear in their natural parameters."""
