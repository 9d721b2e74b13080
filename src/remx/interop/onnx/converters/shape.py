"""Operators that rearrange, join, cut or repeat."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise, zip_longest
from typing import Any

from remx.core.shapes import distinct_axes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.converters.index import assigned
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import END, Size, Value, alike
from remx.interop.sizes import reshaped
from remx.ops.axes import replaced
from remx.registry import Attrs


@converts("Reshape", "_np_reshape", "_npx_reshape")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.reshape(reshaped(data.shape, attrs))


@converts("reshape_like")
def _(g: Builder, lhs: Value, rhs: Value, attrs: Attrs) -> Value:
    sizes = lhs.shape
    sizes[attrs.lhs_begin : attrs.lhs_end] = rhs.shape[attrs.rhs_begin : attrs.rhs_end]
    return lhs.reshape(sizes)


converts("Flatten")(lambda g, data, attrs: data if data.ndim == 2 else g("Flatten", data))
converts("expand_dims")(lambda g, data, attrs: data.unsqueeze(attrs.axis))


@converts("squeeze", "_np_squeeze")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if attrs.axis is not None:
        return data.squeeze(*attrs.axis) if data.ndim else data
    if None in data.known_dims:
        raise Unsupported("dynamic sizes and no axis, since the rank would depend on them")
    return data.squeeze(*(axis for axis, size in enumerate(data.known_dims) if size == 1))


@converts("transpose", "_np_transpose")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.transpose(attrs.axes or range(data.ndim)[::-1])


@converts("SwapAxis")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    first, second = attrs.dim1 % data.ndim, attrs.dim2 % data.ndim
    return data.transpose(replaced(range(data.ndim), {first: second, second: first}))


converts("reverse")(lambda g, data, attrs: reduce(Value.flip, attrs.axis, data))
converts("_image_flip_left_right")(lambda g, data, attrs: data.flip(-2))
converts("_image_flip_top_bottom")(lambda g, data, attrs: data.flip(-3))


@converts("depth_to_space")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    (batch, channels, height, width), block = data.shape, attrs.block_size
    blocks = data.reshape([batch, block, block, channels // block**2, height, width])
    return blocks.transpose([0, 3, 4, 1, 5, 2]).reshape(
        [batch, channels // block**2, height * block, width * block]
    )


@converts("space_to_depth")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    (batch, channels, height, width), block = data.shape, attrs.block_size
    rows, columns = height // block, width // block
    blocks = data.reshape([batch, channels, rows, block, columns, block])
    return blocks.transpose([0, 3, 5, 1, 2, 4]).reshape([batch, channels * block**2, rows, columns])


converts("Concat", "_rnn_param_concat")(lambda g, data, attrs: g.concat(data, attrs.dim))
converts("stack", "_npi_stack")(lambda g, data, attrs: g.stack(alike(data), attrs.axis))


@converts("_npi_concatenate")
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    parts = [part.reshape([-1]) for part in data] if attrs.axis is None else data
    return g.concat(alike(parts), attrs.axis or 0)


def _split(g: Builder, data: Value, sizes: Sequence[Size], attrs: Attrs) -> list[Value]:
    axis = attrs.axis % data.ndim
    dims: Any = data.known_dims
    kinds = [(data.dtype, data.sized(replaced(dims, {axis: size})).dims) for size in sizes]
    parts = g.several("Split", kinds, data, list(sizes), axis=axis)
    return [part.squeeze(axis) for part in parts] if attrs.squeeze_axis else parts


@converts("SliceChannel")
def _(g: Builder, data: Value, attrs: Attrs) -> list[Value]:
    return _split(g, data, [data.size(attrs.axis) // attrs.num_outputs] * attrs.num_outputs, attrs)


@converts("_split_v2")
def _(g: Builder, data: Value, attrs: Attrs) -> list[Value]:
    size, count = data.size(attrs.axis), attrs.sections
    if count:
        return _split(g, data, [(size + (count - 1 - part)) // count for part in range(count)], attrs)
    return _split(g, data, [end - begin for begin, end in pairwise((*attrs.indices, size))], attrs)


def _slice(data: Value, attrs: Attrs) -> Value:
    for axis, bounds in enumerate(zip_longest(attrs.begin, attrs.end, attrs.step)):
        data = data.cut(axis, *bounds)
    return data


converts("slice")(lambda g, data, attrs: _slice(data, attrs))


def _assign(g: Builder, data: Value, new: Value, attrs: Attrs) -> Value:
    return assigned(data, lambda places: _slice(places, attrs), new)


converts("_slice_assign")(_assign)
converts("_slice_assign_scalar")(lambda g, x, attrs: _assign(g, x, g.constant(attrs.scalar, x.dtype), attrs))


@converts("slice_axis")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.slice(attrs.axis, attrs.begin, END if attrs.end is None else attrs.end)


@converts("slice_like")
def _(g: Builder, data: Value, like: Value, attrs: Attrs) -> Value:
    for axis in distinct_axes(attrs.axes, data.ndim) or range(data.ndim):
        data = data.slice(axis, 0, like.size(axis))
    return data


@converts("Crop")
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    images = data[0]
    for axis, size, offset in zip((2, 3), data[1].shape[2:] if len(data) == 2 else attrs.h_w, attrs.offset):
        start = (images.size(axis) - size) // 2 if attrs.center_crop else offset
        images = images.slice(axis, start, start + size)
    return images


@converts("Pad")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    widths = [*attrs.pad_width[::2], *attrs.pad_width[1::2]]
    return g("Pad", data, widths, attrs.constant_value, mode=attrs.mode)


@converts("broadcast_to")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.expand([new or old for new, old in zip(attrs.shape, data.shape)])


@converts("_npi_broadcast_to")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    sizes = [1] * (len(attrs.shape) - data.ndim) + data.shape
    return data.expand([old if new == -2 else new for new, old in zip(attrs.shape, sizes)])


@converts("broadcast_axis")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.expand(replaced(data.shape, dict(zip(distinct_axes(attrs.axis, data.ndim), attrs.size))))


@converts("broadcast_like")
def _(g: Builder, lhs: Value, rhs: Value, attrs: Attrs) -> Value:
    if attrs.lhs_axes is None:
        return lhs.expand(rhs.shape)
    sizes = dict(zip(distinct_axes(attrs.lhs_axes, lhs.ndim), map(rhs.size, attrs.rhs_axes)))
    return lhs.expand(replaced(lhs.shape, sizes))


@converts("tile")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    data = data.unsqueeze(*range(len(attrs.reps) - data.ndim))
    return g("Tile", data, [1] * (data.ndim - len(attrs.reps)) + list(attrs.reps)) if attrs.reps else data


@converts("repeat")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    data, axis = (data.reshape([-1]), 0) if attrs.axis is None else (data, attrs.axis % data.ndim)
    if not attrs.repeats:  # ONNX Runtime drops an Expand to the size 0
        return data.slice(axis, 0, 0)
    spaced = data.unsqueeze(axis + 1)
    copies = spaced.expand(replaced(spaced.shape, {axis + 1: attrs.repeats}))
    return copies.reshape(replaced(data.shape, {axis: data.size(axis) * attrs.repeats}))
