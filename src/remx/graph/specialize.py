"""From a symbolic graph and the types of its inputs to a typed graph."""

from collections.abc import Collection, Sequence

from remx.core.dtypes import DType
from remx.core.errors import MXNetError, blame
from remx.core.shapes import Shape
from remx.graph import constants, symbolic
from remx.graph.inference import complete_sources
from remx.graph.operations import Call
from remx.graph.typed import Graph, Node, Unsupported, Value
from remx.registry import signature


def specialize(
    heads: Sequence[symbolic.Output],
    shapes: Sequence[Shape],
    types: Sequence[DType],
    *,
    np_shape: bool,
    training: bool,
    parameters: Collection[int] = (),
) -> Graph:
    """The graph for inputs of these types. Those at the positions `parameters` become constants."""
    order = symbolic.nodes_of(heads)
    completed = complete_sources(order, shapes, types, np_shape)
    inputs = tuple(
        Value(tuple(shape), dtype, constants.parameter(position) if position in parameters else None)
        for position, (shape, dtype) in enumerate(zip(shapes, types))
    )
    values = dict(zip(map(symbolic.Output, symbolic.variables_of(order)), inputs))
    nodes = []
    for node in order:
        if (op := node.op) is None:
            continue
        attrs = completed.get(node, node.attrs)
        if op.on_arrays or op.dynamic or (op.sparse_when is not None and op.sparse_when(attrs)):
            raise Unsupported(
                f"{node!r} has subgraphs, user code, sparse results or a shape that depends on data"
            )
        operands = tuple(values[source] for source in node.inputs)
        try:
            checked = signature.specialize(
                op, attrs, [x.shape for x in operands], [x.dtype for x in operands], np_shape
            )
        except MXNetError as error:
            raise blame(f"in {node.name!r}", error) from error
        outputs = tuple(Value(shape or (), dtype) for shape, dtype in zip(checked.shapes, checked.dtypes))
        values.update(zip(node.outputs, outputs))
        nodes.append(Node(node.name, Call(checked, attrs, training), operands, outputs))
    graph = Graph(inputs, tuple(nodes), tuple(values[head] for head in heads))
    _require_private_state(graph)
    return graph


def _require_private_state(graph: Graph) -> None:
    """Passes move and merge readers freely, which is sound only if nothing else reads what is updated."""
    updates = [
        node.inputs[position]
        for node in graph.nodes
        if isinstance(node.operation, Call)
        for position in node.operation.updated
    ]
    uses = graph.uses()
    uses.subtract(updates)
    variables = {value for value in graph.inputs if value.constant is None}
    if any(uses[value] or value not in variables for value in updates):
        raise Unsupported("state that one operator updates is read by another, or is not a plain input")
