"""The sets that parameters and samples must lie in."""

import operator
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, ClassVar

from mxnet import numpy as np
from mxnet.gluon.probability._maths import diagonal, sum_last

from .utils import constraint_check

_ROUNDING = 1e-5


class Constraint:
    """A set of values."""

    def check(self, value: Any) -> Any:
        """`value`, once it is known to lie in the set; otherwise it raises `ValueError`."""
        message = f"Constraint violated: a value lies outside {self!r}"
        return value * constraint_check()(self._holds(value), message)  # so that a graph keeps the check

    def _holds(self, value: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define check")

    def __repr__(self) -> str:
        bounds = (str(item) if isinstance(item, int | float) else "array" for item in vars(self).values())
        return f"{type(self).__name__}({', '.join(bounds)})"


class _Dependent(Constraint):
    def check(self, value: Any) -> Any:
        raise ValueError("this constraint depends on a distribution's parameters; take it from an instance")


class dependent_property(property, _Dependent):
    """A property that gives a constraint which depends on the distribution's parameters."""


def is_dependent(constraint: Any) -> bool:
    """Whether `constraint` stands for one that only an instance can give."""
    return isinstance(constraint, _Dependent)


class Real(Constraint):
    """Anything but NaN."""

    def _holds(self, value: Any) -> Any:
        return value == value


class Boolean(Constraint):
    """0 and 1."""

    def _holds(self, value: Any) -> Any:
        return (value == 0) | (value == 1)


class _Range(Constraint):
    _above: ClassVar[Callable[[Any, Any], Any]] = operator.ge
    _below: ClassVar[Callable[[Any, Any], Any]] = operator.le
    _whole = False
    _lower_bound: Any = float("-inf")
    _upper_bound: Any = float("inf")

    def _holds(self, value: Any) -> Any:
        kind = type(self)
        inside = kind._above(value, self._lower_bound) & kind._below(value, self._upper_bound)
        return inside & (value % 1 == 0) if self._whole else inside


class _Between(_Range):
    def __init__(self, lower_bound: Any, upper_bound: Any) -> None:
        self._lower_bound, self._upper_bound = lower_bound, upper_bound


class _From(_Range):
    def __init__(self, lower_bound: Any) -> None:
        self._lower_bound = lower_bound


class _UpTo(_Range):
    def __init__(self, upper_bound: Any) -> None:
        self._upper_bound = upper_bound


class Interval(_Between):
    """The numbers in [lower_bound, upper_bound]."""


class OpenInterval(_Between):
    """The numbers in (lower_bound, upper_bound)."""

    _above, _below = operator.gt, operator.lt


class HalfOpenInterval(_Between):
    """The numbers in [lower_bound, upper_bound)."""

    _below = operator.lt


class GreaterThan(_From):
    """The numbers in (lower_bound, inf]."""

    _above = operator.gt


class GreaterThanEq(_From):
    """The numbers in [lower_bound, inf]."""


class LessThan(_UpTo):
    """The numbers in [-inf, upper_bound)."""

    _below = operator.lt


class LessThanEq(_UpTo):
    """The numbers in [-inf, upper_bound]."""


class IntegerInterval(_Between):
    """The whole numbers in [lower_bound, upper_bound]."""

    _whole = True


class IntegerOpenInterval(_Between):
    """The whole numbers in (lower_bound, upper_bound)."""

    _above, _below = operator.gt, operator.lt
    _whole = True


class IntegerHalfOpenInterval(_Between):
    """The whole numbers in [lower_bound, upper_bound)."""

    _below = operator.lt
    _whole = True


class IntegerGreaterThan(_From):
    """The whole numbers in (lower_bound, inf]."""

    _above = operator.gt
    _whole = True


class IntegerGreaterThanEq(_From):
    """The whole numbers in [lower_bound, inf]."""

    _whole = True


class IntegerLessThan(_UpTo):
    """The whole numbers in [-inf, upper_bound)."""

    _below = operator.lt
    _whole = True


class IntegerLessThanEq(_UpTo):
    """The whole numbers in [-inf, upper_bound]."""

    _whole = True


class UnitInterval(Interval):
    """[0, 1]."""

    def __init__(self) -> None:
        super().__init__(0, 1)


class Positive(GreaterThan):
    """The numbers above 0."""

    def __init__(self) -> None:
        super().__init__(0)


class NonNegative(GreaterThanEq):
    """0 and the numbers above it."""

    def __init__(self) -> None:
        super().__init__(0)


class PositiveInteger(IntegerGreaterThan):
    """1, 2, 3 and so on."""

    def __init__(self) -> None:
        super().__init__(0)


class NonNegativeInteger(IntegerGreaterThanEq):
    """0, 1, 2 and so on."""

    def __init__(self) -> None:
        super().__init__(0)


class Simplex(Constraint):
    """Vectors without negative elements that sum to 1."""

    def _holds(self, value: Any) -> Any:
        return (value.min(axis=-1) >= 0) & (abs(sum_last(value) - 1) < _ROUNDING)


class LowerTriangular(Constraint):
    """Matrices with zeros above the diagonal."""

    def _holds(self, value: Any) -> Any:
        return np.tril(value) == value


class LowerCholesky(LowerTriangular):
    """Lower triangular matrices with a positive diagonal."""

    def _holds(self, value: Any) -> Any:
        return super()._holds(value).all() & (diagonal(value) > 0)


class PositiveDefinite(Constraint):
    """Symmetric matrices with positive eigenvalues."""

    def _holds(self, value: Any) -> Any:
        symmetric = abs(value - np.swapaxes(value, -1, -2)) <= _ROUNDING * abs(value).max()
        return symmetric.all() & (np.linalg.eigvalsh(value) > 0)


class Cat(Constraint):
    """One constraint for each run of `lengths` (by default 1) along `axis`."""

    def __init__(
        self, constraint_seq: Sequence[Constraint], axis: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        self._parts, self._axis = list(constraint_seq), axis
        self._lengths = [1] * len(self._parts) if lengths is None else list(lengths)
        if len(self._lengths) != len(self._parts):
            raise ValueError(
                f"Cat: there are {len(self._parts)} constraints but {len(self._lengths)} lengths"
            )

    def check(self, value: Any) -> Any:
        runs = np.split(value, list(accumulate(self._lengths))[:-1], self._axis)
        return np.concatenate([part.check(run) for part, run in zip(self._parts, runs)], self._axis)


class Stack(Constraint):
    """One constraint for each item along `axis`."""

    def __init__(self, constraint_seq: Sequence[Constraint], axis: int = 0) -> None:
        self._parts, self._axis = list(constraint_seq), axis

    def check(self, value: Any) -> Any:
        items = (item.squeeze(self._axis) for item in np.split(value, len(self._parts), self._axis))
        return np.stack([part.check(item) for part, item in zip(self._parts, items)], self._axis)
