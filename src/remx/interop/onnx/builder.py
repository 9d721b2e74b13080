"""Writing an ONNX graph node by node. Every value knows its dtype and what ONNX can infer of its shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.core.shapes import Partial
from remx.interop.onnx.value import Size, Value

OPSET = 18
IR_VERSION = 8
OPSET_IMPORTS = [helper.make_opsetid("", OPSET)]
_SMALL = 64  # elements; such constants are shared, and shape inference may read them

Type = tuple[DType, Partial]


class Unsupported(MXNetError):
    """This use of an operator has no counterpart. The message completes "Operator, with ..."."""


def listing(heading: str, missing: Mapping[str, Sequence[str]]) -> str:
    """An error message from what is missing, and for each the nodes that need it."""
    lines = [
        f"  {what} (in {nodes[0]!r}{f' and {len(nodes) - 1} more' * (len(nodes) > 1)})"
        for what, nodes in sorted(missing.items())
    ]
    return "\n".join([heading, *lines])


def element_type(dtype: DType) -> int:
    if dtype is dtypes.bfloat16:
        raise Unsupported("bfloat16 values")
    return helper.np_dtype_to_tensor_dtype(dtypes.to_numpy(dtype))


def describe(value: Value, dims: Sequence[int | str | None] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, element_type(value.dtype), dims or value.dims)


def parse_type(kind: onnx.TypeProto) -> Type:
    tensor = kind.tensor_type
    dims = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    dtype = dtypes.parse(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return dtype, dims if tensor.HasField("shape") else None


def names_read(node: onnx.NodeProto) -> set[str]:
    """The node's inputs, and those of the nodes in its subgraphs."""
    inner = [item for attribute in node.attribute for item in attribute.g.node]
    return set(node.input).union(*map(names_read, inner))


class Builder:
    def __init__(self, np_shape: bool, reserved: Iterable[str] = ()) -> None:
        self.np_shape = np_shape
        self.stem = "value"  # new names start with it
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self.missing: dict[str, list[str]] = {}  # what cannot be exported, and the nodes that need it
        self._uses = dict.fromkeys(reserved, 0)
        self._shared: dict[tuple[Any, ...], Value] = {}

    def name(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 0
        return name

    def placeholder(self, dtype: DType, dims: Partial) -> Value:
        """A value that no node makes, such as the input of a subgraph."""
        return Value(self, self.name(self.stem), dtype, dims)

    def parameter(self, name: str, array: np.ndarray) -> Value:
        self.constants[name] = array
        return Value(self, name, dtypes.parse(array.dtype), array.shape)

    def constant(self, values: Any, dtype: DType = dtypes.int64) -> Value:
        element_type(dtype)
        with np.errstate(all="ignore"):
            array = np.asarray(values).astype(dtypes.to_numpy(dtype))
        if array.size > _SMALL:
            return self.parameter(self.name(f"{self.stem}_constant"), array)
        if (key := (dtype, array.shape, array.tobytes())) not in self._shared:
            self._shared[key] = self.parameter(self.name("constant"), array)
        return self._shared[key]

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> Value:
        """The output of a new node. See `several` for what the arguments may be."""
        return self.several(op, 1, *inputs, **attributes)[0]

    def several(self, op: str, outputs: int | Sequence[Type], *inputs: Any, **attributes: Any) -> list[Value]:
        """The outputs of a new node, given their number or their types.

        An input is a value, None for one left out, a list of sizes, or a number, which takes the dtype of
        the first value that is not boolean.
        """
        kinds = [x.dtype for x in inputs if isinstance(x, Value) and x.dtype is not dtypes.boolean]
        values = [self._operand(x, kinds[0] if kinds else dtypes.boolean) for x in inputs]
        names = [self.name(self.stem) for _ in range(outputs if isinstance(outputs, int) else len(outputs))]
        node = helper.make_node(op, [x.name if x else "" for x in values], names, names[0], **attributes)
        if isinstance(outputs, int):
            outputs = self._infer(node, [x for x in values if x is not None])
        self.nodes.append(node)
        return [Value(self, name, *kind) for name, kind in zip(names, outputs)]

    def _operand(self, operand: Any, dtype: DType) -> Value | None:
        if operand is None or isinstance(operand, Value):
            return operand
        if isinstance(operand, list | tuple | range):
            return self.sizes(operand)
        return self.constant(operand, dtype)

    def _infer(self, node: onnx.NodeProto, inputs: Sequence[Value]) -> list[Type]:
        known = {
            x.name: numpy_helper.from_array(array)
            for x in inputs
            if (array := self.constants.get(x.name)) is not None and array.size <= _SMALL
        }
        types = {x.name: describe(x).type for x in inputs}
        schema = onnx.defs.get_schema(node.op_type, OPSET)
        try:
            found = onnx.shape_inference.infer_node_outputs(schema, node, types, known, None, OPSET_IMPORTS)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise Unsupported(f"inputs that ONNX's {node.op_type} refuses: {error}") from None
        return [parse_type(found[name]) for name in node.output]

    def sizes(self, sizes: Iterable[Size]) -> Value:
        """An int64 vector."""
        sizes = list(sizes)
        if not any(isinstance(size, Value) for size in sizes):
            return self.constant(sizes)
        return self.concat([size if isinstance(size, Value) else self.constant([size]) for size in sizes], 0)

    def scalar(self, size: Size, dtype: DType = dtypes.int64) -> Value:
        """A size as a 0-d value."""
        return size.reshape([]).cast(dtype) if isinstance(size, Value) else self.constant(size, dtype)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=axis)

    def stack(self, parts: Sequence[Value], axis: int) -> Value:
        return self.concat([part.unsqueeze(axis) for part in parts], axis)

    def arange(self, size: Size) -> Value:
        return self("Range", self.scalar(0), self.scalar(size), self.scalar(1)).sized([size])

    def full(self, sizes: Sequence[Size], number: float, dtype: DType) -> Value:
        filler = numpy_helper.from_array(self.constants[self.constant([number], dtype).name])
        return self("ConstantOfShape", list(sizes), value=filler).sized(sizes)

    def where(self, condition: Value, if_true: Value | float, if_false: Value | float) -> Value:
        dtype = next(x.dtype for x in (if_true, if_false) if isinstance(x, Value))
        if dtype in (dtypes.boolean, dtypes.int8):  # ONNX Runtime selects neither
            wide = (x.cast(dtypes.int32) if isinstance(x, Value) else x for x in (if_true, if_false))
            return self("Where", condition, *wide).cast(dtype)
        return self("Where", condition, if_true, if_false)

    def subgraph(
        self, inputs: Sequence[Value], body: Callable[[], Sequence[Value]]
    ) -> tuple[Any, list[Type]]:
        """The graph of the nodes that `body` adds, and the types of its results."""
        outer, self.nodes = self.nodes, []
        try:
            results = [self("Identity", result) for result in body()]
            graph = self.graph(self.name(f"{self.stem}_body"), list(map(describe, inputs)), results)
        finally:
            self.nodes = outer
        return graph, [(result.dtype, result.dims) for result in results]

    def graph(self, name: str, inputs: Sequence[Any], results: Sequence[Value]) -> onnx.GraphProto:
        """The nodes so far that `results` depend on. Constants are left for the outermost graph to add."""
        wanted, kept = {result.name for result in results}, []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.output):
                kept.append(node)
                wanted |= names_read(node)
        return helper.make_graph(kept[::-1], name, inputs, list(map(describe, results)))
