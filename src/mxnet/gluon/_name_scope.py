"""Automatic names: `dense0_`, and `net0_dense0_` inside the scope of `net0_`."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from ..name import NameManager, Prefix
from ._parameter_dict import ParameterDict

if TYPE_CHECKING:
    from ._block import Block


class _OpenScopes(threading.local):
    """The innermost scope of this thread, and for each open one what leaving it restores."""

    def __init__(self) -> None:
        self.value: _BlockScope | None = None
        self.stack: list[tuple[_BlockScope | None, Prefix]] = []


class _BlockScope:
    """While entered, new blocks, parameters and symbols get the owning block's prefix.

    A block whose prefix is empty has no scope of its own: names go on counting in the enclosing one.
    """

    __module__ = "mxnet.gluon.block"
    _current = _OpenScopes()

    def __init__(self, block: Block) -> None:
        self._block = block
        self._counter: dict[str, int] = {}

    @staticmethod
    def create(prefix: str | None, params: ParameterDict | None, hint: str) -> tuple[str, ParameterDict]:
        """The full prefix and the parameter dictionary of a new block of the kind `hint`."""
        scope = _BlockScope._current.value
        if prefix is None:
            prefix = (scope._next_name(hint) if scope else NameManager._current.value.get(None, hint)) + "_"
        full_prefix = scope._block.prefix + prefix if scope else prefix
        if params is not None:
            return full_prefix, ParameterDict(params.prefix, shared=params)
        if scope is None:
            return full_prefix, ParameterDict(prefix)
        inherited = scope._block.params
        return full_prefix, ParameterDict(inherited.prefix + prefix, shared=inherited._shared)

    def _next_name(self, hint: str) -> str:
        index = self._counter.get(hint, 0)
        self._counter[hint] = index + 1
        return f"{hint}{index}"

    def __enter__(self) -> _BlockScope:
        if not self._block._empty_prefix:
            scopes = self._current
            symbol_names = Prefix(self._block.prefix)
            symbol_names.__enter__()
            scopes.stack.append((scopes.value, symbol_names))
            scopes.value = self
        return self

    def __exit__(self, *error: Any) -> None:
        if not self._block._empty_prefix:
            scopes = self._current
            scopes.value, symbol_names = scopes.stack.pop()
            symbol_names.__exit__(*error)
