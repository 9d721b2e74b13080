"""Gradients of the operators that move elements, and of sums."""

import torch

from remx.core.memory import shares_memory
from remx.core.shapes import Shape
from remx.graph.derivatives.rule import Backward, Share, gradient
from remx.graph.emit import Emitter
from remx.graph.operations import Call
from remx.graph.typed import Node, Value
from remx.registry import Attrs


def _probed(node: Node, shape: Shape) -> tuple[torch.Tensor, torch.Tensor]:
    """A tensor of `shape` that is never read, and what the node's operator makes of it."""
    assert isinstance(node.operation, Call)
    probe = torch.empty(shape, dtype=torch.uint8, device="cpu")
    others = [probe.new_empty(()).expand(value.shape) for value in node.inputs[1:]]
    return probe, node.operation.signature.op.compute(probe, *others, **vars(node.operation.attrs))


def _with(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@gradient("transpose", "SwapAxis", "_np_transpose")
def _transposition(node: Node, attrs: Attrs) -> Backward | None:
    if not 0 < (rank := len(node.inputs[0].shape)) <= 16:
        return None
    probe, moved = _probed(node, (2,) * rank)
    back = [moved.stride().index(stride) for stride in probe.stride()]
    return lambda emit, grad: [emit.permute(grad, *back)]


@gradient("slice", "slice_axis", "slice_like")
def _slice(node: Node, attrs: Attrs) -> Backward | None:
    whole = node.inputs[0].shape
    probe, part = _probed(node, whole)
    if not shares_memory(part, probe) or part.stride() != probe.stride():
        return None  # it steps or reverses
    starts = [int(part.storage_offset()) // stride % size for stride, size in zip(probe.stride(), whole)]

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        for axis, (start, size) in enumerate(zip(starts, whole)):
            before, after = (
                [emit.zeros(_with(grad.shape, axis, gap))] if gap else []
                for gap in (start, size - start - grad.shape[axis])
            )
            grad = emit.concat([*before, grad, *after], axis)
        return [grad]

    return backward


@gradient("SliceChannel", "_split_v2")
def _split(node: Node, attrs: Attrs) -> Backward:
    whole = node.inputs[0].shape
    axis = attrs.axis % len(whole)
    parts = [_with(whole, axis, part.size * whole[axis] // node.inputs[0].size) for part in node.outputs]

    def backward(emit: Emitter, *grads: Value | None) -> list[Share]:
        filled = [
            emit.zeros(part) if grad is None else emit.reshape(grad, part) for grad, part in zip(grads, parts)
        ]
        return [emit.concat(filled, axis)]

    return backward


@gradient("Concat")
def _concat(node: Node, attrs: Attrs) -> Backward:
    axis = attrs.dim % len(node.outputs[0].shape)
    return lambda emit, grad: emit.split(grad, [part.shape[axis] for part in node.inputs], axis)


@gradient("broadcast_to", "broadcast_axis", "broadcast_like", "_npi_broadcast_to")
def _broadcast(node: Node, attrs: Attrs) -> Backward:
    return lambda emit, grad: [emit.sum_to(grad, node.inputs[0].shape)]


@gradient("sum", "mean")
def _sum(node: Node, attrs: Attrs) -> Backward:
    assert isinstance(node.operation, Call)
    (x,), (y,), axes = node.inputs, node.outputs, node.operation.reduced_axes
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = x.size // y.size if node.operation.signature.name == "mean" else 1

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        return [emit.map(lambda g: g / count if count > 1 else g, emit.reshape(grad, kept), shape=x.shape)]

    return backward
