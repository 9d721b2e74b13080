"""The graph that the compiler rewrites: immutable, in order of execution, with all types known."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.shapes import Shape
from remx.graph.constants import Constant

if TYPE_CHECKING:
    from remx.graph.operations import Operation


class Unsupported(Exception):
    """The compiler leaves this graph to the interpreter. The message says why."""


@dataclass(frozen=True, eq=False)
class Value:
    shape: Shape
    dtype: DType
    constant: Constant | None = None  # then no node computes it

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{dtypes.name(self.dtype)}[{','.join(map(str, self.shape))}]"


@dataclass(frozen=True, eq=False)
class Node:
    name: str  # of the user's node or nodes that it stands for
    operation: Operation
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    @property
    def is_float32(self) -> bool:
        """Whether all its values are float32 and none is empty, as most generated kernels need."""
        return all(x.dtype is dtypes.float32 and x.size for x in (*self.inputs, *self.outputs))


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]

    def uses(self) -> Counter[Value]:
        """How often each value is read or returned."""
        return Counter([*(value for node in self.nodes for value in node.inputs), *self.outputs])

    def inputs_behind(self, outputs: Iterable[Value]) -> set[int]:
        """The positions of the inputs that `outputs` are computed from."""
        live = set(outputs)
        for node in reversed(self.nodes):
            if live.intersection(node.outputs):
                live.update(node.inputs)
        return {position for position, value in enumerate(self.inputs) if value in live}

    def __str__(self) -> str:
        names = {value: f"%{number}" for number, value in enumerate(self.inputs)}

        def listed(values: Sequence[Value]) -> str:
            return ", ".join(
                f"const {value}" if value.constant else names.get(value, "?") for value in values
            )

        lines = [f"{names[value]} = input: {value}" for value in self.inputs if value.constant is None]
        for node in self.nodes:
            for value in node.outputs:
                names[value] = f"%{len(names)}"
            types = ", ".join(map(str, node.outputs))
            lines.append(
                f"{listed(node.outputs)} = {node.operation}({listed(node.inputs)}): {types}  # {node.name}"
            )
        return "\n".join([*lines, f"return {listed(self.outputs)}"])


class Builder:
    """Collects the nodes of a new graph."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.producers: dict[Value, Node] = {}

    def add(self, node: Node) -> tuple[Value, ...]:
        self.nodes.append(node)
        for value in node.outputs:
            self.producers[value] = node
        return node.outputs

    def emit(
        self, name: str, operation: Operation, inputs: Sequence[Value], shape: Shape, dtype: DType
    ) -> Value:
        """Add a node with one new output."""
        return self.add(Node(name, operation, tuple(inputs), (Value(tuple(shape), dtype),)))[0]


# Gives the values that replace a node's outputs, having added whatever computes them; or None to keep it.
Rule = Callable[[Builder, Node], Sequence[Value] | None]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Apply `rule` to each node in order. The node that it sees already reads the rewritten inputs."""
    builder = Builder()
    new: dict[Value, Value] = {}
    for node in graph.nodes:
        if not new.keys().isdisjoint(node.inputs):
            node = Node(node.name, node.operation, tuple([new.get(x, x) for x in node.inputs]), node.outputs)
        if (outputs := rule(builder, node)) is None:
            builder.add(node)
        elif outputs is not node.outputs:
            new.update(zip(node.outputs, outputs, strict=True))
    return Graph(graph.inputs, tuple(builder.nodes), tuple(new.get(value, value) for value in graph.outputs))
