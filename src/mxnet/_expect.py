"""Checks of arguments, which raise what MXNet programs catch."""

from remx.core.errors import InvalidValueError, MXNetError


class ExpectationError(MXNetError, AssertionError):
    """A failure that MXNet programs catch as either `MXNetError` or `AssertionError`."""


def expect(condition: object, message: str) -> None:
    """Raise unless `condition` holds. Unlike `assert`, it still checks under `python -O`."""
    if not condition:
        raise ExpectationError(message)


def require_choice(subject: str, argument: str, value: object, *choices: object) -> None:
    """Raise a `ValueError` unless `value` is among `choices`."""
    if value not in choices:
        raise InvalidValueError(f"{subject}: {argument} must be one of {choices}, got {value!r}")
