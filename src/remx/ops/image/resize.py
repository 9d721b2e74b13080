"""Resizing, with OpenCV's five interpolation methods and its placing of pixels."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, interpolate

from remx.core import dtypes
from remx.ops.image.pixels import as_floats, image_op, require_images, saturated
from remx.registry import NUMBERS, Attrs, Positive, ShapeSlot, op, require, same

NEAREST, LINEAR, CUBIC, AREA, LANCZOS, EXACT_LINEAR = range(6)
_GATHERS_PER_TRANSPOSE = 1.5  # in time, for one element


def _cubic(distance: np.ndarray) -> np.ndarray:
    """Keys' kernel with a = -3/4."""
    return np.where(
        distance < 1, (1.25 * distance - 2.25) * distance**2 + 1, -0.75 * (distance - 1) * (distance - 2) ** 2
    )


_KERNELS = {  # reach, and weight by distance
    LINEAR: (1, lambda distance: 1 - distance),
    EXACT_LINEAR: (1, lambda distance: 1 - distance),
    CUBIC: (2, _cubic),
    LANCZOS: (4, lambda distance: np.sinc(distance) * np.sinc(distance / 4)),
}


@lru_cache(maxsize=256)
def _taps(source: int, target: int, method: int, shrinks: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel along one axis, the old ones that it reads and their weights."""
    scale = 1 / (target / source)  # rounded as in OpenCV, which decides ties
    starts = np.arange(target)[:, None] * scale
    if method == NEAREST:
        pixels, weights = np.floor(starts), np.ones((target, 1))
    elif method == AREA and shrinks:
        pixels = np.floor(starts) + np.arange(np.ceil(scale) + 1)
        weights = (np.minimum(pixels + 1, starts + scale) - np.maximum(pixels, starts)).clip(min=0)
    elif method == AREA:
        # Unless both axes shrink, two pixels are blended by the fraction that spills into the second.
        pixels = np.floor(starts) + np.arange(2)
        spill = (np.arange(1, target + 1)[:, None] - pixels[:, 1:] * (target / source)).clip(min=0)
        spill = (spill - np.floor(spill.astype("float32"))).clip(min=0)
        weights = np.hstack([1 - spill, spill])
    else:
        reach, kernel = _KERNELS[method]
        centres = starts + (scale - 1) / 2
        pixels = np.floor(centres) + np.arange(1 - reach, 1 + reach)
        weights = kernel(np.abs(pixels - centres))
    return pixels.clip(0, source - 1).astype("int64"), weights / weights.sum(1, keepdims=True)


def resized(data: Tensor, height: int, width: int, method: int) -> Tensor:
    """([batch,] height, width, channels) at a new size."""
    require(
        NEAREST <= method <= EXACT_LINEAR,
        f"interp must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos), but is {method}",
    )
    require(0 not in data.shape[-3:], f"the image is empty: its shape is {tuple(data.shape)}")
    if data.shape[-3:-1] == (height, width):
        return data
    if not data.numel():
        return data.new_empty(0, height, width, data.shape[-1])
    images = data.reshape(-1, *data.shape[-3:])
    if method == LINEAR and (data.is_floating_point() or (data.dtype is dtypes.uint8 and data.is_cpu)):
        result = interpolate(images.permute(0, 3, 1, 2), (height, width), mode="bilinear").permute(0, 2, 3, 1)
    else:
        result = _separably(images, height, width, method)
    return result if data.ndim == 4 else result[0]


def _separably(images: Tensor, height: int, width: int, method: int) -> Tensor:
    batch, old_height, old_width, channels = images.shape
    shrinks = height <= old_height and width <= old_width
    rows, row_weights, columns, column_weights = (
        torch.as_tensor(item, device=images.device)
        for sizes in ((old_height, height), (old_width, width))
        for item in _taps(*sizes, method, shrinks)
    )
    # As one matrix, with a row per line of an image and a column per value in a line.
    rows = (torch.arange(batch, device=images.device)[:, None, None] * old_height + rows).flatten(0, 1)
    columns = (columns[:, None] * channels + torch.arange(channels, device=images.device)[:, None]).flatten(
        0, 1
    )
    lines = images.reshape(batch * old_height, -1)
    if method == NEAREST:
        lines = lines.index_select(0, rows[:, 0]).gather(1, columns.T.expand(len(rows), -1))
    else:
        lines = _mixed(as_floats(lines), rows, row_weights.repeat(batch, 1))
        lines = _across(lines, columns, column_weights.repeat_interleave(channels, 0).to(lines.dtype))
        lines = saturated(lines, images.dtype, nearest=True)
    return lines.reshape(batch, height, width, channels)


def _across(lines: Tensor, columns: Tensor, weights: Tensor) -> Tensor:
    if columns.numel() > _GATHERS_PER_TRANSPOSE * (lines.shape[1] + len(columns)):
        return _mixed(lines.T, columns, weights).T
    result = lines.new_zeros(len(lines), len(columns))
    for tap, weight in zip(columns.T.contiguous(), weights.T.contiguous()):
        result.addcmul_(lines.gather(1, tap.expand(result.shape)), weight)
    return result


def _mixed(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table.contiguous(), mode="sum", per_sample_weights=weights.to(table.dtype))


def _new_size(height: int, width: int, size: tuple[int, ...], keep_ratio: bool) -> tuple[int, int]:
    if len(size) == 1 and keep_ratio:
        shorter = max(min(height, width), 1)
        return height * size[0] // shorter, width * size[0] // shorter
    return size[-1], size[0]


@image_op("resize")
def resize(
    data: Tensor, *, size: tuple[Positive, ...] = (), keep_ratio: bool = False, interp: int = 1
) -> Tensor:
    """An image, or a batch, at `size`: (width, height), or one number for both.

    With `keep_ratio`, one number is the shorter side. `interp` is 0 for nearest, 1 for linear, 2 for cubic,
    3 for area and 4 for Lanczos interpolation.
    """
    return resized(data, *_new_size(data.shape[-3], data.shape[-2], size, keep_ratio), interp)


@resize.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(len(attrs.size) in (1, 2), f"size must be one number or (width, height), but is {attrs.size}")
    require_images(data)
    if data.dims is not None and (height := data[-3]) is not None and (width := data[-2]) is not None:
        out.unify((*data.dims[:-3], *_new_size(height, width, attrs.size, attrs.keep_ratio), data[-1]))


@op("_cvimresize", "_npi_cvimresize", dtypes=same(NUMBERS))
def cv_resize(src: Tensor, *, w: Positive, h: Positive, interp: int = 1) -> Tensor:
    """One image at the width `w` and height `h`; `interp` is as for `image.resize`."""
    return resized(src, h, w, interp)


@cv_resize.shapes
def _(src: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    src.require_rank(3)
    out.unify((attrs.h, attrs.w, src[2]))
