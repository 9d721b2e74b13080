"""Helpers for writing distributions. Those that give a function give one for numbers and arrays alike."""

import numbers
from collections.abc import Callable
from functools import cached_property as cached_property
from typing import Any

from mxnet.base import numeric_types
from mxnet.gluon.probability import _maths
from mxnet.numpy._dispatch import call


def prob2logit(prob: Any, binary: bool = True) -> Any:
    """The log-odds of a probability, or without `binary` its logarithm. It is finite at 0 and 1."""
    return _maths.finite_log(prob) - _maths.finite_log(1 - prob) if binary else _maths.finite_log(prob)


def logit2prob(logit: Any, binary: bool = True) -> Any:
    """The sigmoid, or without `binary` the softmax over the last axis."""
    return _maths.sigmoid(logit) if binary else _maths.softmax(logit)


def sample_n_shape_converter(size: Any) -> tuple[int, ...] | None:
    """The `size` that makes a sampler put these axes before those of its parameters."""
    return None if size is None else (-2, int(size)) if isinstance(size, numbers.Integral) else (-2, *size)


def _check(holds: Any, message: str) -> Any:
    if not isinstance(holds, numeric_types):
        return call("_npx_constraint_check", holds, msg=message)
    if not holds:
        raise ValueError(message)
    return True


def constraint_check() -> Callable[[Any, str], Any]:
    """`npx.constraint_check`."""
    return _check


def digamma() -> Callable[[Any], Any]:
    """The derivative of `gammaln`."""
    return _maths.digamma


def gammaln() -> Callable[[Any], Any]:
    """The logarithm of the gamma function."""
    return _maths.gammaln


def erf() -> Callable[[Any], Any]:
    """The error function."""
    return _maths.erf


def erfinv() -> Callable[[Any], Any]:
    """The inverse of `erf`."""
    return _maths.erfinv


class derived:
    """An attribute that is worked out on each use, unless the instance was given it.

    It is not cached, since a value from outside `autograd.record()` would carry no gradient.
    """

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self._compute(instance)
