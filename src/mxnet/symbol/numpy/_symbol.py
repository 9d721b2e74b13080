"""`_Symbol`: what stands for an `mx.np` array while a graph is built."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from mxnet._naming import placed
from mxnet.numpy._arguments import constant
from mxnet.numpy._dispatch import Operand
from mxnet.numpy._indexing import index
from mxnet.numpy._methods import NumpyMethods
from mxnet.numpy.multiarray import ndarray
from mxnet.symbol.register import compose_as
from mxnet.symbol.symbol import Symbol
from remx.core.context import Context
from remx.core.state import switched
from remx.registry import Op


class _Symbol(NumpyMethods, Symbol):  # type: ignore[misc]
    """A symbol with NumPy's methods. Indexing one output slices it; indexing a group picks outputs."""

    __module__ = "mxnet.symbol.numpy"
    _array_class = ndarray

    @classmethod
    def _apply(cls, op: Op, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return compose_as(_Symbol, op, name, args, kwargs)

    def _like(self, values: np.ndarray) -> _Symbol:
        return constant(values, self)

    @property
    def num_outputs(self) -> int:
        return len(self._heads)

    def as_nd_ndarray(self) -> Symbol:
        """The same outputs as a classic `Symbol`."""
        return Symbol(self._heads)

    def as_in_ctx(self, ctx: Context) -> _Symbol:
        """Itself: a graph runs wherever its inputs are."""
        return self

    def __len__(self) -> int:
        if self.num_outputs == 1:
            raise TypeError(f"{self!r} is one array, whose length is not known yet")
        return self.num_outputs

    def __iter__(self) -> Iterator[_Symbol]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if self.num_outputs > 1 or isinstance(key, str):
            return super().__getitem__(key)
        return index(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError("a symbol cannot be written to; build the result with np.where")


Symbol._numpy_class = Operand._by_tracing[True] = _Symbol


def _tracing(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with switched(tracing=True):
            return function(*args, **kwargs)

    return traced


def tracing_twins(source: ModuleType, names: Iterable[str], module: str) -> dict[str, Callable[..., Any]]:
    """Functions of `source` for `module`, where they make a symbol even when given none, as `zeros` is."""
    return {name: placed(_tracing(getattr(source, name)), module, name) for name in names}
