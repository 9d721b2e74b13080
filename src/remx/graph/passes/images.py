"""Convolution, batch normalization and pooling where parameters change between calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from remx.core.shapes import Shape
from remx.graph.emit import Emitter
from remx.graph.images import (
    BATCH_NORMS,
    ConvDataGradient,
    ConvWindow,
    LiveConv,
    MarkedMaxima,
    PoolWindow,
    Statistics,
)
from remx.graph.operations import Assign, Call, Contraction, Map
from remx.graph.passes.fusion import composed, is_per_channel
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry import Attrs
from remx.scalar import expr
from remx.scalar import functions as f

CONVOLUTIONS: dict[str, Callable[[ConvWindow], Contraction]] = {
    "Convolution": LiveConv,
    "Deconvolution": ConvDataGradient,
}


def as_image(shape: Shape) -> Shape:
    """The shape of a convolution's operand, with a height of 1 if it has only a width."""
    return shape if len(shape) == 4 else (*shape[:2], 1, shape[2])


def _convolved(emit: Emitter, node: Node, operation: Contraction) -> Value:
    (x, weight, *biases), shape = node.inputs, node.outputs[0].shape
    operands = [emit.reshape(value, as_image(value.shape)) for value in (x, weight)]
    y = emit(operation, operands, as_image(shape))
    for bias in biases:
        y = emit.map(lambda y, bias: y + bias, y, emit.reshape(bias, (bias.size, 1, 1)))
    return emit.reshape(y, shape)


@dataclass(frozen=True)
class Normalized:
    """`output = (data - mean) * scale + beta`, where `scale` is gamma times `precision`."""

    output: Value
    axis: int
    mean: Value
    precision: Value  # 1 / sqrt(variance + eps)
    scale: Value


def normalized(emit: Emitter, node: Node, attrs: Attrs) -> Normalized:
    """Spell out a batch normalization that has one output. Its last step is a `Map`, free to be fused."""
    assert isinstance(node.operation, Call)
    x, *parameters = node.inputs
    axis = getattr(attrs, "axis", 1) % len(x.shape)
    vector = (x.shape[axis], *(1,) * (len(x.shape) - axis - 1))
    gamma, beta, mean, variance = (emit.reshape(value, vector) for value in parameters)
    if node.operation.uses_stored_statistics:
        precision = emit.map(lambda variance: 1 / f.sqrt(variance + attrs.eps), variance)
        scale = precision if attrs.fix_gamma else emit.map(lambda x, y: x * y, gamma, precision)
    else:
        states, moments = parameters[2:], _moments(axis, x.size // gamma.size, attrs)
        shapes = [vector] * 3 + [state.shape for state in states]
        mean, precision, scale, *moved = emit.several(moments, [x, x, gamma, *states], shapes)
        for pair in zip(states, moved):
            emit.several(Assign(), pair, [])
    y = emit.map(lambda x, mean, scale, beta: (x - mean) * scale + beta, x, mean, scale, beta)
    return Normalized(y, axis, mean, precision, scale)


def _moments(axis: int, count: int, attrs: Attrs) -> Statistics:
    # Distances from one sample keep the variance exact however large the mean is.
    x, sample, gamma, old_mean, old_variance, distances, squares = map(expr.variable, range(7))
    distance, shift = x - sample, distances / count
    mean, variance = sample + shift, f.maximum(squares / count - shift * shift, 0)
    precision = 1 / f.sqrt(variance + attrs.eps)
    moved = (
        old * attrs.momentum + new * (1 - attrs.momentum)
        for old, new in ((old_mean, mean), (old_variance, variance))
    )
    results = (mean, precision, precision if attrs.fix_gamma else precision * gamma, *moved)
    return Statistics(axis, (distance, distance * distance), results, sampled=(1,))


def expose_layers(graph: Graph) -> Graph:
    """The float32 convolutions and batch normalizations that constant weights did not take care of."""

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call, emit = node.operation, Emitter(builder, node.name)
        if not isinstance(call, Call) or len(node.outputs) > 1 or not node.is_float32:
            return None
        if (kind := CONVOLUTIONS.get(call.signature.name)) and node.inputs[1].constant is None:
            window = ConvWindow.of(node, call.attrs)
            return None if window is None else [_convolved(emit, node, kind(window))]
        return [normalized(emit, node, call.attrs).output] if call.signature.name in BATCH_NORMS else None

    return rewrite(graph, rule)


def forward_assignments(graph: Graph) -> Graph:
    """State is written when the call ends, so a layer that is used again must read the value in waiting."""
    waiting: dict[Value, Value] = {}

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        if isinstance(node.operation, Assign):
            state, new = node.inputs
            waiting[state] = new
            return None
        return builder.add(replace(node, inputs=tuple(waiting.get(value, value) for value in node.inputs)))

    return rewrite(graph, rule)


def pool_before_relu(graph: Graph) -> Graph:
    """In training, max pooling goes before a ReLU, whose gradient then needs only the small result.

    The two commute, and so do their gradients: where the ReLU would have made a tie, its slope is 0.
    """
    uses = graph.uses()

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name != "Pooling" or not call.training:
            return None
        (x,), (y,), window = node.inputs, node.outputs, PoolWindow.of(node, call.attrs)
        before = builder.producers.get(x)
        if not (before and window and window.always_picks(node)) or uses[x] > 1:
            return None
        if not isinstance(before.operation, Call) or not _is_relu(before.operation):
            return None
        pooled = builder.emit(node.name, call, before.inputs, y.shape, y.dtype)
        return [Emitter(builder, before.name).call("relu", pooled)]

    return rewrite(graph, rule)


def _is_relu(call: Call) -> bool:
    return call.signature.name == "relu" or getattr(call.attrs, "act_type", None) == "relu"


def fuse_pool_prologues(graph: Graph) -> Graph:
    """Max pooling takes over a per-channel `Map` before it, such as the end of a batch normalization."""
    uses = graph.uses()

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        if not isinstance(node.operation, MarkedMaxima):
            return None
        (x,) = node.inputs
        before = builder.producers.get(x)
        if before is None or not isinstance(before.operation, Map) or before.outputs != (x,) or uses[x] > 1:
            return None
        sources = [value for value in before.inputs if not is_per_channel(value, x, 1)]
        if [value.shape for value in sources] != [x.shape] or any(
            v.dtype is not x.dtype for v in before.inputs
        ):
            return None
        (formula,), inputs = composed([before], [x], sources)
        fused = replace(node.operation, prologue=formula)
        return builder.add(Node(f"{before.name}+{node.name}", fused, tuple(inputs), node.outputs))

    return rewrite(graph, rule)
