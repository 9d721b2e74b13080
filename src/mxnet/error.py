"""MXNet's exception classes."""

from mxnet.base import MXNetError, register_error

__all__ = ["InternalError", "MXNetError", "register", "register_error"]

register = register_error


@register
class InternalError(MXNetError):
    """A fault of the framework rather than of its input."""

    def __init__(self, msg: str) -> None:
        super().__init__(msg)


for _error in (MXNetError, AttributeError, IndexError, NotImplementedError, TypeError, ValueError):
    register(_error)
