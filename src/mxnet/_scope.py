"""The shared part of objects that are "current" for a thread inside a `with` block."""

import threading
from typing import Any, ClassVar, Self


class Current(threading.local):
    """Holds each thread's `value`, starting from a new default."""

    def __init__(self, make_default: Any) -> None:
        self.value = make_default()
        self.outer: list[Any] = []  # kept here, since one scope may be entered twice, or by two threads


class _WithCurrent(type):
    _current: Current

    @property
    def current(cls) -> Any:
        """The innermost scope of this thread. Assigning to it replaces that."""
        return cls._current.value

    @current.setter
    def current(cls, scope: Any) -> None:
        cls._current.value = scope


class Scope(metaclass=_WithCurrent):
    _current: ClassVar[Current]

    def __enter__(self) -> Self:
        self._current.outer.append(self._current.value)
        self._current.value = self
        return self

    def __exit__(self, ptype: object, value: object, trace: object) -> None:
        self._current.value = self._current.outer.pop()
