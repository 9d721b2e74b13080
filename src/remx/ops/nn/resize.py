"""Changing the height and width of feature maps."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from remx.ops.axes import require_filled
from remx.ops.shortcuts import Shortcuts
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same


def _upsampling_inputs(attrs: Attrs) -> Sequence[str]:
    if attrs.sample_type == "bilinear":
        return ("data", "weight")
    return [f"arg{position}" for position in range(attrs.num_args)]


@op(
    "UpSampling",
    dtypes=same(FLOATS),
    count="num_args",
    inputs=_upsampling_inputs,
    initial={"weight": '["bilinear", {}]'},
)
def upsampling(
    *data: Tensor,
    scale: Positive,
    num_filter: NonNegative = 0,
    sample_type: Literal["bilinear", "nearest"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
    num_args: Positive,
    workspace: NonNegative = 512,
) -> Tensor:
    """Enlarge the height and width of (batch, channels, height, width) `scale` times.

    `nearest` repeats pixels. Further inputs are enlarged to the same size as the first, and the results are
    joined along the channels or summed.

    `bilinear` takes the data and a weight of shape (channels, 1, k, k) with k = 2 * scale - scale % 2, and
    is a `Deconvolution` of each channel. The `Bilinear` initializer fills the weight to interpolate.
    """
    if sample_type == "bilinear":
        return torch.conv_transpose2d(
            data[0], data[1], stride=scale, padding=scale // 2, groups=data[0].shape[1]
        )
    size = [scale * size for size in data[0].shape[2:]]
    parts = [_repeat_pixels(part, *size) for part in data]
    if multi_input_mode == "sum" or len(parts) == 1:
        return reduce(torch.add, parts)
    return torch.cat(parts, 1)


def _repeat_pixels(data: Tensor, height: int, width: int) -> Tensor:
    """`data` enlarged to multiples of its height and width."""
    if not data.is_cpu or data.requires_grad:
        return functional.interpolate(data, (height, width), mode="nearest-exact")
    # ATen's CPU kernel looks each pixel up. Copies with long inner loops are several times as fast.
    wide = data.new_empty((*data.shape, width // data.shape[3]))
    for column in wide.unbind(4):
        column.copy_(data)
    return wide.flatten(3).unsqueeze(3).expand(-1, -1, -1, height // data.shape[2], -1).flatten(2, 3)


@upsampling.shapes
def _(data: list[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.sample_type == "bilinear":
        kernel = 2 * attrs.scale - attrs.scale % 2
        data[0].require_rank(4)
        data[1].unify((data[0][1], 1, kernel, kernel))
        data = data[:1]
    for part in data:
        part.require_rank(4)
        require_filled(part)
    height, width = data[0][2], data[0][3]
    out.unify((None, None, height and height * attrs.scale, width and width * attrs.scale))
    summed = attrs.multi_input_mode == "sum" or len(data) == 1
    for part in data:
        out.unify((part[0], part[1] if summed else None, None, None))
        part.unify((out[0], out[1] if summed else None, None, None))
        for axis in (2, 3):
            size, target = part[axis], out[axis]
            require(
                not (size and target and target % size),
                f"{part.name} has shape {part.dims}, which does not divide the output's size {target}",
            )
    if not summed and all(part[1] for part in data):
        out.unify((None, sum(part[1] or 0 for part in data), None, None))


def _resized_shapes(data: ShapeSlot, out: ShapeSlot, sizes: Sequence[int | None]) -> None:
    require_filled(data)
    require(all(size is None or size > 0 for size in sizes), f"the output's size would be {tuple(sizes)}")
    out.unify((data[0], data[1], *sizes))
    data.unify((out[0], out[1], None, None))


def adaptive_size(output_size: Ints) -> tuple[int, int]:
    """The height and width that adaptive pooling is asked for."""
    require(len(output_size) <= 2, f"output_size must have at most two sizes, but is {output_size}")
    return (output_size[0], output_size[-1]) if output_size else (1, 1)


@op("_contrib_AdaptiveAvgPooling2D", dtypes=same(FLOATS))
def adaptive_average_pooling(data: Tensor, *, output_size: Ints = ()) -> Tensor:
    """Average (batch, channels, height, width) down to `output_size`: one size for both axes, or one each.

    Of n outputs along an axis, number i averages from floor(i * size / n) up to ceil((i + 1) * size / n).
    """
    return functional.adaptive_avg_pool2d(data, adaptive_size(output_size))


@adaptive_average_pooling.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(4)
    _resized_shapes(data, out, adaptive_size(attrs.output_size))


def _resized(size: int, given: int, scale: float | None, mode: str) -> int:
    if mode.startswith("to_"):
        wrong_parity = size % 2 != ("odd" in mode)
        return size + wrong_parity * (1 if mode.endswith("up") else -1)
    if scale is None:
        require(mode == "size", "the mode odd_scale needs scale_height and scale_width")
        return given
    odd = size % 2 if mode == "odd_scale" else 0
    # In float32, as MXNet's models were sized.
    return int(np.float32(scale) * np.float32(size - odd)) + odd


@op("_contrib_BilinearResize2D", dtypes=same(FLOATS), omit={"like": lambda attrs: attrs.mode != "like"})
def bilinear_resize(
    data: Tensor,
    like: Tensor | None,
    *,
    height: Positive = 1,
    width: Positive = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal[
        "like", "odd_scale", "size", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"
    ] = "size",
    align_corners: bool = True,
) -> Tensor:
    """Resize (batch, channels, height, width) by linear interpolation along both axes.

    `mode` chooses each new size: `height` and `width`, or the old size times its scale if that is given
    (`size`); that of the input `like`; the scaled size, but (size - 1) * scale + 1 for an odd one
    (`odd_scale`); or the next even or odd size up or down.

    `align_corners` lines up the centres of the corner pixels, instead of their outer edges.
    """
    if like is None:
        axes = zip(data.shape[2:], (height, width), (scale_height, scale_width))
        sizes = [_resized(*axis, mode) for axis in axes]
    else:
        sizes = list(like.shape[2:])
    # An axis of one output takes the first pixel, however the corners are aligned.
    data = data[:, :, : 1 if sizes[0] == 1 else None, : 1 if sizes[1] == 1 else None]
    if (result := Shortcuts.bilinear(data, *sizes, align_corners=align_corners)) is not None:
        return result
    return functional.interpolate(data, sizes, mode="bilinear", align_corners=align_corners)


@bilinear_resize.shapes
def _(data: ShapeSlot, like: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(4)
    if like is None:
        axes = zip((data[2], data[3]), (attrs.height, attrs.width), (attrs.scale_height, attrs.scale_width))
        sizes = [size and _resized(size, given, scale, attrs.mode) for size, given, scale in axes]
    else:
        like.require_rank(4)
        sizes = [like[2], like[3]]
    _resized_shapes(data, out, sizes)
