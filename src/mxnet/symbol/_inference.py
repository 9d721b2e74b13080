"""`infer_shape` and `infer_type` in MXNet's terms: by name or position, with its codes for unknown."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxnet.base import MXNetError
from remx.core import dtypes
from remx.core.shapes import from_edge, to_edge
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.symbolic import Graph, Output, auxiliary_of, nodes_of, variables_of

Triple = tuple[Any, Any, Any]  # for the arguments, the outputs and the auxiliary states


class Interface:
    """The nodes of a graph, and its variables sorted into arguments and auxiliary states."""

    def __init__(self, heads: Graph) -> None:
        self.heads = heads
        self.nodes = nodes_of(heads)
        self.variables = list(map(Output, variables_of(self.nodes)))
        updated = auxiliary_of(self.nodes)
        self.arguments = [item for item in self.variables if item.node not in updated]
        self.auxiliary = [item for item in self.variables if item.node in updated]

    def shapes(self, args: Sequence[Any], kwargs: Mapping[str, Any], np_shape: bool, partial: bool) -> Triple:
        def parse(shape: Any) -> Any:
            if not isinstance(shape, tuple):
                raise TypeError(f"a shape must be a tuple, but got {type(shape).__name__}")
            return from_edge(shape, np_shape)

        found = infer_shapes(self.nodes, self._given("infer_shape", args, kwargs, parse), np_shape)
        unknown = [item for item in self._edges() if found.get(item) is None or None in (found[item] or ())]
        if unknown and not partial:
            return self._incomplete("shapes", unknown)
        return self._triple(lambda item: to_edge(found.get(item), np_shape))

    def dtypes(self, args: Sequence[Any], kwargs: Mapping[str, Any], partial: bool) -> Triple:
        found = infer_dtypes(self.nodes, self._given("infer_type", args, kwargs, dtypes.parse))
        unknown = [item for item in self._edges() if found.get(item) is None]
        if unknown and not partial:
            return self._incomplete("dtypes", unknown)
        return self._triple(lambda item: (dtype := found.get(item)) and dtypes.scalar_type(dtype))

    def _edges(self) -> list[Output]:
        return [*self.variables, *self.heads]

    def _triple(self, value: Callable[[Output], Any]) -> Triple:
        return (
            list(map(value, self.arguments)),
            list(map(value, self.heads)),
            list(map(value, self.auxiliary)),
        )

    def _incomplete(self, what: str, unknown: Sequence[Output]) -> Triple:
        names = ", ".join(item.name for item in unknown[:10]) + ", ..." * (len(unknown) > 10)
        warnings.warn(f"Cannot decide the {what} of {names}. Give them as arguments.", stacklevel=4)
        return None, None, None

    def _given(
        self, subject: str, args: Sequence[Any], kwargs: Mapping[str, Any], parse: Callable[[Any], Any]
    ) -> dict[Output, Any]:
        if args and kwargs:
            raise ValueError(f"{subject}: give the arguments by position or by name, not both")
        if len(args) > len(self.arguments):
            raise MXNetError(
                f"{subject}: the symbol has {len(self.arguments)} arguments, but got {len(args)}"
            )
        names = {item.name for item in self.variables}
        if unknown := kwargs.keys() - names:
            raise MXNetError(f"{subject}: there is no input {unknown.pop()!r}; there are {sorted(names)}")
        pairs = [*zip(self.arguments, args), *((item, kwargs.get(item.name)) for item in self.variables)]
        return {item: parse(value) for item, value in pairs if value is not None}
