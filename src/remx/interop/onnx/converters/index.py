"""Reading and writing at positions, and padded sequences."""

from __future__ import annotations

import math
from collections.abc import Callable

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, product
from remx.registry import Attrs


def positions(indices: Value, size: Size, mode: str = "clip") -> Value:
    """`indices` as int64. `mode` says what becomes of those outside an axis of `size`."""
    g = indices.builder
    if indices.dtype.is_floating_point:  # beyond this, the cast is undefined
        indices = g("Clip", indices.cast(dtypes.widened(indices.dtype)), -(2.0**62), 2.0**62)
    places = indices.cast(dtypes.int64)
    if mode == "raise":
        return places
    return places % g.scalar(size) if mode == "wrap" else g("Clip", places, 0, g.scalar(size - 1))


def assigned(data: Value, select: Callable[[Value], Value], new: Value) -> Value:
    """`data` with `new` broadcast to the elements that `select` reads from an array of its shape."""
    g = data.builder
    places = select(g.arange(product(data.shape)).reshape(data.shape))
    updates = new.squeeze(*range(new.ndim - places.ndim)).expand(places.shape).reshape([-1])
    return g("ScatterND", data.reshape([-1]), places.reshape([-1, 1]), updates).reshape(data.shape)


@converts("take", "_npi_take")
def _(g: Builder, a: Value, indices: Value, attrs: Attrs) -> Value:
    return a.take(attrs.axis, positions(indices, a.size(attrs.axis), attrs.mode))


@converts("Embedding", "_contrib_SparseEmbedding")
def _(g: Builder, data: Value, weight: Value, attrs: Attrs) -> Value:
    return weight.take(0, positions(data, attrs.input_dim))


@converts("pick", "batch_take")
def _(g: Builder, data: Value, index: Value, attrs: Attrs) -> Value:
    axis = getattr(attrs, "axis", -1) % data.ndim
    places = positions(index, data.size(axis), getattr(attrs, "mode", "clip"))
    picked = g(
        "GatherElements", data, places if index.ndim == data.ndim else places.unsqueeze(axis), axis=axis
    )
    return picked if getattr(attrs, "keepdims", False) else picked.squeeze(axis)


@converts("one_hot")
def _(g: Builder, indices: Value, attrs: Attrs) -> Value:
    hit = positions(indices, attrs.depth, "raise").unsqueeze(-1).equals(g.arange(attrs.depth))
    return g.where(hit, g.constant(attrs.on_value, attrs.dtype), g.constant(attrs.off_value, attrs.dtype))


@converts("_contrib_boolean_mask")
def _(g: Builder, data: Value, index: Value, attrs: Attrs) -> Value:
    return g("Compress", data, index.cast(dtypes.boolean), axis=attrs.axis)


@converts("_npx_nonzero")
def _(g: Builder, x: Value, attrs: Attrs) -> Value:
    return g("NonZero", (x if x.ndim else x.unsqueeze(0)).cast(dtypes.boolean)).transpose([1, 0])


def _coordinates(indices: Value) -> Value:
    return indices.cast(dtypes.int64).move(0, -1)


@converts("gather_nd", "_npi_advanced_indexing_multiple")
def _(g: Builder, data: Value, indices: Value, attrs: Attrs) -> Value:
    return g("GatherND", data, _coordinates(indices))


@converts("scatter_nd")
def _(g: Builder, data: Value, indices: Value, attrs: Attrs) -> Value:
    return g("ScatterND", g.full(attrs.shape, 0, data.dtype), _coordinates(indices), data)


@converts("_scatter_set_nd")
def _(g: Builder, lhs: Value, rhs: Value, indices: Value, attrs: Attrs) -> Value:
    return g("ScatterND", lhs, _coordinates(indices), rhs)


@converts("_contrib_index_copy")
def _(g: Builder, old: Value, index: Value, new: Value, attrs: Attrs) -> Value:
    return g("ScatterND", old, index.cast(dtypes.int64).unsqueeze(1), new)


def _written_at(g: Builder, a: Value, ind: Value, val: Value, reduction: str) -> Value:
    places = _coordinates(ind.unsqueeze(*range(2 - ind.ndim)))
    if (axes := places.known_dims[1]) is None:
        raise Unsupported("dynamic sizes that decide how many axes are indexed")
    sizes = [places.size(0), *a.shape[axes:]]
    rows = val.squeeze(*range(val.ndim - len(sizes))).expand(sizes)
    return g("ScatterND", a, places, rows, reduction=reduction)


converts("_npx_index_add")(lambda g, a, ind, val, attrs: _written_at(g, a, ind, val, "add"))
converts("_npx_index_update")(lambda g, a, ind, val, attrs: _written_at(g, a, ind, val, "none"))


@converts("_unravel_index", "_npi_unravel_index")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    flat, sizes = data.cast(dtypes.int64), attrs.shape
    coordinates = [flat // math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    if not coordinates:
        return g.full([0, *data.shape], 0, dtypes.int64)
    return g.stack([coordinates[0], *(x % size for x, size in zip(coordinates[1:], sizes[1:]))], 0)


def _grid(g: Builder, data: Value, lengths: Value, axis: int) -> tuple[Value, Value]:
    """Time steps and lengths, which broadcast against `data`."""
    rest, size = range(2, data.ndim), data.size(axis)
    return g.arange(size).unsqueeze(1 - axis, *rest), positions(lengths, size + 1).unsqueeze(axis, *rest)


@converts("SequenceMask")
def _(g: Builder, data: Value, lengths: Value | None, attrs: Attrs) -> Value:
    if lengths is None:
        return data
    steps, limits = _grid(g, data, lengths, attrs.axis)
    return g.where(steps < limits, data, attrs.value)


@converts("SequenceReverse")
def _(g: Builder, data: Value, lengths: Value | None, attrs: Attrs) -> Value:
    if lengths is None:
        return data.flip(attrs.axis)
    steps, limits = _grid(g, data, lengths, attrs.axis)
    places = g.where(steps < limits, limits - 1 - steps, steps).expand(data.shape)
    return g("GatherElements", data, places, axis=attrs.axis)


@converts("SequenceLast")
def _(g: Builder, data: Value, lengths: Value | None, attrs: Attrs) -> Value:
    if lengths is None:
        return data.take(attrs.axis, -1)
    limits = _grid(g, data, lengths, attrs.axis)[1]
    places = (
        (limits - 1).maximum(0).expand([1 if axis == attrs.axis else n for axis, n in enumerate(data.shape)])
    )
    return g.where(limits > 0, g("GatherElements", data, places, axis=attrs.axis), 0).squeeze(attrs.axis)
