"""The shared part of objects that are "current" for a thread inside a `with` block."""

import threading
from typing import Any, ClassVar, Self

from mxnet.base import classproperty


class Current(threading.local):
    """Holds each thread's `value`, starting from a new default."""

    def __init__(self, make_default: Any) -> None:
        self.value = make_default()


class Scope:
    _current: ClassVar[Current]
    _old_scope: Any = None

    @classproperty
    def current(cls) -> Any:
        """The innermost scope of this thread."""
        return cls._current.value

    def __enter__(self) -> Self:
        self._old_scope = self._current.value
        self._current.value = self
        return self

    def __exit__(self, ptype: object, value: object, trace: object) -> None:
        self._current.value = self._old_scope
