"""Finds the quantized layers that generated kernels run, so that bytes stay channels-last between them."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.quantized import BYTES
from remx.graph.constants import Constant, derived
from remx.graph.emit import Emitter
from remx.graph.fused import CONVOLUTION, DENSE, UNBOUNDED, Bounds, FusedLayer, bounds_of, operator_name
from remx.graph.images import PoolWindow
from remx.graph.integers import Conversion, IntegerPooling, IntegerProduct, WideResult
from remx.graph.operations import Call, Pair
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry import Attrs

_DEEPEST = 2**31 // (255 * 128)  # products of bytes that int32 can sum


def _range(ends: Bounds) -> list[Value]:
    def number(end: float) -> Constant:
        return derived(("number", end), partial(torch.tensor, [end], dtype=dtypes.float32, device="cpu"))

    return [Value((1,), dtypes.float32, number(end)) for end in ends]


def _quantize(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    (x,), y, low, high = node.inputs, node.outputs[0], attrs.min_calib_range, attrs.max_calib_range
    if x.dtype is not dtypes.float32 or x.constant or low is None or not x.shape:
        return None
    extent = max(abs(low), abs(high))
    ends = _range((-extent, extent) if y.dtype.is_signed else (low, high))
    return [emit(Conversion(), [x, *ends], y.shape, y.dtype), *ends]


def _dequantize(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    x = node.inputs[0]
    return None if x.constant or not x.shape else [emit(Conversion(), node.inputs, x.shape)]


def _pooling(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    (x, *ends), y = node.inputs, node.outputs[0]
    window = PoolWindow.of(Node(node.name, node.operation, (x,), (y,)), attrs)
    return None if window is None else [emit(IntegerPooling(window), [x], y.shape, y.dtype), *ends]


def _flatten(emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value]:
    return [emit.reshape(node.inputs[0], node.outputs[0].shape), *node.inputs[1:]]


def _clips(layer: FusedLayer) -> tuple[Bounds, Bounds] | None:
    """The bounds before and after the sum, if the layer's steps are no more than that."""
    sides: list[list[Bounds | None]] = [[], []]
    side = 0
    for node in layer.steps:
        if len(node.inputs) > 1:
            side = 1
        else:
            sides[side].append(bounds_of(node))
    before, after = (found[0] if len(found) == 1 else None if found else UNBOUNDED for found in sides)
    return None if before is None or after is None else (before, after)


def _parameters(layer: FusedLayer, constants: Sequence[Constant]) -> list[Constant]:
    def compute(position: int, *tensors: Tensor) -> Tensor:
        return layer.integer_parameters(dict(zip(layer.parameter_names, tensors)))[position]

    recipe = ("integer parameters", layer.parameter_names, layer.norm and layer.norm.attrs)
    return [derived((recipe, position), partial(compute, position), *constants) for position in range(3)]


def _layer(name: str, emit: Emitter, node: Node, attrs: Attrs) -> Sequence[Value] | None:
    layer, y = FusedLayer.of(name, attrs), node.outputs[0]
    given, own = dict(zip(layer.input_names, node.inputs)), layer.product.attrs
    constants = [found for name in layer.parameter_names if (found := given[name].constant)]
    (filters, *taps), is_dense = given["weight"].shape, name == DENSE
    if not attrs.quantized or len(constants) < len(layer.parameter_names):
        return None
    if given["weight"].size // filters > _DEEPEST or not (is_dense or len(taps) == 3):
        return None

    def image(value: Value, channels: int) -> Value:
        return emit.reshape(value, (value.size // channels, channels, 1, 1)) if is_dense else value

    def pair(attribute: str, default: int) -> Pair:
        first, second = getattr(own, attribute, ()) or (default, default)
        return first, second

    def ranged(name: str, channels: int) -> list[Value]:
        return [image(given[name], channels), given[f"min_{name}"], given[f"max_{name}"]]

    clips = _clips(layer)
    has_residual = clips is not None and layer.has_sum
    ends = _range(layer.calibration) if clips and layer.calibration and y.dtype in BYTES else []
    weight, steps, bias = _parameters(layer, constants)
    product = IntegerProduct(
        weight, steps, bias, pair("kernel", 1), pair("stride", 1), pair("pad", 0), pair("dilate", 1),
        getattr(own, "num_group", 1), has_residual, *(clips or (UNBOUNDED, UNBOUNDED)),
    )  # fmt: skip
    inputs = [*ranged("data", taps[0]), *(ranged("sum", filters) if has_residual else ()), *ends]
    shape = (y.size // filters, filters, 1, 1) if is_dense else y.shape
    result = emit.reshape(emit(product, inputs, shape, y.dtype if ends else dtypes.float32), y.shape)
    if ends:
        return [result, *ends]
    for step in () if clips else layer.steps:
        added = [
            emit(Conversion(), [given[key] for key in ("sum", "min_sum", "max_sum")], y.shape)
            for _ in step.inputs[1:]
        ]
        result = emit.call(operator_name(step), result, *added, **step.text)
    if y.dtype is dtypes.float32:
        return [result]
    if layer.calibration is not None:
        ends = _range(layer.calibration)
        return [emit(Conversion(), [result, *ends], y.shape, y.dtype), *ends]
    outputs = tuple(Value(value.shape, value.dtype) for value in node.outputs)
    return emit.builder.add(Node(node.name, WideResult(), (result,), outputs))


_RULES: dict[str, Callable[[Emitter, Node, Attrs], Sequence[Value] | None]] = {
    "_contrib_quantize_v2": _quantize,
    "_contrib_dequantize": _dequantize,
    "_contrib_quantized_pooling": _pooling,
    "_contrib_quantized_flatten": _flatten,
    CONVOLUTION: partial(_layer, CONVOLUTION),
    DENSE: partial(_layer, DENSE),
}


def expose_integers(graph: Graph) -> Graph:
    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in _RULES:
            return None
        if not all(value.size for value in (*node.inputs, *node.outputs)):
            return None
        return _RULES[call.signature.name](Emitter(builder, node.name), node, call.attrs)

    return rewrite(graph, rule)
