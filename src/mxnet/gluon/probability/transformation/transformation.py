"""Functions that know their inverse and how they stretch space."""

import math
from collections.abc import Sequence
from typing import Any

from mxnet.gluon.block import HybridBlock
from mxnet.gluon.probability._maths import exp, log, log1p, sigmoid, sign, softmax, softplus, sum_last


class Transformation:
    """y = f(x). A subclass defines `_forward_compute`, `_inverse_compute` and `log_det_jacobian`."""

    bijective = False
    event_dim = 0  # how many last axes it mixes

    def __call__(self, x: Any) -> Any:
        return self._forward_compute(x)

    @property
    def sign(self) -> Any:
        """1 where it rises and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} is not monotonic")

    @property
    def inv(self) -> "Transformation":
        """The inverse transformation."""
        return _Inverse(self)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        """log |dy / dx|."""
        raise NotImplementedError(f"{type(self).__name__} does not define log_det_jacobian")

    def _forward_compute(self, x: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _forward_compute")

    def _inverse_compute(self, y: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _inverse_compute")


class _Inverse(Transformation):
    def __init__(self, original: Transformation) -> None:
        self._original = original
        self.bijective, self.event_dim = original.bijective, original.event_dim

    @property
    def sign(self) -> Any:
        return self._original.sign

    @property
    def inv(self) -> Transformation:
        return self._original

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return -self._original.log_det_jacobian(y, x)

    def _forward_compute(self, x: Any) -> Any:
        return self._original._inverse_compute(x)


class TransformBlock(Transformation, HybridBlock):
    """A transformation with parameters to learn, such as a step of a normalizing flow."""


class ComposeTransform(Transformation):
    """`parts`, applied in their order."""

    def __init__(self, parts: Sequence[Transformation]) -> None:
        self._parts = list(parts)
        self.bijective = all(part.bijective for part in parts)
        self.event_dim = max((part.event_dim for part in parts), default=0)

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self._parts)

    @property
    def inv(self) -> Transformation:
        return ComposeTransform([part.inv for part in reversed(self._parts)])

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        total = 0
        for position, part in enumerate(self._parts, 1):
            following = y if position == len(self._parts) else part(x)
            total = total + sum_last(part.log_det_jacobian(x, following), self.event_dim - part.event_dim)
            x = following
        return total

    def _forward_compute(self, x: Any) -> Any:
        for part in self._parts:
            x = part(x)
        return x

    def _inverse_compute(self, y: Any) -> Any:
        return self.inv(y)


class ExpTransform(Transformation):
    """y = e**x."""

    bijective = True
    sign = 1

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return x

    def _forward_compute(self, x: Any) -> Any:
        return exp(x)

    def _inverse_compute(self, y: Any) -> Any:
        return log(y)


class AffineTransform(Transformation):
    """y = loc + scale * x."""

    bijective = True

    def __init__(self, loc: Any, scale: Any, event_dim: int = 0) -> None:
        self._loc, self._scale, self.event_dim = loc, scale, event_dim

    @property
    def sign(self) -> Any:
        return sign(self._scale)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return sum_last(x * 0 + log(abs(self._scale)), self.event_dim)

    def _forward_compute(self, x: Any) -> Any:
        return self._loc + self._scale * x

    def _inverse_compute(self, y: Any) -> Any:
        return (y - self._loc) / self._scale


class PowerTransform(Transformation):
    """y = x**exponent, for a positive x."""

    bijective = True

    def __init__(self, exponent: Any) -> None:
        self._exponent = exponent

    @property
    def sign(self) -> Any:
        return sign(self._exponent)

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return log(abs(self._exponent * y / x))

    def _forward_compute(self, x: Any) -> Any:
        return x**self._exponent

    def _inverse_compute(self, y: Any) -> Any:
        return y ** (1 / self._exponent)


class SigmoidTransform(Transformation):
    """y = 1 / (1 + e**-x)."""

    bijective = True
    sign = 1

    def log_det_jacobian(self, x: Any, y: Any) -> Any:
        return -softplus(x) - softplus(-x)

    def _forward_compute(self, x: Any) -> Any:
        return sigmoid(x)

    def _inverse_compute(self, y: Any) -> Any:
        return log(y) - log1p(-y)


class SoftmaxTransform(Transformation):
    """Softmax over the last axis. Its inverse gives one of the many x that lead to y."""

    event_dim = 1

    def _forward_compute(self, x: Any) -> Any:
        return softmax(x)

    def _inverse_compute(self, y: Any) -> Any:
        return log(y)


class AbsTransform(Transformation):
    """y = |x|. Its inverse gives the positive x."""

    def _forward_compute(self, x: Any) -> Any:
        return abs(x)

    def _inverse_compute(self, y: Any) -> Any:
        return y
