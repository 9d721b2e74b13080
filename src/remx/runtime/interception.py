"""Code that stands between a caller and every eager operator: mixed precision, and the profiler."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from remx.registry import Attrs, Op


class Call(NamedTuple):
    op: Op
    inputs: Sequence[Any]
    attrs: Attrs
    alias: bool  # it makes a view, or writes to `out`
    in_graph: bool  # the interpreter makes it
    proceed: Callable[[Sequence[Any]], list[Any]]  # computes the outputs, from these inputs or others


# Each returns the outputs of a call. Outermost first; while there is none, the dispatcher pays for one test.
INTERCEPTORS: list[Callable[[Call], list[Any]]] = []
