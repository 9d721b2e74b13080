"""Shapes and dtypes in a graph whose sizes may be known only when it runs.

Such a size is whatever the target calls it: an ONNX value, or a `torch.SymInt`. It supports `*` and `//`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.core.shapes import Partial, ShapeSlot, TypeSlot
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.symbolic import Node, Output, variables_of
from remx.registry import Attrs, Op
from remx.registry.signature import PointwiseSignature, lifts

_PROBE = 10080  # a size that many others divide

_CLASSIC_CODES = {0: "keep", -2: "keep all", -3: "merge", -4: "split"}
_NUMPY_CODES = {-2: "keep", -3: "drop", -4: "keep all", -5: "merge", -6: "split"}


def _decode(sizes: Sequence[Any], codes: Sequence[int], meanings: Mapping[int, str]) -> list[Any]:
    result: list[Any] = []
    rest, pending = list(sizes), list(codes)
    while pending:
        code = pending.pop(0)
        meaning = meanings.get(code)
        count = len(rest) if meaning == "keep all" else 2 if meaning == "merge" else 1
        taken, rest = rest[:count], rest[count:]
        if meaning == "split":
            parts, pending = pending[:2], pending[2:]
            result += [taken[0] // max(parts) if part == -1 else part for part in parts]
        elif meaning != "drop":
            result += [code] if meaning is None else [taken[0] * taken[1]] if meaning == "merge" else taken
    return result


def reshaped(sizes: Sequence[Any], attrs: Attrs) -> list[Any]:
    """The sizes that the attributes of a reshape ask for. One may be left as -1."""
    if hasattr(attrs, "newshape"):
        codes, meanings = attrs.newshape, _NUMPY_CODES
    elif attrs.target_shape and not attrs.shape:
        target = [size or -1 for size in attrs.target_shape]
        return [sizes[0], *target[1:]] if attrs.keep_highest else target
    else:
        codes, meanings = attrs.shape, _CLASSIC_CODES
    step = -1 if getattr(attrs, "reverse", False) else 1
    return _decode(sizes[::step], codes[::step], meanings)[::step]


def result_dtypes(op: Op, attrs: Attrs, types: Sequence[DType]) -> list[DType]:
    slots = [TypeSlot(name) for name in op.output_names(attrs)]
    op.type_rule.infer(list(map(TypeSlot, op.input_names(attrs), types)), slots, attrs)
    return [slot.dtype or dtypes.float32 for slot in slots]


def result_shapes(op: Op, attrs: Attrs, shapes: Sequence[Partial], np_shape: bool) -> list[Partial]:
    slots = [ShapeSlot(name, None, lifts(op, np_shape)) for name in op.output_names(attrs)]
    if op.shape_rule is not None:
        op.shape_rule(list(map(ShapeSlot, op.input_names(attrs), shapes)), slots, attrs)
    return [slot.dims for slot in slots]


def working_dtype(op: Op, attrs: Attrs, types: Sequence[DType]) -> DType:
    """The dtype in which a pointwise operator's formula is evaluated."""
    return PointwiseSignature(op, attrs, [(1,)] * len(types), types, np_shape=True).working


def source_attributes(
    nodes: Sequence[Node],
    sizes: Sequence[Sequence[Any]],
    types: Sequence[DType],
    np_shape: bool,
) -> dict[Node, Attrs]:
    """Full attributes for nodes such as `zeros(shape=(0, 8))`, given the sizes and dtypes of the variables.

    An open size that depends on the call becomes the variable's size that it always equals.
    """
    sources = [node for node in nodes if node.op is not None and not node.inputs]
    if not sources:
        return {}
    variables = list(map(Output, variables_of(nodes)))
    fixed = {x: tuple(n if isinstance(n, int) else None for n in dims) for x, dims in zip(variables, sizes)}
    found_types = infer_dtypes(nodes, dict(zip(variables, types)))
    found = infer_shapes(nodes, fixed, np_shape)
    shapes: dict[Node, list[Any]] = {node: list(found.get(Output(node)) or ()) for node in sources}

    def unsettled() -> list[tuple[Node, int]]:
        return [(node, axis) for node in sources for axis, size in enumerate(shapes[node]) if size is None]

    for variable, dims in zip(variables, sizes):
        for axis, size in enumerate(dims):
            if not isinstance(size, int) and (waiting := unsettled()):
                probe = (*fixed[variable][:axis], _PROBE, *fixed[variable][axis + 1 :])
                probed = infer_shapes(nodes, fixed | {variable: probe}, np_shape)
                for node, place in waiting:
                    if (probed[Output(node)] or ())[place] == _PROBE:
                        shapes[node][place] = size
    if lost := [node for node, _ in unsettled()] + [x for x in sources if found.get(Output(x)) is None]:
        raise MXNetError(f"the shape of {lost[0]!r} does not follow from those of the inputs")

    completed = {}
    for node in sources:
        assert node.op is not None
        values = vars(node.attrs).copy()
        if ShapeSlot("", result_shapes(node.op, node.attrs, [], np_shape)[0]).known is None:
            values |= node.op.for_shape(tuple(shapes[node]), node.attrs)
        if "dtype" in values:
            values["dtype"] = found_types.get(Output(node)) or values["dtype"]
        completed[node] = Attrs(**values)
    return completed
