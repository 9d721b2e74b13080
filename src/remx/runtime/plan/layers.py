"""Generated kernels for the operators between the contractions, so that data stays in one layout.

Each rule either schedules its node and returns True, or leaves it to ATen.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from remx.core import dtypes
from remx.graph.operations import Call
from remx.graph.typed import Node, Value
from remx.kernels.normalize import LRN, LayerNorm, Softmax
from remx.kernels.pool import Pool
from remx.kernels.reduce import Reduce
from remx.registry import Attrs
from remx.runtime.plan.places import Home
from remx.runtime.plan.steps import Schedule


def _pooling(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    (x,), (y,) = node.inputs, node.outputs
    source = schedule.place(x)
    if len(x.shape) != 4 or attrs.layout not in (None, "NCHW") or (x_stride := source.row_stride(1)) is None:
        return False
    if attrs.pool_type == "lp" or (attrs.pooling_convention == "same" and not attrs.global_pool):
        return False
    batch, channels, height, width = x.shape
    geometry = (attrs.kernel, attrs.stride[:2] or (1, 1), attrs.pad[:2] or (0, 0))
    window, stride, pad = ((height, width), (1, 1), (0, 0)) if attrs.global_pool else geometry
    out, out_stride = schedule.rows_for(y, 1)
    kernel = Pool(
        attrs.pool_type, batch, (height, width), channels, (y.shape[2], y.shape[3]), window, stride, pad,
        attrs.count_include_pad is not False, x_stride, out_stride,
    )  # fmt: skip
    schedule.native(node.name, kernel, [source, out], out)
    return True


def _along_rows(
    schedule: Schedule, node: Node, axis: int, make: Callable[..., Softmax | LayerNorm | LRN]
) -> bool:
    """Schedule `make(rows, width, x_stride=, out_stride=)`, if the input already lies along `axis`."""
    x, *parameters = node.inputs
    source = schedule.place(x)
    if not x.shape or (x_stride := source.row_stride(axis)) is None:
        return False
    vectors = [schedule.rows_of(vector, 0)[0] for vector in parameters]
    out, out_stride = schedule.rows_for(node.outputs[0], axis)
    kernel = make(x.size // x.shape[axis], x.shape[axis], x_stride=x_stride, out_stride=out_stride)
    schedule.native(node.name, kernel, [source, *vectors, out], out, overwritable=[source])
    return True


def _softmax(schedule: Schedule, node: Node, attrs: Attrs, log: bool = False) -> bool:
    if len(node.inputs) > 1 or (attrs.temperature is not None and not attrs.temperature > 0):
        return False
    scale = 1 / (attrs.temperature or 1)
    return _along_rows(schedule, node, attrs.axis, partial(Softmax, scale=scale, log=log))


def _softmax_activation(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    ndim = len(node.inputs[0].shape)
    return (ndim == 2 or (ndim > 2 and attrs.mode == "channel")) and _along_rows(schedule, node, 1, Softmax)


def _layer_norm(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    return _along_rows(schedule, node, attrs.axis, partial(LayerNorm, eps=attrs.eps))


def _lrn(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    make = partial(LRN, size=attrs.nsize, alpha=attrs.alpha, beta=attrs.beta, knorm=attrs.knorm)
    return attrs.nsize % 2 == 1 and _along_rows(schedule, node, 1, make)


def _reduction(kind: str) -> Callable[[Schedule, Node, Attrs], bool]:
    def rule(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
        source, (y,) = schedule.place(node.inputs[0]), node.outputs
        if source.buffer.home is not Home.ARENA or source.step_over(source.order) != 1 or attrs.exclude:
            return False
        axes = range(len(source.shape))
        reduced = {axis % len(axes) for axis in attrs.axis or axes}
        order = [axis for axis in source.order if source.shape[axis] > 1]
        span = [position for position, axis in enumerate(order) if axis in reduced]
        kept = [axis for axis in order if axis not in reduced]
        # The reduced axes must be neighbours in memory, and the others already in the output's order.
        if not span or span[-1] - span[0] >= len(span) or kept != sorted(kept):
            return False
        parts = order[: span[0]], order[span[0] : span[-1] + 1], order[span[-1] + 1 :]
        kernel = Reduce(kind, *(math.prod(source.shape[axis] for axis in part) for part in parts))
        out = schedule.places[y] = schedule.fresh(y, range(len(y.shape)))
        schedule.native(node.name, kernel, [source, out], out)
        return True

    return rule


def _upsampling(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    source, (y,) = schedule.place(node.inputs[0]), node.outputs
    if attrs.sample_type != "nearest" or len(node.inputs) > 1 or source.row_stride(1) is None:
        return False
    out, _ = schedule.rows_for(y, 1)
    (*outer, height, width), k = source.shape, attrs.scale
    shape = (*outer, height, k, width, k)
    (*a, row_in, column_in), (*b, row, column) = source.strides, out.strides
    repeated = replace(source, shape=shape, strides=(*a, row_in, 0, column_in, 0))
    schedule.copy(
        node.name, repeated, replace(out, shape=shape, strides=(*b, row * k, row, column * k, column))
    )
    return True


def _concat(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    parts, (y,) = list(map(schedule.place, node.inputs)), node.outputs
    if not (computed := [part for part in parts if part.buffer.home is Home.ARENA]):
        return False
    whole = schedule.places[y] = schedule.destination(y, computed[0].order)
    axis, start = attrs.dim % len(y.shape), 0
    for part in parts:
        target = whole.narrow(axis, start, part.shape[axis])
        if part != target:
            schedule.copy(node.name, part, target)
        start += part.shape[axis]
    return True


_RULES: dict[str, Callable[[Schedule, Node, Attrs], bool]] = {
    "Pooling": _pooling,
    "softmax": _softmax,
    "log_softmax": partial(_softmax, log=True),
    "SoftmaxActivation": _softmax_activation,
    "LayerNorm": _layer_norm,
    "LRN": _lrn,
    "UpSampling": _upsampling,
    "Concat": _concat,
    **{kind: _reduction(kind) for kind in ("sum", "mean", "max", "min")},
}


def schedule_layer(schedule: Schedule, node: Node, call: Call) -> bool:
    def suits(value: Value) -> bool:
        return value.dtype is dtypes.float32 and value.size > 0

    rule = _RULES.get(call.signature.name)
    if rule is None or len(node.outputs) > 1 or not all(map(suits, (*node.inputs, *node.outputs))):
        return False
    return rule(schedule, node, call.attrs)
