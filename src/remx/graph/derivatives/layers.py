"""Gradients of softmax, layer normalization and lookups."""

from collections.abc import Sequence

from remx.core import dtypes
from remx.graph.derivatives.products import column_sums
from remx.graph.derivatives.rule import Backward, RowSum, Share, derivative, gradient
from remx.graph.emit import Emitter
from remx.graph.operations import AddRows, Call, LayerNormGradient
from remx.graph.typed import Node, Value
from remx.registry import Attrs
from remx.scalar import functions as f

_EXACT_POSITIONS = 1 << 24  # in float32
# Below this many elements, masking and summing them all takes less time than a trip to ATen.
_SMALL_PICK = 1 << 15


def _collapsed(x: Value, axis: int) -> tuple[int, ...]:
    return tuple(1 if other == axis % len(x.shape) else size for other, size in enumerate(x.shape))


@gradient("softmax", "log_softmax")
def _softmax(node: Node, attrs: Attrs) -> Backward | None:
    assert isinstance(node.operation, Call)
    (y,), log = node.outputs, node.operation.signature.name == "log_softmax"
    if len(node.inputs) > 1 or not node.inputs[0].shape:
        return None
    rows, temperature = _collapsed(y, attrs.axis), attrs.temperature or 1

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        if log:
            share = emit.map(lambda g, y, total: g - f.exp(y) * total, grad, y, emit.sum_to(grad, rows))
        else:
            weighted = emit.sum_to(emit.map(lambda g, y: g * y, grad, y), rows)
            share = emit.map(lambda g, y, mean: y * (g - mean), grad, y, weighted)
        return [share if temperature == 1 else emit.map(lambda g: g / temperature, share)]

    return backward


@gradient("LayerNorm")
def _layer_norm(node: Node, attrs: Attrs) -> Backward | None:
    x, gamma, _ = node.inputs
    if len(node.outputs) > 1 or attrs.axis not in (-1, len(x.shape) - 1):
        return None
    matrix = (x.size // gamma.size, gamma.size)

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        share, scaled = emit.several(LayerNormGradient(attrs.eps), [x, gamma, grad], [x.shape, x.shape])
        return [share, *(RowSum(column_sums, (emit.reshape(terms, matrix),)) for terms in (scaled, grad))]

    return backward


@gradient("Embedding")
def _embedding(node: Node, attrs: Attrs) -> Backward | None:
    indices, weight = node.inputs
    if indices.dtype not in AddRows.INDEX_DTYPES:
        return None

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        flat = [emit.reshape(indices, (indices.size,)), emit.reshape(grad, (indices.size, attrs.output_dim))]
        return [None, emit(AddRows(), flat, weight.shape)]

    return backward


@derivative("pick")
def _pick(emit: Emitter, node: Node, attrs: Attrs) -> tuple[Sequence[Value], Backward] | None:
    (x, index), (y,) = node.inputs, node.outputs
    size, rows = x.shape[attrs.axis], _collapsed(x, attrs.axis)
    if attrs.mode != "clip" or size > _EXACT_POSITIONS or index.dtype is dtypes.float64:
        return None
    if index.dtype is not dtypes.float32:
        index = emit.call("Cast", index, dtype="float32")
    along = emit.positions((size, *[1] * (len(x.shape) - 1 - attrs.axis % len(x.shape))))

    def picked(emit: Emitter, values: Value) -> Value:
        return emit.map(
            lambda v, i, at: f.where(f.equal(f.where(i > 0, f.minimum(f.trunc(i), size - 1), 0), at), v, 0),
            values,
            emit.reshape(index, rows),
            along,
        )

    if x.size < _SMALL_PICK:
        y = emit.reshape(emit.sum_to(picked(emit, x), rows), y.shape)
    else:
        emit.builder.add(node)
    return [y], lambda emit, grad: [picked(emit, emit.reshape(grad, rows))]
