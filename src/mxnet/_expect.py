"""Argument checks that MXNet programs catch as `AssertionError`."""

from remx.core.errors import MXNetError


class ExpectationError(MXNetError, AssertionError):
    """A failure that MXNet programs catch as either `MXNetError` or `AssertionError`."""


def expect(condition: object, message: str) -> None:
    """Raise unless `condition` holds. Unlike `assert`, it still checks under `python -O`."""
    if not condition:
        raise ExpectationError(message)
