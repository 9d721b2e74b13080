"""Passes that only take work away."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from remx.core.context import CPU
from remx.graph import constants
from remx.graph.operations import Map, View
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.graph.verify import IllegalGraph


def merge_duplicates(graph: Graph) -> Graph:
    """Common subexpression elimination."""
    seen: dict[tuple[str, tuple[Value, ...]], Sequence[Value]] = {}

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        if (key := node.operation.key) is None:
            return None
        first = seen.setdefault((key, node.inputs), node.outputs)
        if first is node.outputs:
            return None
        if list(map(str, first)) != list(map(str, node.outputs)):
            raise IllegalGraph(f"{node.name} has the key of a node whose outputs have other types")
        return first

    return rewrite(graph, rule)


def fold_constants(graph: Graph) -> Graph:
    """What is computed from constants alone is a constant."""

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        arguments = [value.constant for value in node.inputs if value.constant is not None]
        if isinstance(node.operation, Map) and not node.inputs:
            return None  # filling memory is quicker than copying a constant into it
        if len(arguments) < len(node.inputs) or (key := node.operation.key) is None:
            return None

        def folded(position: int, output: Value) -> Value:
            def compute(*tensors: Tensor) -> Tensor:
                return node.operation.run(tensors, CPU)[position]

            return replace(output, constant=constants.derived((key, position), compute, *arguments))

        return [folded(position, output) for position, output in enumerate(node.outputs)]

    return rewrite(graph, rule)


def drop_identities(graph: Graph) -> Graph:
    """Copies and empty reshapes. Sound only once gradients are taken, since BlockGrad is a copy."""

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        operation = node.operation
        if isinstance(operation, Map) and operation.exprs[0].op == "input":
            source = node.inputs[int(operation.exprs[0].value)]
        elif isinstance(operation, View) and operation.keeps_order:
            source = node.inputs[0]
        else:
            return None
        (output,) = node.outputs
        return [source] if (source.shape, source.dtype) == (output.shape, output.dtype) else None

    return rewrite(graph, rule)


def drop_dead_code(graph: Graph) -> Graph:
    live = set(graph.outputs)
    kept = []
    for node in reversed(graph.nodes):
        if node.operation.has_effects or live.intersection(node.outputs):
            live.update(node.inputs)
            kept.append(node)
    return replace(graph, nodes=tuple(reversed(kept)))
