"""Generated kernels for the operators between the contractions, so that data stays in one layout.

Each rule either schedules its node and returns True, or leaves it to ATen.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import groupby

from remx.core import dtypes
from remx.graph.images import PoolWindow
from remx.graph.operations import AddRows, Call, LayerNormGradient, SumTo
from remx.graph.typed import Node
from remx.kernels.normalize import LRN, LayerNorm, LayerNormBackward, Softmax
from remx.kernels.reduce import Reduce
from remx.kernels.rows import GatherRows, ScatterRows
from remx.registry import Attrs
from remx.runtime.plan.images import pool_kernel
from remx.runtime.plan.places import Buffer, Home, Place, dense_strides
from remx.runtime.plan.steps import Schedule, lowers


def _pooling(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    (x,), (y,) = node.inputs, node.outputs
    source, window = schedule.place(x), PoolWindow.of(node, attrs)
    if window is None or (x_stride := source.row_stride(1)) is None:
        return False
    out, out_stride = schedule.rows_for(y, 1)
    schedule.native(node.name, pool_kernel(window, x, y, x_stride, out_stride), [source, out], out)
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


def _reduction(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    assert isinstance(node.operation, Call)
    source = schedule.place(node.inputs[0])
    if source.buffer.home is not Home.ARENA or source.step_over(source.order) != 1:
        return False
    _reduce(schedule, node, node.operation.signature.name, node.operation.reduced_axes)
    return True


def _reduce(schedule: Schedule, node: Node, kind: str, axes: Collection[int]) -> None:
    """Reduce each run of `axes` that are neighbours in memory, from the outermost."""
    (x,), (y,) = node.inputs, node.outputs
    source = schedule.place(x)
    if source.step_over(source.order) not in (0, 1) or 0 in source.strides:
        source = schedule.copy_of(x, source.order)
    order = [axis for axis in source.order if x.shape[axis] > 1]
    runs = [
        (gone, math.prod(x.shape[axis] for axis in run)) for gone, run in groupby(order, axes.__contains__)
    ]
    outer = 1
    for position, (gone, size) in enumerate(runs):
        if gone:
            inner = math.prod(later for _, later in runs[position + 1 :])
            result = Place.of(Buffer((outer * inner,), y.dtype, Home.ARENA))
            schedule.native(node.name, Reduce(kind, outer, size, inner), [source, result], result)
            source = result
        else:
            outer *= size
    # The axes that remain keep their order in memory.
    kept = [axis for axis in order if axis not in axes]
    strides = dense_strides(x.shape, kept)
    steps = (strides[axis] for axis in sorted(kept))
    schedule.places[y] = replace(
        source, shape=y.shape, strides=tuple(next(steps) if n > 1 else 1 for n in y.shape)
    )


def _embedding(schedule: Schedule, node: Node, attrs: Attrs) -> bool:
    indices, table = node.inputs
    if indices.dtype not in AddRows.INDEX_DTYPES:
        return False
    sources = [schedule.contiguous(indices), schedule.contiguous(table)]
    out, stride = schedule.rows_for(node.outputs[0], -1)
    kernel = GatherRows(dtypes.name(indices.dtype), indices.size, table.shape[0], table.shape[1], stride)
    schedule.native(node.name, kernel, [*sources, out], out)
    return True


@lowers(AddRows)
def _add_rows(schedule: Schedule, node: Node, operation: AddRows) -> None:
    (indices, terms), (table,) = node.inputs, node.outputs
    places, (rows, stride) = schedule.contiguous(indices), schedule.rows_of(terms, -1)
    out = schedule.places[table] = schedule.fresh(table, (0, 1))
    kernel = ScatterRows(dtypes.name(indices.dtype), indices.size, table.shape[0], table.shape[1], stride)
    schedule.native(node.name, kernel, [places, rows, out], out)


@lowers(LayerNormGradient)
def _layer_norm_gradient(schedule: Schedule, node: Node, operation: LayerNormGradient) -> None:
    x, gamma, _ = node.inputs
    sources = list(map(schedule.contiguous, node.inputs))
    results = [schedule.fresh(y, range(len(y.shape))) for y in node.outputs]
    schedule.places.update(zip(node.outputs, results))
    kernel = LayerNormBackward(x.size // gamma.size, gamma.size, operation.eps)
    schedule.native(node.name, kernel, [*sources, *results], *results)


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
    computed = [part for part in parts if part.buffer.home in (Home.ARENA, Home.KEPT)]
    if not computed and len(parts) <= 4:
        return False
    whole = schedule.places[y] = schedule.destination(
        y, computed[0].order if computed else range(len(y.shape))
    )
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
    "Embedding": _embedding,
    **dict.fromkeys(("sum", "mean", "max", "min"), _reduction),
}


def schedule_layer(schedule: Schedule, node: Node) -> bool:
    operation = node.operation
    name = operation.signature.name if isinstance(operation, Call) else ""
    floats = (*node.inputs[name == "Embedding" :], *node.outputs)
    if len(node.outputs) > 1 or any(value.dtype is not dtypes.float32 for value in floats):
        return False
    if not all(value.size for value in (*node.inputs, *node.outputs)):
        return False
    if isinstance(operation, SumTo):
        shape = node.inputs[0].shape
        target = (1,) * (len(shape) - len(operation.shape)) + operation.shape
        _reduce(schedule, node, "sum", [axis for axis, size in enumerate(target) if size == 1])
        return True
    return isinstance(operation, Call) and name in _RULES and _RULES[name](schedule, node, operation.attrs)
