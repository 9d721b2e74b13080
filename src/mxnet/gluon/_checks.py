"""Argument checks that raise what Gluon programs expect to catch."""

from collections.abc import Container
from numbers import Integral
from typing import Any

from .._expect import ExpectationError, expect


def expect_one_of(subject: str, value: object, choices: Container[object]) -> None:
    """Raise `AssertionError` unless `value` is among `choices`."""
    if value not in choices:
        raise ExpectationError(f"{subject} must be one of {choices}, got {value!r}")


def per_axis(subject: str, value: Any, count: int) -> Any:
    """Repeat a lone integer for `count` axes; a sequence must already have that length."""
    if isinstance(value, Integral):
        return (int(value),) * count
    expect(
        hasattr(value, "__len__") and len(value) == count,
        f"{subject} must be an integer or a sequence of {count}, got {value!r}",
    )
    return value
