"""Deformable convolution, in which every tap of the kernel reads from a learned offset."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.ops.contrib.sampling import Taps, bilinear, edge_taps, padded_taps, sums, table_of
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

Sizes: TypeAlias = tuple[Positive, ...]
Layout: TypeAlias = Literal["NCDHW", "NCHW", "NCW"]


def _positions(offset: Tensor, kernel: Ints, stride: Ints, dilate: Ints, pad: Ints) -> list[Tensor]:
    """Where each tap reads, in y and in x, as (batch, height, width, kernel height, kernel width, groups)."""
    shifts = offset.unflatten(1, (-1, *kernel, 2)).permute(4, 0, 5, 6, 2, 3, 1)
    positions = []
    for axis, (step, gap, margin) in enumerate(zip(stride or (1, 1), dilate or (1, 1), pad or (0, 0))):
        outputs, taps = (
            torch.arange(size, device=offset.device) for size in (offset.shape[2 + axis], kernel[axis])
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


@op("_contrib_DeformableConvolution", dtypes=same(FLOATS), omit={"bias": "no_bias"})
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
        for at, size in zip(_positions(offset, kernel, stride, dilate, pad), data.shape[2:])
    )
    return _convolve(data, rows, columns, weight, bias)


@op("_contrib_ModulatedDeformableConvolution", dtypes=same(FLOATS), omit={"bias": "no_bias"})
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
    rows, columns = map(padded_taps, _positions(offset, kernel, stride, dilate, pad), data.shape[2:])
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
    kernel, filters, groups, shares = (
        attrs.kernel,
        attrs.num_filter,
        attrs.num_group,
        attrs.num_deformable_group,
    )
    window = kernel, attrs.stride or (1, 1), attrs.dilate or (1, 1), attrs.pad or (0, 0)
    require(
        set(map(len, window)) == {2} and attrs.layout in (None, "NCHW"),
        f"needs 2-D NCHW, but kernel, stride, dilate and pad are {window} and layout is {attrs.layout}",
    )
    data.require_rank(4)
    channels = data[1]
    require(
        channels != 0 and not (filters % groups or (channels or 0) % groups or (channels or 0) % shares),
        f"{channels} channels and {filters} filters do not fit {groups} groups, {shares} deformable",
    )
    weight.unify((filters, channels and channels // groups, *kernel))
    if bias is not None:
        bias.unify((filters,))
    sizes = []
    for size, taps, step, gap, margin in zip((data[2], data[3]), *window):
        room = None if size is None else size + 2 * margin - gap * (taps - 1) - 1
        require(
            room is None or (size and room >= 0),
            f"the kernel {kernel} does not fit data of shape {data.dims}",
        )
        sizes.append(room if room is None else room // step + 1)
    out.unify((data[0], filters, *sizes))
    offset.unify((out[0], 2 * shares * kernel[0] * kernel[1], out[2], out[3]))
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
