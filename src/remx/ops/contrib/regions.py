"""Pooling of regions of interest to a fixed size.

`data` is (batch, channels, height, width), and a row of `rois` starts with its image's place in the batch.
A region whose image is negative is padding, and pools to zeros. No gradient flows to `rois`.
"""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

from remx.ops.axes import require_filled
from remx.ops.contrib.sampling import Taps, bilinear, edge_taps, sums, table_of
from remx.ops.index.positions import ranks
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

_POINTS_AT_ONCE = 2**20
_MOST_POINTS = 2**24  # in one bin


def _split(data: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
    """Each region's image, and its other fields."""
    rois = rois.detach()
    require(rois.isfinite().all(), "rois holds a value that is not finite")
    require((rois[:, 0] < len(data)).all(), f"rois names an image beyond the batch of {len(data)}")
    return rois[:, 0].long(), rois[:, 1:]


def _bins(like: Tensor, height: int, width: int) -> Tensor:
    """(x, y) of each bin, row after row."""
    y, x = (torch.arange(size, device=like.device) for size in (height, width))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)


def _averages(table: Tensor, grids: Tensor, read: Callable[[Tensor, Tensor, Tensor], Taps]) -> Tensor:
    """The mean over a grid of points for each bin, given the grids' (bins, 2) sizes as (x, y).

    `read(bin, column, row)` gives the taps of points. Bins are taken in parts, to bound the memory.
    """
    grids = grids.clamp(min=0)
    require((grids.prod(1) <= _MOST_POINTS).all(), f"a region needs over {_MOST_POINTS} points in one bin")
    grids = grids.long()
    counts = grids.prod(1)
    sizes = (counts.cumsum(0) // _POINTS_AT_ONCE).unique_consecutive(return_counts=True)[1].tolist()
    parts = []
    for first, last in itertools.pairwise([0, *itertools.accumulate(sizes or [0])]):
        owner, place = ranks(counts[first:last])
        owner += first
        columns = grids[:, 0][owner]
        pixels, weights = read(owner, place % columns, place // columns)
        parts.append(sums(table, Taps(pixels, weights / counts[owner, None]), counts[first:last]))
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def _unflatten(pooled: Tensor, height: int, width: int) -> Tensor:
    return pooled.reshape(len(pooled) // (height * width), height, width, pooled.shape[1]).permute(0, 3, 1, 2)


def _by_position(data: Tensor, positions: int) -> Tensor:
    """The table in which channel c * positions + p of an image is channel c of its plane p."""
    return table_of(data.unflatten(1, (-1, positions)).transpose(1, 2))


def _align(
    data: Tensor,
    images: Tensor,
    origins: Tensor,
    sizes: Tensor,
    angles: Tensor | None,
    pooled_size: Ints,
    samples: int,
    positions: int = 1,
) -> Tensor:
    """Bilinear pooling of regions with these (x, y) origins and sizes, or with `angles`, these centres."""
    height, width = data.shape[2:]
    bins = _bins(data, *pooled_size)
    steps = sizes / sizes.new_tensor(pooled_size[::-1])
    grids = (torch.full_like(steps, samples) if samples > 0 else steps.ceil()) * (images >= 0)[:, None]

    def read(owner: Tensor, column: Tensor, row: Tensor) -> Taps:
        region, place = owner // len(bins), owner % len(bins)
        x, y = (
            (bins[:, axis][place] + (index + 0.5).to(steps) / grids[:, axis][region]) * steps[:, axis][region]
            for axis, index in enumerate((column, row))
        )
        if angles is not None:
            cos, sin = angles.cos()[region], angles.sin()[region]
            x, y = x - sizes[:, 0][region] / 2, y - sizes[:, 1][region] / 2
            x, y = x * cos + y * sin, y * cos - x * sin
        x, y = x + origins[:, 0][region], y + origins[:, 1][region]
        rows, columns = (
            edge_taps(at, size, (at >= -1) & (at <= size)) for at, size in ((y, height), (x, width))
        )
        return bilinear(images[region] * positions + place % positions, rows, columns, height, width)

    pooled = _averages(_by_position(data, positions), grids.repeat_interleave(len(bins), 0), read)
    return _unflatten(pooled, *pooled_size)


@op("_contrib_ROIAlign", dtypes=same(FLOATS))
def roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: tuple[Positive, ...],
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """Regions (image, left, top, right, bottom), scaled by `spatial_scale`, pooled by bilinear sampling.

    A bin averages `sample_ratio` points each way, or by default about one per pixel. `aligned` puts pixel
    centres at half-integers. With `position_sensitive`, each bin reads a set of channels of its own.
    """
    images, boxes = _split(data, rois)
    boxes = boxes * spatial_scale - 0.5 * aligned
    sizes = boxes[:, 2:] - boxes[:, :2]
    require(not aligned or (sizes[images >= 0] >= 0).all(), "a region has a negative width or height")
    positions = pooled_size[0] * pooled_size[1] if position_sensitive else 1
    sizes = sizes if aligned else sizes.clamp(min=1)
    return _align(data, images, boxes[:, :2], sizes, None, pooled_size, sample_ratio, positions)


@op("_contrib_RROIAlign", dtypes=same(FLOATS))
def rotated_roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: tuple[Positive, ...],
    spatial_scale: float,
    sampling_ratio: int = -1,
) -> Tensor:
    """`ROIAlign` of rotated regions: (image, centre x, centre y, width, height, degrees anticlockwise)."""
    images, fields = _split(data, rois)
    boxes, angles = fields[:, :4] * spatial_scale, fields[:, 4].deg2rad()
    return _align(data, images, boxes[:, :2], boxes[:, 2:].clamp(min=1), angles, pooled_size, sampling_ratio)


def _snapped(boxes: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Origins and sizes, (regions, 1, 2), of boxes rounded to whole pixels of the image and then scaled."""
    boxes = (boxes + 0.5 * boxes.sign()).trunc()[:, None]
    origins = boxes[..., :2] * scale
    return origins, ((boxes[..., 2:] + 1) * scale - origins).clamp(min=0.1)


def _cells(bins: Tensor, pooled_size: int, side: int) -> Tensor:
    """For each bin, its cell in a coarser square grid."""
    x, y = (bins * side // pooled_size).unbind(1)
    return y * side + x


@op("_contrib_PSROIPooling", dtypes=same(FLOATS))
def psroi_pooling(
    data: Tensor,
    rois: Tensor,
    *,
    spatial_scale: float,
    output_dim: Positive,
    pooled_size: Positive,
    group_size: NonNegative = 0,
) -> Tensor:
    """The position-sensitive average pooling of R-FCN, over regions (image, left, top, right, bottom).

    `data` has output_dim * group_size**2 channels, one set per cell of a grid laid over the region.
    `group_size` defaults to `pooled_size`.
    """
    height, width = data.shape[2:]
    side = group_size or pooled_size
    images, boxes = _split(data, rois)
    origins, sizes = _snapped(boxes, spatial_scale)
    bins, steps, limits = (
        _bins(data, pooled_size, pooled_size),
        sizes / pooled_size,
        data.new_tensor([width, height]),
    )
    first, last = (
        torch.minimum(edge, limits).clamp_(min=0).long()
        for edge in ((bins * steps + origins).floor(), ((bins + 1) * steps + origins).ceil())
    )
    planes = images[:, None] * side**2 + _cells(bins, pooled_size, side)
    corners = ((planes * height + first[..., 1]) * width + first[..., 0]).flatten()

    def read(owner: Tensor, column: Tensor, row: Tensor) -> Taps:
        return Taps((corners[owner] + row * width + column)[:, None], data.new_ones(len(owner), 1))

    grids = ((last - first) * (images >= 0)[:, None, None]).flatten(0, 1)
    return _unflatten(_averages(_by_position(data, side**2), grids, read), pooled_size, pooled_size)


@op("_contrib_DeformablePSROIPooling", dtypes=same(FLOATS), omit={"trans": "no_trans"})
def deformable_psroi_pooling(
    data: Tensor,
    rois: Tensor,
    trans: Tensor | None,
    *,
    spatial_scale: float,
    output_dim: Positive,
    group_size: Positive,
    pooled_size: Positive,
    part_size: NonNegative = 0,
    sample_per_part: Positive = 1,
    trans_std: float = 0,
    no_trans: bool = False,
) -> Tensor:
    """`PSROIPooling` by bilinear sampling, with bins moved by learned offsets.

    `trans` is (regions, 2 * classes, part_size, part_size): per class an x and a y shift, in units of
    `trans_std` times the region's size. The output channels are divided evenly among the classes.
    """
    height, width = data.shape[2:]
    images, boxes = _split(data, rois)
    origins, sizes = _snapped(boxes, spatial_scale)
    bins = _bins(data, pooled_size, pooled_size)
    # Axes: region, bin, class, point, (x, y).
    starts = (origins - 0.5 + bins * sizes / pooled_size)[:, :, None]
    classes = 1 if trans is None else trans.shape[1] // 2
    if trans is not None:
        shifts = trans.flatten(2)[..., _cells(bins, pooled_size, part_size or pooled_size)]
        starts = starts + shifts.unflatten(1, (classes, 2)).permute(0, 3, 1, 2) * trans_std * sizes[:, None]
    spread = _bins(data, sample_per_part, sample_per_part) * sizes / (pooled_size * sample_per_part)
    points = starts[:, :, :, None] + spread[:, None, None]
    inside = ((points >= -0.5) & (points <= data.new_tensor([width, height]) - 0.5)).all(-1)
    inside &= (images >= 0)[:, None, None, None]

    owners = images.clamp(min=0)[:, None, None] * classes + torch.arange(classes, device=data.device)
    planes = owners * group_size**2 + _cells(bins, pooled_size, group_size)[:, None]
    rows, columns = edge_taps(points[..., 1], height, inside), edge_taps(points[..., 0], width, inside)
    pixels, weights = bilinear(planes[..., None], rows, columns, height, width)
    table = _by_position(data.unflatten(1, (classes, -1)).flatten(0, 1), group_size**2)
    pooled = sums(
        table, Taps(pixels, weights / inside.sum(-1).clamp(min=1)[..., None, None]), sample_per_part**2
    )
    return _unflatten(pooled.reshape(-1, output_dim), pooled_size, pooled_size)


def _pooled_shape(data: ShapeSlot, rois: ShapeSlot, out: ShapeSlot, fields: int, size: Ints) -> None:
    require(len(size) == 2, f"pooled_size must be (height, width), but is {size}")
    data.require_rank(4)
    require_filled(data)
    rois.unify((None, fields))
    out.unify((rois[0], None, *size))


@roi_align.shapes
def _(data: ShapeSlot, rois: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    _pooled_shape(data, rois, out, 5, attrs.pooled_size)
    positions = attrs.pooled_size[0] * attrs.pooled_size[1] if attrs.position_sensitive else 1
    if channels := data[1]:
        require(channels % positions == 0, f"{channels} channels do not divide among {positions} bins")
        out.unify((None, channels // positions, None, None))


@rotated_roi_align.shapes
def _(data: ShapeSlot, rois: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    _pooled_shape(data, rois, out, 6, attrs.pooled_size)
    out.unify((None, data[1], None, None))


@psroi_pooling.shapes
def _position_sensitive_shapes(data: ShapeSlot, rois: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    _pooled_shape(data, rois, out, 5, (attrs.pooled_size,) * 2)
    data.unify((None, attrs.output_dim * (attrs.group_size or attrs.pooled_size) ** 2, None, None))
    out.unify((None, attrs.output_dim, None, None))


@deformable_psroi_pooling.shapes
def _(data: ShapeSlot, rois: ShapeSlot, trans: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    _position_sensitive_shapes(data, rois, out, attrs)
    if trans is not None:
        side = attrs.part_size or attrs.pooled_size
        trans.unify((rois[0], None, side, side))
        if (shifts := trans[1]) is not None:
            require(
                shifts and shifts % 2 == 0 and attrs.output_dim % (shifts // 2) == 0,
                f"trans has {shifts} channels, but needs 2 per equal share of {attrs.output_dim} outputs",
            )
