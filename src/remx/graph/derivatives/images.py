"""Gradients of convolution, batch normalization and pooling."""

from collections.abc import Sequence

from remx.graph.derivatives.rule import Backward, Share, derivative, gradient
from remx.graph.emit import Emitter
from remx.graph.images import (
    BATCH_NORMS,
    ConvDataGradient,
    ConvWeightGradient,
    ConvWindow,
    LiveConv,
    MarkedMaxima,
    PoolWindow,
    Statistics,
    Unpool,
)
from remx.graph.operations import Call
from remx.graph.passes.images import CONVOLUTIONS, as_image, normalized
from remx.graph.typed import Node, Value
from remx.registry import Attrs
from remx.scalar import expr


@gradient(*CONVOLUTIONS)
def _convolution(node: Node, attrs: Attrs) -> Backward | None:
    assert isinstance(node.operation, Call)
    if (window := ConvWindow.of(node, attrs)) is None:
        return None
    is_transposed = node.operation.signature.name == "Deconvolution"
    back = LiveConv(window) if is_transposed else ConvDataGradient(window)

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        x, weight, grad = (emit.reshape(value, as_image(value.shape)) for value in (*node.inputs[:2], grad))
        term, total = map(expr.variable, range(2))
        biases = [emit(Statistics(1, (term,), (total,)), [grad], bias.shape) for bias in node.inputs[2:]]
        # The data's gradient comes last, to be in cache for the layer before.
        of_weight = emit(ConvWeightGradient(window), [grad, x] if is_transposed else [x, grad], weight.shape)
        return [emit(back, [grad, weight], x.shape), of_weight, *biases]

    return backward


@derivative(*BATCH_NORMS)
def _batch_norm(emit: Emitter, node: Node, attrs: Attrs) -> tuple[Sequence[Value], Backward] | None:
    assert isinstance(node.operation, Call)
    if len(node.outputs) > 1:
        return None
    (x, gamma, *_), is_frozen = node.inputs, node.operation.uses_stored_statistics
    layer, count = normalized(emit, node, attrs), x.size // gamma.size

    data, g, mean, precision, total, moment = map(expr.variable, range(6))
    of_gamma = expr.constant(0) if attrs.fix_gamma else moment * precision
    results = of_gamma, total, total / count, moment * precision * precision / count
    sums = Statistics(layer.axis, (g, g * (data - mean)), results)

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        shapes = [gamma.shape] * 2 + [layer.mean.shape] * 2
        *shares, offset, slope = emit.several(sums, [x, grad, layer.mean, layer.precision], shapes)
        if is_frozen:
            return [emit.map(lambda g, scale: g * scale, grad, layer.scale), *shares]
        # The batch's own statistics take away whatever part of the gradient is linear in the data.
        share = emit.map(
            lambda x, g, mean, slope, offset, scale: (g - offset - (x - mean) * slope) * scale,
            x, grad, layer.mean, slope, offset, layer.scale,
        )  # fmt: skip
        return [share, *shares]

    return [layer.output], backward


@derivative("Pooling")
def _pooling(emit: Emitter, node: Node, attrs: Attrs) -> tuple[Sequence[Value], Backward] | None:
    (x,), (y,), window = node.inputs, node.outputs, PoolWindow.of(node, attrs)
    if window is None or (window.kind == "max" and not window.always_picks(node)):
        return None
    marks = []
    if window.kind == "max":
        marks.append(Value(y.shape, window.mark_dtype))
        node = Node(node.name, MarkedMaxima(window), node.inputs, (y, *marks))
    emit.builder.add(node)
    return [y], lambda emit, grad: [emit(Unpool(window), [grad, *marks], x.shape)]
