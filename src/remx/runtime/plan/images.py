"""Kernels for the operations that train convolutional networks. Images stay channels-last throughout."""

from remx.core import dtypes
from remx.graph.images import (
    ConvDataGradient,
    ConvWeightGradient,
    ConvWindow,
    LiveConv,
    MarkedMaxima,
    PoolWindow,
    Statistics,
    Unpool,
)
from remx.graph.typed import Node, Value
from remx.kernels.conv import ConvSpec, training
from remx.kernels.pool import Pool
from remx.kernels.pool_gradient import MarkedMaxPool, PoolGradient
from remx.kernels.statistics import ChannelSums
from remx.runtime.plan.contractions import epilogue_of, image_of
from remx.runtime.plan.places import with_last
from remx.runtime.plan.steps import Schedule, lowers


def _spec(
    schedule: Schedule, window: ConvWindow, x: Value, y: Value, x_stride: int, y_stride: int
) -> ConvSpec:
    """An `x_stride` of 0 stands for a planar input."""
    batch, channels, height, width = x.shape
    return ConvSpec(
        batch, height, width, channels, y.shape[1], window.kernel, window.stride, window.pad, window.dilation,
        window.groups, x_stride, y_stride, not x_stride, schedule.winograd,
    )  # fmt: skip


@lowers(LiveConv)
def _convolution(schedule: Schedule, node: Node, conv: LiveConv) -> None:
    (x, weight, *_), (y,) = node.inputs, node.outputs
    source, x_stride = image_of(schedule, x, conv.window.groups == 1)
    epilogue, operands, _ = epilogue_of(schedule, node, conv)
    out, y_stride = schedule.rows_for(y, 1)
    kernel = training.select_forward(_spec(schedule, conv.window, x, y, x_stride, y_stride), epilogue)
    schedule.native(node.name, kernel, [source, schedule.contiguous(weight), out, *operands], out)


@lowers(ConvDataGradient)
def _data_gradient(schedule: Schedule, node: Node, conv: ConvDataGradient) -> None:
    (y, weight, *_), (x,) = node.inputs, node.outputs
    source, y_stride = schedule.rows_of(y, 1)
    epilogue, operands, _ = epilogue_of(schedule, node, conv)
    out, x_stride = schedule.rows_for(x, 1)
    kernel = training.select_data_gradient(_spec(schedule, conv.window, x, y, x_stride, y_stride), epilogue)
    schedule.native(node.name, kernel, [source, schedule.contiguous(weight), out, *operands], out)


@lowers(ConvWeightGradient)
def _weight_gradient(schedule: Schedule, node: Node, conv: ConvWeightGradient) -> None:
    (x, y), (weight,) = node.inputs, node.outputs
    (source, x_stride), (gradient, y_stride) = (
        image_of(schedule, x, conv.window.groups == 1),
        schedule.rows_of(y, 1),
    )
    out = schedule.places[weight] = schedule.fresh(weight, range(4))
    kernel = training.select_weight_gradient(_spec(schedule, conv.window, x, y, x_stride, y_stride))
    schedule.native(node.name, kernel, [source, gradient, out], out)


def pool_kernel(window: PoolWindow, x: Value, y: Value, x_stride: int, y_stride: int) -> Pool:
    batch, channels, height, width = x.shape
    return Pool(
        window.kind, batch, (height, width), channels, (y.shape[2], y.shape[3]), window.window, window.stride,
        window.pad, window.count_include_pad, x_stride, y_stride,
    )  # fmt: skip


@lowers(MarkedMaxima)
def _marked_maxima(schedule: Schedule, node: Node, pooling: MarkedMaxima) -> None:
    (x, *vectors), (y, marks) = node.inputs, node.outputs
    (source, x_stride), (out, y_stride) = schedule.rows_of(x, 1), schedule.rows_for(y, 1)
    chosen = schedule.places[marks] = schedule.fresh(marks, with_last(1, 4))
    pool = pool_kernel(pooling.window, x, y, x_stride, y_stride)
    kernel = MarkedMaxPool(pool, dtypes.name(marks.dtype), pooling.prologue)
    schedule.native(node.name, kernel, [source, *map(schedule.contiguous, vectors), out, chosen], out, chosen)


@lowers(Unpool)
def _unpool(schedule: Schedule, node: Node, pooling: Unpool) -> None:
    (y, *marks), (x,) = node.inputs, node.outputs
    (source, y_stride), (out, x_stride) = schedule.rows_of(y, 1), schedule.rows_for(x, 1)
    pool = pool_kernel(pooling.window, x, y, x_stride, y_stride)
    kernel = PoolGradient(pool, *(dtypes.name(value.dtype) for value in marks))
    schedule.native(node.name, kernel, [source, *map(schedule.place, marks), out], out)


@lowers(Statistics)
def _statistics(schedule: Schedule, node: Node, sums: Statistics) -> None:
    x = node.inputs[0]
    channels, sources, strides = x.shape[sums.axis], [], []
    for position, value in enumerate(node.inputs):
        place, stride = (
            schedule.rows_of(value, sums.axis) if value.shape == x.shape else (schedule.contiguous(value), 0)
        )
        sources.append(place)
        strides.append(0 if position in sums.sampled else stride)
    results = [schedule.fresh(y, range(len(y.shape))) for y in node.outputs]
    schedule.places.update(zip(node.outputs, results))
    kernel = ChannelSums(sums.terms, sums.results, x.size // channels, channels, tuple(strides))
    schedule.native(node.name, kernel, [*sources, *results], *results)
