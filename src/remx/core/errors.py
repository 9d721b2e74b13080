"""The exceptions that users catch."""


class MXNetError(RuntimeError):
    """Bad input to an operator, a graph or a file. The message names which, and the cause."""

    __module__ = "mxnet.base"


class InvalidValueError(MXNetError, ValueError):
    """A failure that MXNet programs catch as either `MXNetError` or `ValueError`."""


class InvalidIndexError(MXNetError, IndexError):
    """A failure that MXNet programs catch as either `MXNetError` or `IndexError`."""


class InvalidTypeError(MXNetError, TypeError):
    """A failure that MXNet programs catch as either `MXNetError` or `TypeError`."""


def require(condition: object, message: str) -> None:
    """Raise `MXNetError(message)` unless `condition` holds. The dispatcher adds the operator's name."""
    if not condition:
        raise MXNetError(message)


def blame(subject: str, error: Exception) -> MXNetError:
    """Restate `error` as an `MXNetError` about `subject`, keeping the built-in class it can be caught as."""
    for builtin, kind in (
        (IndexError, InvalidIndexError),
        (ValueError, InvalidValueError),
        (TypeError, InvalidTypeError),
    ):
        if isinstance(error, builtin):
            return kind(f"{subject}: {error}")
    return MXNetError(f"{subject}: {error}")
