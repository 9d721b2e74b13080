"""Deformable convolution, in which every tap of the kernel reads from a learned offset."""

import math
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.ops.axes import require_filled
from remx.ops.contrib.sampling import Taps, bilinear, edge_taps, padded_taps, sums, table_of
from remx.ops.nn.window import Window, check_layout, check_window, make_window
from remx.registry import FLOATS, Attrs, NonNegative, Positive, ShapeSlot, op, require, same

Sizes: TypeAlias = tuple[Positive, ...]
Layout: TypeAlias = Literal["NCDHW", "NCHW", "NCW"]


def _positions(offset: Tensor, window: Window) -> list[Tensor]:
    """Where each tap reads, in y and in x, as (batch, height, width, kernel height, kernel width, groups)."""
    shifts = offset.unflatten(1, (-1, *window.kernel, 2)).permute(4, 0, 5, 6, 2, 3, 1)
    positions = []
    for axis, (step, gap, margin) in enumerate(zip(window.stride, window.dilate, window.pad)):
        outputs, taps = (
            torch.arange(size, device=offset.device) for size in (offset.shape[2 + axis], window.kernel[axis])
        )
        regular = (outputs * step - margin)[:, None, None] + taps * gap
        positions.append((regular[..., None] if axis else regular[..., None, None]) + shifts[axis])
    return positions


def _convolve(data: Tensor, rows: Taps, columns: Taps, weight: Tensor, bias: Tensor | None) -> Tensor:
    batch, height, width, *_, offset_groups, _ = rows.pixels.shape
    filters, per_group = weight.shape[:2]
    groups = data.shape[1] // per_group
    planes = torch.arange(batch * offset_groups, device=data.device).view(batch, 1, 1, 1, 1, offset_groups)
    table = table_of(data.unflatten(1, (offset_groups, -1)))
    read = sums(table, bilinear(planes, rows, columns, *data.shape[2:]))
    patches = read.view(batch, height * width, weight[0, 0].numel(), groups, per_group).permute(0, 3, 1, 2, 4)
    kernels = weight.permute(0, 2, 3, 1).reshape(groups, filters // groups, -1)
    result = (kernels @ patches.flatten(3).mT).reshape(batch, filters, height, width)
    return result if bias is None else result + bias[:, None, None]


@op(
    "_contrib_DeformableConvolution",
    "_npx_deformable_convolution",
    dtypes=same(FLOATS),
    omit={"bias": "no_bias"},
)
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: Sizes,
    stride: Sizes = (),
    dilate: Sizes = (),
    pad: tuple[NonNegative, ...] = (),
    num_filter: Positive,
    num_group: Positive = 1,
    num_deformable_group: Positive = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """2-D convolution whose taps are moved by `offset` and read by bilinear interpolation.

    `offset` has the output's height and width, and a (y, x) pair of channels for each tap in each of the
    `num_deformable_group` shares of the input channels. A tap outside [0, height) x [0, width) reads 0.
    """
    rows, columns = (
        edge_taps(at, size, (at >= 0) & (at < size))
        for at, size in zip(_positions(offset, make_window(kernel, stride, pad, dilate)), data.shape[2:])
    )
    return _convolve(data, rows, columns, weight, bias)


@op(
    "_contrib_ModulatedDeformableConvolution",
    "_npx_modulated_deformable_convolution",
    dtypes=same(FLOATS),
    omit={"bias": "no_bias"},
)
def modulated_deformable_convolution(
    data: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: Sizes,
    stride: Sizes = (),
    dilate: Sizes = (),
    pad: tuple[NonNegative, ...] = (),
    num_filter: Positive,
    num_group: Positive = 1,
    num_deformable_group: Positive = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: Layout | None = None,
) -> Tensor:
    """`DeformableConvolution` with each tap scaled by `mask`, which has one channel per pair of `offset`.

    The image is surrounded by zeros, so a tap fades out over the pixel beyond its edge.
    """
    rows, columns = map(
        padded_taps, _positions(offset, make_window(kernel, stride, pad, dilate)), data.shape[2:]
    )
    scale = mask.unflatten(1, (-1, *kernel)).permute(0, 4, 5, 2, 3, 1)
    return _convolve(data, Taps(rows.pixels, rows.weights * scale[..., None]), columns, weight, bias)


@deformable_convolution.shapes
def _shapes(
    data: ShapeSlot,
    offset: ShapeSlot,
    weight: ShapeSlot,
    bias: ShapeSlot | None,
    out: ShapeSlot,
    attrs: Attrs,
) -> None:
    filters, groups, shares = attrs.num_filter, attrs.num_group, attrs.num_deformable_group
    window = check_window(make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate))
    require(window.rank == 2, f"kernel must have 2 sizes, but is {window.kernel}")
    check_layout(attrs.layout, 2)
    data.require_rank(4)
    require_filled(data)
    channels = data[1]
    require(
        not (filters % groups or (channels or 0) % groups or (channels or 0) % shares),
        f"{channels} channels and {filters} filters do not fit {groups} groups, {shares} deformable",
    )
    weight.unify((filters, channels and channels // groups, *window.kernel))
    if bias is not None:
        bias.unify((filters,))
    sizes = [size and window.count(axis, size) for axis, size in enumerate((data[2], data[3]))]
    out.unify((data[0], filters, *sizes))
    offset.unify((out[0], 2 * shares * math.prod(window.kernel), out[2], out[3]))
    data.unify((offset[0], None, None, None))


@modulated_deformable_convolution.shapes
def _(
    data: ShapeSlot,
    offset: ShapeSlot,
    mask: ShapeSlot,
    weight: ShapeSlot,
    bias: ShapeSlot | None,
    out: ShapeSlot,
    attrs: Attrs,
) -> None:
    _shapes(data, offset, weight, bias, out, attrs)
    mask.unify((offset[0], (offset[1] or 0) // 2, offset[2], offset[3]))
