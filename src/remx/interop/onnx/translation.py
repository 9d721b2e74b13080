"""The walk over a graph. As in the dispatcher, widening, result dtypes and 0-d results are settled here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from remx.core import dtypes
from remx.core.errors import MXNetError, blame
from remx.core.shapes import Partial
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.formulas import render
from remx.interop.onnx.value import Value
from remx.interop.sizes import result_dtypes, result_shapes, source_attributes
from remx.registry import Attrs, PointwiseOp, lookup
from remx.registry.signature import FAILURES, lifts

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Converter:
    # `(builder, *inputs, attrs)`, with inputs as a shape rule takes them. It returns one value or several.
    # For a pointwise operator, None leaves the call to its formula.
    write: Callable[..., Any]
    keeps_half: bool  # float16 is left to the runtime, whose kernel accumulates more widely


CONVERTERS: dict[str, Converter] = {}  # by the operator's main name


def converts(*names: str, keeps_half: bool = False) -> Callable[[F], F]:
    def register(write: F) -> F:
        CONVERTERS.update(dict.fromkeys(names, Converter(write, keeps_half)))
        return write

    return register


def as_operator(name: str, g: Builder, *inputs: Any, **attributes: Any) -> Any:
    """What the converter of the operator `name` writes for these inputs and attributes."""
    return CONVERTERS[name].write(g, *inputs, lookup(name).parse(attributes))


def translate(builder: Builder, graph: Graph, variables: Sequence[Value]) -> list[Value]:
    """Add the nodes of `graph`, given one value per variable. What is lacking goes to `builder.missing`."""
    nodes = nodes_of(graph)
    values = dict(zip(map(Output, variables_of(nodes)), variables))
    completed: dict[Node, Attrs] = {}
    if any(node.op and not node.inputs for node in nodes) and all(x.dims is not None for x in variables):
        sizes, types = [x.shape for x in variables], [x.dtype for x in variables]
        completed = source_attributes(nodes, sizes, types, builder.np_shape)
    outer = builder.stem
    for node in nodes:
        if node.op is not None:
            builder.stem = node.name
            try:
                results = _node(
                    builder, node, completed.get(node, node.attrs), [values[x] for x in node.inputs]
                )
            except FAILURES as error:
                raise blame(repr(node), error) from error
            values.update(zip(node.outputs, results))
    builder.stem = outer
    return [values[head] for head in graph]


def _node(builder: Builder, node: Node, attrs: Attrs, inputs: Sequence[Value]) -> list[Value]:
    op = node.op
    assert op is not None
    types = result_dtypes(op, attrs, [x.dtype for x in inputs])
    shapes = result_shapes(op, attrs if inputs else node.attrs, [x.dims for x in inputs], builder.np_shape)
    lacking = None
    if op.name not in CONVERTERS and not isinstance(op, PointwiseOp):
        lacking = op.name + (f" {attrs.op_type!r}" if hasattr(attrs, "op_type") else "")
    elif builder.missing and any(x.dims is None for x in inputs):
        # An earlier gap has lost the shapes, but the search for further gaps goes on.
        for subgraph in node.subgraphs:
            _note_gaps(builder, subgraph)
    else:
        try:
            results = _write(builder, node, attrs, inputs)
            lifted = lifts(op, builder.np_shape)
            return [_conform(*item, lifted) for item in zip(results, types, shapes)]
        except Unsupported as error:
            lacking = f"{op.name}, with {error}"
    if lacking is not None:
        builder.missing.setdefault(lacking, []).append(node.name)
    return list(map(builder.placeholder, types, shapes))


def _note_gaps(builder: Builder, graph: Graph) -> None:
    for node in nodes_of(graph):
        if node.op is not None and node.op.name not in CONVERTERS and not isinstance(node.op, PointwiseOp):
            builder.missing.setdefault(node.op.name, []).append(node.name)
        for subgraph in node.subgraphs:
            _note_gaps(builder, subgraph)


def _write(builder: Builder, node: Node, attrs: Attrs, inputs: Sequence[Value]) -> Sequence[Value]:
    op = node.op
    assert op is not None
    results = None
    if (converter := CONVERTERS.get(op.name)) is not None:
        widens = op.widen and not converter.keeps_half
        operands = [x.cast(dtypes.widened(x.dtype)) if widens else x for x in inputs]
        results = converter.write(builder, *op.arguments(operands, [None], attrs)[:-1], attrs)
    if results is None:
        assert isinstance(op, PointwiseOp)
        results = render(builder, op, attrs, inputs)
    return [results] if isinstance(results, Value) else results


def _conform(value: Value, dtype: dtypes.DType, dims: Partial, lifted: bool) -> Value:
    if dtype is dtypes.bfloat16:
        raise Unsupported("bfloat16 values")
    if lifted and value.dims == () and dims != ():
        value = value.unsqueeze(0)
    if dims is not None and value.dims is not None:
        pairs = list(zip(dims, value.dims))
        if len(dims) != value.ndim or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise MXNetError(f"its ONNX form has the shape {value.dims}, but must have {dims}")
        dims = tuple(theirs if ours is None else ours for ours, theirs in pairs)
    return (value if dims is None else value.sized(dims)).cast(dtype)
