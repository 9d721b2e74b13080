"""Max pooling of regions of interest."""

import torch
from torch import Tensor
from torch.nn import functional

from remx.ops.index.positions import ranks
from remx.registry import FLOATS, Attrs, Ints, ShapeSlot, op, require, same

_FAR = 2**30  # beyond any feature map, and safe to turn into an integer


def _bins(first: Tensor, last: Tensor, count: int, size: int) -> tuple[Tensor, Tensor]:
    """Where each region's `count` bins start along one axis, and how long they are."""
    step = (last - first + 1).clamp(min=1) / count
    edges = step[:, None] * torch.arange(count + 1, device=first.device)
    starts = (first[:, None] + edges[:, :-1].floor()).clamp(0, size).long()
    return starts, (first[:, None] + edges[:, 1:].ceil()).clamp(0, size).long() - starts


@op("ROIPooling", "_npx_roi_pooling", dtypes=same(FLOATS))
def roi_pooling(data: Tensor, rois: Tensor, *, pooled_size: Ints, spatial_scale: float) -> Tensor:
    """Cut each region into `pooled_size` bins and take the maximum of each.

    The output is (regions, channels, *pooled_size).
    A row of `rois` is (image, left, top, right, bottom), inclusive. Its corners are multiplied by
    `spatial_scale` and rounded to pixels. A bin outside the image, or of a negative image number, gives 0.
    """
    images, channels, height, width = data.shape
    shape = (len(rois), *pooled_size, channels)
    if not data.numel() or not len(rois):
        return data.new_zeros(shape).movedim(3, 1)
    rois = rois.detach()
    require(not (rois[:, 0] >= images).any(), f"rois names an image beyond the batch of {images}")
    corners = (rois[:, 1:] * spatial_scale).nan_to_num(_FAR).clamp(-_FAR, _FAR)
    left, top, right, bottom = (corners.sign() * (corners.abs() + 0.5).floor()).unbind(1)
    rows, heights = _bins(top, bottom, pooled_size[0], height)
    columns, widths = _bins(left, right, pooled_size[1], width)
    present = rois[:, 0] > -1
    image = rois[:, 0].where(present, 0).long()

    # Each bin is a bag of pixels, so the cost follows the bins' true areas.
    areas = ((heights * present[:, None])[:, :, None] * widths[:, None]).flatten()
    origins = (((image[:, None] * height + rows) * width)[:, :, None] + columns[:, None]).flatten()
    offsets = areas.cumsum(0) - areas
    owner, place = ranks(areas)
    span = widths[:, None].expand(shape[:3]).flatten()[owner]
    pixels = origins[owner] + place // span * width + place % span
    table = data.movedim(1, 3).reshape(-1, channels).contiguous()
    return functional.embedding_bag(pixels, table, offsets, mode="max").reshape(shape).movedim(3, 1)


@roi_pooling.shapes
def _(data: ShapeSlot, rois: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    size = attrs.pooled_size
    require(len(size) == 2 and min(size) > 0, f"pooled_size must be two positive sizes, but is {size}")
    require(attrs.spatial_scale >= 0, f"spatial_scale must not be negative, but is {attrs.spatial_scale}")
    data.require_rank(4)
    rois.unify((None, 5))
    out.unify((rois[0], data[1], *size))
