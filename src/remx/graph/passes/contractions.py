"""Finds the float32 convolutions and matrix products that generated kernels run, and folds BatchNorm away."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import Shape
from remx.graph.constants import Constant, derived
from remx.graph.operations import Call, Conv, Linear, Map, MatMul, Operation, Pair, View, reshape
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry import Attrs
from remx.scalar import expr


class _Emitter:
    """Adds float32 nodes in the name of the one they replace."""

    def __init__(self, builder: Builder, name: str) -> None:
        self.builder, self.name = builder, name

    def __call__(self, operation: Operation, inputs: Sequence[Value], shape: Shape) -> Value:
        return self.builder.emit(self.name, operation, inputs, shape, dtypes.float32)

    def reshape(self, x: Value, shape: Shape) -> Value:
        return x if x.shape == shape else self(reshape(shape), [x], shape)

    def permute(self, x: Value, *axes: int) -> Value:
        view = View(f"permute{list(axes)}", lambda tensor: [tensor.permute(axes)])
        return self(view, [x], tuple(x.shape[axis] for axis in axes))

    def matmul(self, left: Value, right: Value) -> Value:
        return self(MatMul(), [left, right], (*left.shape[:3], right.shape[3]))


def _parameters(node: Node) -> tuple[Constant, Constant | None] | None:
    _, weight, *bias = (value.constant for value in node.inputs)
    return None if weight is None or None in bias else (weight, bias[0] if bias else None)


def _convolution(emit: _Emitter, node: Node, attrs: Attrs) -> Value | None:
    if (
        (parameters := _parameters(node)) is None
        or attrs.layout not in (None, "NCHW")
        or len(attrs.kernel) != 2
    ):
        return None

    def pair(given: Sequence[int], default: int) -> Pair:
        return (given[0], given[1]) if given else (default, default)

    geometry = pair(attrs.kernel, 1), pair(attrs.stride, 1), pair(attrs.pad, 0), pair(attrs.dilate, 1)
    return emit(Conv(*parameters, *geometry, attrs.num_group), node.inputs[:1], node.outputs[0].shape)


def _fully_connected(emit: _Emitter, node: Node, attrs: Attrs) -> Value | None:
    if (parameters := _parameters(node)) is None:
        return None
    shape = node.outputs[0].shape
    return emit(
        Linear(*parameters), [emit.reshape(node.inputs[0], (*shape[:-1], node.inputs[1].shape[1]))], shape
    )


def _product(emit: _Emitter, node: Node, attrs: Attrs) -> Value | None:
    """`batch_dot`, or `dot` of two matrices."""
    left, right = node.inputs
    if len(left.shape) != len(right.shape) or len(left.shape) < 2:
        return None
    if len(left.shape) == 2 and right.constant is not None and not attrs.transpose_a:
        weight = right.constant if attrs.transpose_b else derived("transposed", torch.t, right.constant)
        return emit(Linear(weight, None), [left], node.outputs[0].shape)
    if 1 in node.outputs[0].shape[-2:]:  # ATen's matrix-vector product is quicker
        return None
    batch = (1, 1, *left.shape[:-2])
    stacks = []
    for x, transposed in ((left, attrs.transpose_a), (right, attrs.transpose_b)):
        stack = emit.reshape(x, (math.prod(batch[:-1]), batch[-1], *x.shape[-2:]))
        stacks.append(emit.permute(stack, 0, 1, 3, 2) if transposed else stack)
    return emit.reshape(emit.matmul(*stacks), node.outputs[0].shape)


def _dot(emit: _Emitter, node: Node, attrs: Attrs) -> Value | None:
    return _product(emit, node, attrs) if len(node.inputs[0].shape) == 2 else None


_RULES: dict[str, Callable[[_Emitter, Node, Attrs], Value | None]] = {
    "Convolution": _convolution,
    "FullyConnected": _fully_connected,
    "batch_dot": _product,
    "dot": _dot,
}


def expose_contractions(graph: Graph) -> Graph:
    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in _RULES:
            return None
        if not all(value.dtype is dtypes.float32 and value.size for value in (*node.inputs, *node.outputs)):
            return None
        result = _RULES[call.signature.name](_Emitter(builder, node.name), node, call.attrs)
        return None if result is None else [result]

    return rewrite(graph, rule)


def fold_batch_norms(graph: Graph) -> Graph:
    """With stored statistics, BatchNorm goes into the weights before it, or else becomes a `Map`."""
    uses = graph.uses()

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in ("BatchNorm", "_contrib_SyncBatchNorm"):
            return None
        (x, *rest), (output, *others), attrs = node.inputs, node.outputs, call.attrs
        parameters = [value.constant for value in rest if value.constant is not None]
        if not call.uses_stored_statistics or others or len(parameters) < 4 or x.dtype not in dtypes.FLOATS:
            return None
        gamma, beta, mean, variance = parameters
        axis = getattr(attrs, "axis", 1) % len(x.shape)

        def factor(gamma: Tensor, variance: Tensor) -> Tensor:
            return (variance.double() + attrs.eps).rsqrt() * (1 if attrs.fix_gamma else gamma)

        scale = derived(("scale", attrs.eps, attrs.fix_gamma), factor, gamma, variance)
        before = builder.producers.get(x)
        layer = before and before.operation
        if (
            before
            and isinstance(layer, Linear)
            and uses[x] == 1
            and layer.channel_axis % len(x.shape) == axis
        ):
            weight = derived("scaled weight", _scaled_weight, layer.weight, scale)
            bias = derived("scaled bias", _scaled_bias, scale, mean, beta, *filter(None, [layer.bias]))
            folded = replace(layer, weight=weight, bias=bias)
            return builder.add(Node(f"{before.name}+{node.name}", folded, before.inputs, node.outputs))

        shape, working = (x.shape[axis], *(1,) * (len(x.shape) - axis - 1)), dtypes.widened(x.dtype)
        vectors = [
            Value(shape, working, derived((shape, working), lambda v: v.to(working).reshape(shape), vector))
            for vector in (mean, scale, beta)
        ]
        data, centre, stretch, shift = map(expr.variable, range(4))
        formula = Map(((data - centre) * stretch + shift,), output.shape, (output.dtype,))
        return builder.add(Node(node.name, formula, (x, *vectors), node.outputs))

    return rewrite(graph, rule)


def _scaled_weight(weight: Tensor, scale: Tensor) -> Tensor:
    return weight * scale.float().reshape(-1, *[1] * (weight.ndim - 1))


def _scaled_bias(scale: Tensor, mean: Tensor, beta: Tensor, bias: Tensor | None = None) -> Tensor:
    return (((0 if bias is None else bias.reshape(-1)) - mean.double()) * scale + beta).float()
