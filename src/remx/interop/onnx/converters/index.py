"""Reading and writing at positions, and padded sequences."""

from __future__ import annotations

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value
from remx.registry import Attrs


def _positions(indices: Value, size: Size, mode: str = "clip") -> Value:
    g = indices.builder
    if indices.dtype.is_floating_point:  # beyond this, the cast is undefined
        indices = g("Clip", indices.cast(dtypes.widened(indices.dtype)), -(2.0**62), 2.0**62)
    places = indices.cast(dtypes.int64)
    if mode == "raise":
        return places
    return places % g.scalar(size) if mode == "wrap" else g("Clip", places, 0, g.scalar(size - 1))


@converts("take")
def _(g: Builder, a: Value, indices: Value, attrs: Attrs) -> Value:
    return a.take(attrs.axis, _positions(indices, a.size(attrs.axis), attrs.mode))


@converts("Embedding", "_contrib_SparseEmbedding")
def _(g: Builder, data: Value, weight: Value, attrs: Attrs) -> Value:
    return weight.take(0, _positions(data, attrs.input_dim))


@converts("pick", "batch_take")
def _(g: Builder, data: Value, index: Value, attrs: Attrs) -> Value:
    axis = getattr(attrs, "axis", -1) % data.ndim
    places = _positions(index, data.size(axis), getattr(attrs, "mode", "clip"))
    picked = g(
        "GatherElements", data, places if index.ndim == data.ndim else places.unsqueeze(axis), axis=axis
    )
    return picked if getattr(attrs, "keepdims", False) else picked.squeeze(axis)


@converts("one_hot")
def _(g: Builder, indices: Value, attrs: Attrs) -> Value:
    hit = _positions(indices, attrs.depth, "raise").unsqueeze(-1).equals(g.arange(attrs.depth))
    return g.where(hit, g.constant(attrs.on_value, attrs.dtype), g.constant(attrs.off_value, attrs.dtype))


@converts("_contrib_boolean_mask")
def _(g: Builder, data: Value, index: Value, attrs: Attrs) -> Value:
    return g("Compress", data, index.cast(dtypes.boolean), axis=attrs.axis)


@converts("_npx_nonzero")
def _(g: Builder, x: Value, attrs: Attrs) -> Value:
    return g("NonZero", (x if x.ndim else x.unsqueeze(0)).cast(dtypes.boolean)).transpose([1, 0])


def _coordinates(indices: Value) -> Value:
    return indices.cast(dtypes.int64).move(0, -1)


@converts("gather_nd")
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


def _grid(g: Builder, data: Value, lengths: Value, axis: int) -> tuple[Value, Value]:
    """Time steps and lengths, which broadcast against `data`."""
    rest, size = range(2, data.ndim), data.size(axis)
    return g.arange(size).unsqueeze(1 - axis, *rest), _positions(lengths, size + 1).unsqueeze(axis, *rest)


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
