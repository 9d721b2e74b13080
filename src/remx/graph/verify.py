"""What makes a typed graph legal. The pipeline checks it after every pass."""

from collections.abc import Container

from remx.core import dtypes, shapes
from remx.graph.operations import Call, Contraction, Map, Record
from remx.graph.typed import Graph, Node, Value


class IllegalGraph(AssertionError):
    """A fault of the compiler, never of its input."""


def verify(graph: Graph, typed: Container[Node] = ()) -> Graph:
    """The types of the nodes in `typed` are known to be right."""
    defined: set[Value] = set(graph.inputs)
    for node in graph.nodes:
        if not defined.issuperset(node.inputs) and any(
            value not in defined and value.constant is None for value in node.inputs
        ):
            raise IllegalGraph(f"{node.name} reads a value before it is computed")
        if not defined.isdisjoint(node.outputs) or (
            node not in typed and any(y.constant for y in node.outputs)
        ):
            raise IllegalGraph(f"{node.name} computes a value that exists already")
        if node not in typed and (complaint := _type_error(node)) is not None:
            raise IllegalGraph(f"{node.name} {complaint}")
        defined.update(node.outputs)
    if any(value not in defined and value.constant is None for value in graph.outputs):
        raise IllegalGraph("an output is never computed")
    return graph


def _type_error(node: Node) -> str | None:
    operation = node.operation.call if isinstance(node.operation, Record) else node.operation
    if isinstance(operation, Call):
        declared = list(zip(operation.signature.input_shapes, operation.signature.input_dtypes))
        if [(value.shape, value.dtype) for value in node.inputs] != declared:
            return "has inputs of other types than its signature"
    elif isinstance(operation, Map):
        if [(value.shape, value.dtype) for value in node.outputs] != [
            (operation.shape, t) for t in operation.dtypes
        ]:
            return "has outputs of other types than its formulas"
        if any(position >= len(node.inputs) for position in operation.used):
            return "has a formula that reads a missing input"
        if any(
            dtypes.widened(value.dtype) is not operation.working for value in (*node.inputs, *node.outputs)
        ):
            return "mixes precisions"
        smaller = [value.shape for value in node.inputs if value.shape != operation.shape]
        if smaller and shapes.broadcast(operation.shape, *smaller) != operation.shape:
            return "has an input that does not broadcast to its shape"
    elif isinstance(operation, Contraction):
        return None if node.is_float32 else "has an operand that is empty or not float32"
    return None
