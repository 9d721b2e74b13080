"""Changing the size of feature maps, and sampling them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value
from remx.ops.nn.resize import adaptive_size
from remx.registry import Attrs


def _resize(g: Builder, data: Value, sizes: Sequence[Size], **options: Any) -> Value:
    whole = [*data.shape[:2], *sizes]
    return g("Resize", data, None, None, whole, **options).sized(whole)


@converts("UpSampling", keeps_half=True)
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    scale = attrs.scale
    if attrs.sample_type == "bilinear":
        channels = data[1].known_dims[0]
        return g("ConvTranspose", *data, strides=[scale] * 2, pads=[scale // 2] * 4, group=channels)
    nearest = {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
    first = g("Resize", data[0], None, g.constant([1, 1, scale, scale], dtypes.float32), **nearest)
    parts = [first, *(_resize(g, part, first.shape[2:], **nearest) for part in data[1:])]
    return sum(parts[1:], first) if attrs.multi_input_mode == "sum" else g.concat(parts, 1)


def _new_size(g: Builder, size: Size, given: int, scale: float | None, mode: str) -> Size:
    if mode.startswith("to_"):
        return size + (size + int("odd" in mode)) % 2 * (1 if mode.endswith("up") else -1)
    if scale is None:
        return given
    odd = size % 2 if mode == "odd_scale" else 0
    even = size - odd
    if isinstance(even, int):
        return int(np.float32(scale) * np.float32(even)) + odd
    return (even.cast(dtypes.float32) * scale).cast(dtypes.int64) + odd


@converts("_contrib_BilinearResize2D")
def _(g: Builder, data: Value, like: Value | None, attrs: Attrs) -> Value:
    axes = zip(data.shape[2:], (attrs.height, attrs.width), (attrs.scale_height, attrs.scale_width))
    sizes = [_new_size(g, *axis, attrs.mode) for axis in axes] if like is None else like.shape[2:]
    mapping = "align_corners" if attrs.align_corners else "pytorch_half_pixel"
    return _resize(g, data, sizes, mode="linear", coordinate_transformation_mode=mapping)


def _averaging(g: Builder, size: Size, count: int, dtype: dtypes.DType) -> Value:
    """The (count, size) matrix that averages each of `count` adaptive windows."""
    bins, places, length = g.arange(count).unsqueeze(1), g.arange(size), g.scalar(size)
    first, last = bins * length // count, ((bins + 1) * length + (count - 1)) // count
    return ((places >= first) & (places < last)).cast(dtype) / (last - first).cast(dtype)


@converts("_contrib_AdaptiveAvgPooling2D")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    counts = adaptive_size(attrs.output_size)
    if counts == (1, 1):
        return g("GlobalAveragePool", data)
    down, across = (_averaging(g, size, count, data.dtype) for size, count in zip(data.shape[2:], counts))
    return down @ data @ across.transpose([1, 0])


def _sample(g: Builder, data: Value, grid: Value) -> Value:
    return g("GridSample", data, grid.move(1, -1), align_corners=1)


def _affine_grid(g: Builder, transform: Value, target_shape: Sequence[int]) -> Value:
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in target_shape), indexing="ij")
    points = g.constant(np.stack([x, y, np.ones_like(x)]).reshape(3, -1), transform.dtype)
    return (transform.reshape([-1, 2, 3]) @ points).reshape([transform.size(0), 2, *target_shape])


converts("BilinearSampler")(lambda g, data, grid, attrs: _sample(g, data, grid))


@converts("SpatialTransformer")
def _(g: Builder, data: Value, loc: Value, attrs: Attrs) -> Value:
    return _sample(g, data, _affine_grid(g, loc, attrs.target_shape))


@converts("GridGenerator")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if attrs.transform_type == "affine":
        return _affine_grid(g, data, attrs.target_shape)
    planes = []
    for channel, axis in enumerate((3, 2)):
        pixels = g.arange(data.size(axis)).cast(data.dtype).unsqueeze(*range(1, 4 - axis))
        span = (g.scalar(data.size(axis), data.dtype) - 1).maximum(1)
        planes.append((data.take(1, channel) + pixels) * (2 / span) - 1)
    return g.stack(planes, 1)
