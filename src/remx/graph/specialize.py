"""From a symbolic graph and the types of its inputs to a typed graph."""

import math
from collections.abc import Collection, Sequence
from operator import itemgetter

from remx.core.dtypes import DType
from remx.core.errors import MXNetError, blame
from remx.core.shapes import Shape
from remx.graph import constants, symbolic
from remx.graph.emit import Emitter
from remx.graph.inference import complete_sources
from remx.graph.operations import Call
from remx.graph.typed import Builder, Graph, Node, Unsupported, Value
from remx.registry import Attrs
from remx.registry.signature import signature_of

# A longer loop is interpreted, and only its body is compiled.
MOST_UNROLLED_NODES = 10_000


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
    inputs = tuple(
        Value(tuple(shape), dtype, constants.parameter(position) if position in parameters else None)
        for position, (shape, dtype) in enumerate(zip(shapes, types))
    )
    typer = _Typer(np_shape, training)
    outputs = typer.outputs(heads, inputs)
    graph = Graph(inputs, tuple(typer.builder.nodes), tuple(outputs))
    _require_private_state(graph)
    return graph


class _Typer:
    def __init__(self, np_shape: bool, training: bool) -> None:
        self.builder, self._np_shape, self._training = Builder(), np_shape, training

    def outputs(self, heads: Sequence[symbolic.Output], inputs: Sequence[Value]) -> list[Value]:
        """Add the nodes of a graph whose variables are `inputs`."""
        order = symbolic.nodes_of(heads)
        completed = complete_sources(
            order, [x.shape for x in inputs], [x.dtype for x in inputs], self._np_shape
        )
        values = dict(zip(map(symbolic.Output, symbolic.variables_of(order)), inputs))
        for node in order:
            if node.op is not None:
                operands = tuple(values[source] for source in node.inputs)
                add = self._loop if node.op.name == "_foreach" else self._call
                values.update(zip(node.outputs, add(node, completed.get(node, node.attrs), operands)))
        return [values[head] for head in heads]

    def _call(self, node: symbolic.Node, attrs: Attrs, operands: tuple[Value, ...]) -> Sequence[Value]:
        op = node.op
        assert op is not None
        if op.on_arrays or op.dynamic or (op.sparse_when is not None and op.sparse_when(attrs)):
            raise Unsupported(
                f"{node!r} has subgraphs, user code, sparse results or a shape that depends on data"
            )
        try:
            checked = signature_of(op, attrs, operands, self._np_shape)
        except MXNetError as error:
            raise blame(f"in {node.name!r}", error) from error
        outputs = tuple(Value(shape or (), dtype) for shape, dtype in zip(checked.shapes, checked.dtypes))
        return self.builder.add(Node(node.name, Call(checked, attrs, self._training), operands, outputs))

    def _loop(self, node: symbolic.Node, attrs: Attrs, operands: tuple[Value, ...]) -> Sequence[Value]:
        """`foreach`, unrolled. Anything unusual is left to the interpreter, which words the errors."""
        places = [*attrs.in_data_locs, *attrs.in_state_locs, *attrs.remain_locs]
        sliced, carried = len(attrs.in_data_locs), len(attrs.in_state_locs)
        body = node.subgraphs[0] if len(node.subgraphs) == 1 else ()
        order, lengths = symbolic.nodes_of(body), {x.shape[:1] for x in operands[:sliced]}
        steps = math.prod(lengths.pop() or [0]) if len(lengths) == 1 else 0
        is_wired = (
            sorted(places) == list(range(len(operands))) == list(range(len(symbolic.variables_of(order))))
        )
        is_wired &= len(body) == len(node.outputs) == attrs.num_out_data + carried
        if not is_wired or not 0 < steps * len(order) <= MOST_UNROLLED_NODES - len(self.builder.nodes):
            raise Unsupported(f"{node!r} is empty, malformed or too long to unroll")

        emit, values, rows = Emitter(self.builder, node.name), list(operands), []
        items = [emit.split(x, [1] * steps, 0) for x in operands[:sliced]]
        for step in zip(*items):
            values[:sliced] = [emit.reshape(x, x.shape[1:] or (1,) * (not self._np_shape)) for x in step]
            results = self.outputs(
                body, [value for _, value in sorted(zip(places, values), key=itemgetter(0))]
            )
            states = results[attrs.num_out_data :]
            if list(map(str, states)) != list(map(str, values[sliced : sliced + carried])):
                raise Unsupported(f"{node!r} changes the type of a state")
            values[sliced : sliced + carried] = states
            rows.append([emit.reshape(y, (1, *y.shape)) for y in results[: attrs.num_out_data]])
        return [*(emit.concat(column, 0) for column in zip(*rows)), *values[sliced : sliced + carried]]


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
