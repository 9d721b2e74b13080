"""Finds the float32 convolutions and matrix products that generated kernels run, and folds BatchNorm away."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from remx.core import dtypes
from remx.graph.constants import Constant, derived
from remx.graph.emit import Emitter
from remx.graph.images import BATCH_NORMS, pair
from remx.graph.operations import Call, Conv, Linear, Map, MatMul
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry import Attrs
from remx.scalar import expr


def _parameters(node: Node) -> tuple[Constant, Constant | None] | None:
    _, weight, *bias = (value.constant for value in node.inputs)
    return None if weight is None or None in bias else (weight, bias[0] if bias else None)


def _holds_bfloat16(node: Node) -> bool:
    return isinstance(node.operation, Call) and node.operation.holds_bfloat16


def _convolution(emit: Emitter, node: Node, attrs: Attrs) -> Value | None:
    if (
        (parameters := _parameters(node)) is None
        or attrs.layout not in (None, "NCHW")
        or len(attrs.kernel) != 2
    ):
        return None

    geometry = pair(attrs.kernel, 1), pair(attrs.stride, 1), pair(attrs.pad, 0), pair(attrs.dilate, 1)
    conv = Conv(*parameters, *geometry, attrs.num_group, holds_bfloat16=_holds_bfloat16(node))
    return emit(conv, node.inputs[:1], node.outputs[0].shape)


def _times_matrix(emit: Emitter, rows: Value, matrix: Value, transposed: bool) -> Value:
    shape = (*rows.shape[:-1], matrix.shape[not transposed])
    if matrix.constant is not None:
        weight = matrix.constant if transposed else derived("transposed", torch.t, matrix.constant)
        return emit(Linear(weight, None), [rows], shape)
    return emit(MatMul(), [rows, emit.permute(matrix, 1, 0) if transposed else matrix], shape)


def _fully_connected(emit: Emitter, node: Node, attrs: Attrs) -> Value | None:
    (x, weight, *bias), shape = node.inputs, node.outputs[0].shape
    rows = emit.reshape(x, (*shape[:-1], weight.shape[1]))
    if (parameters := _parameters(node)) is not None:
        return emit(Linear(*parameters, holds_bfloat16=_holds_bfloat16(node)), [rows], shape)
    product = _times_matrix(emit, rows, weight, transposed=True)
    return emit.map(operator.add, product, emit.reshape(bias[0], shape[-1:])) if bias else product


def _suits_aten(node: Node) -> bool:
    """Its matrix-vector product is quicker, once that outweighs leaving the generated kernels."""
    return 1 in node.outputs[0].shape[-2:] and max(x.size for x in node.inputs) >= 1 << 16


def _batch_dot(emit: Emitter, node: Node, attrs: Attrs) -> Value | None:
    left, right = node.inputs
    if len(left.shape) != len(right.shape) or len(left.shape) < 2 or _suits_aten(node):
        return None
    batch = (1, 1, *left.shape[:-2])
    stacks = []
    for x, transposed in ((left, attrs.transpose_a), (right, attrs.transpose_b)):
        stack = emit.reshape(x, (math.prod(batch[:-1]), batch[-1], *x.shape[-2:]))
        stacks.append(emit.permute(stack, 0, 1, 3, 2) if transposed else stack)
    product = emit(MatMul(), stacks, (*stacks[0].shape[:3], stacks[1].shape[3]))
    return emit.reshape(product, node.outputs[0].shape)


def _dot(emit: Emitter, node: Node, attrs: Attrs) -> Value | None:
    left, right = node.inputs
    if len(right.shape) != 2 or len(left.shape) < 2 or (attrs.transpose_a and len(left.shape) > 2):
        return None
    if right.constant is None and _suits_aten(node):
        return None
    return _times_matrix(
        emit, emit.permute(left, 1, 0) if attrs.transpose_a else left, right, attrs.transpose_b
    )


_RULES: dict[str, Callable[[Emitter, Node, Attrs], Value | None]] = {
    "Convolution": _convolution,
    "FullyConnected": _fully_connected,
    "batch_dot": _batch_dot,
    "dot": _dot,
}


def expose_contractions(graph: Graph) -> Graph:
    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in _RULES or not node.is_float32:
            return None
        result = _RULES[call.signature.name](Emitter(builder, node.name), node, call.attrs)
        return None if result is None else [result]

    return rewrite(graph, rule)


def fold_batch_norms(graph: Graph) -> Graph:
    """With stored statistics, BatchNorm goes into the weights before it, or else becomes a `Map`."""
    uses = graph.uses()

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in BATCH_NORMS:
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
