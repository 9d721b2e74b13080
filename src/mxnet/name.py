"""Automatic names for symbols."""

from mxnet._scope import Current, Scope


class NameManager(Scope):
    """Numbers the unnamed symbols of each kind. `with NameManager():` counts from zero again."""

    def __init__(self) -> None:
        self._counter: dict[str, int] = {}

    def get(self, name: str | None, hint: str) -> str:
        """`name` if there is one, and otherwise `hint` with its next number."""
        if name:
            return name
        number = self._counter.get(hint, 0)
        self._counter[hint] = number + 1
        return f"{hint}{number}"


class Prefix(NameManager):
    """Puts `prefix` before the name of every symbol made inside the `with` block."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


def current() -> NameManager:
    """The manager that names this thread's symbols."""
    return NameManager.current


NameManager._current = Current(NameManager)
