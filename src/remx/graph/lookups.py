"""Takes the embeddings with sparse gradients out of a graph, since plans hold only dense values."""

from collections.abc import Sequence
from typing import NamedTuple

from remx.graph.symbolic import Graph, Node, Output, nodes_of, rebuilt, variables_of


class Parts(NamedTuple):
    lookups: Graph
    results: list[Node]  # a new variable for each lookup
    rest: Graph  # reads those, and the variables of the whole


def split_lookups(heads: Sequence[Output]) -> Parts | None:
    """The graph in two parts that run one after the other, or None if it has no such embedding."""
    nodes = nodes_of(heads)
    lookups = [node for node in nodes if _is_sparse_lookup(node)]
    early = nodes_of([Output(node) for node in lookups])
    if not lookups or len(early) == len(nodes) or not all(map(_is_repeatable, early)):
        return None
    results = [Node(None, f"{node.name}_output", {}) for node in lookups]
    replacements = {node: Output(node) for node in variables_of(nodes)} | dict(
        zip(lookups, map(Output, results))
    )
    return Parts(tuple(map(Output, lookups)), results, rebuilt(heads, replacements))


def _is_sparse_lookup(node: Node) -> bool:
    name = node.op and node.op.name
    return name == "_contrib_SparseEmbedding" or (name == "Embedding" and node.attrs.sparse_grad)


def _is_repeatable(node: Node) -> bool:
    """Whether both parts may compute it. A node without inputs may take its shape from the other part."""
    if (op := node.op) is None:
        return True
    op = op.resolve(node.attrs)
    return bool(node.inputs) and op.pure and not (op.random or op.on_arrays or op.state_positions(node.attrs))
