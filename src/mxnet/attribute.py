"""Attributes for every symbol made inside a `with` block."""

from collections import Counter
from collections.abc import Mapping
from typing import ClassVar, Self

from mxnet._scope import Current, Scope


class AttrScope(Scope):
    """`with AttrScope(ctx_group="stage1"):` marks new symbols. Scopes nest, and the inner one wins."""

    _subgraph_names: ClassVar[Counter[str]] = Counter()  # how many subgraphs have had each name

    def __init__(self, **kwargs: str) -> None:
        for key, value in kwargs.items():
            if not isinstance(value, str):
                raise ValueError(f"the attribute {key} must be a string, but is {value!r}")
        self._attr = kwargs

    def get(self, attr: Mapping[str, str] | None) -> dict[str, str]:
        """The scope's attributes, overridden by `attr`."""
        return {**self._attr, **(attr or {})}

    def __enter__(self) -> Self:
        self._attr = self._current.value.get(self._attr)
        return super().__enter__()


AttrScope._current = Current(AttrScope)


def current() -> AttrScope:
    """The scope whose attributes this thread's symbols get."""
    return AttrScope.current
