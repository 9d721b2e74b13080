"""The correlation layer of optical flow networks."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from remx.ops.axes import require_filled
from remx.registry import FLOATS, Attrs, NonNegative, Positive, ShapeSlot, op, require, same


def _distance(first: Tensor, second: Tensor) -> Tensor:
    difference = first - second
    # At a tie MXNet's slope is 1, where that of abs is 0.
    return difference.where(difference >= 0, -difference) if difference.requires_grad else difference.abs_()


@op("Correlation", dtypes=same(FLOATS))
def correlation(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: Positive = 1,
    max_displacement: NonNegative = 1,
    stride1: Positive = 1,
    stride2: Positive = 1,
    pad_size: NonNegative = 0,
    is_multiply: bool = True,
) -> Tensor:
    """Compare square patches of `data1` with displaced patches of `data2`; both are (batch, channels, h, w).

    There is one output channel per displacement: the multiples of `stride2` up to `max_displacement`, row
    by row. It holds the mean product of the two patches, or without `is_multiply` their mean absolute
    difference. Patches are `stride1` apart, and keep `max_displacement` away from the edge of the padded
    data.
    """
    first = functional.pad(data1, (pad_size - max_displacement,) * 4)
    second = functional.pad(data2, (pad_size,) * 4)
    channels, height, width = first.shape[1:]
    starts = range(max_displacement % stride2, 2 * max_displacement + 1, stride2)
    compare = torch.mul if is_multiply else _distance
    sums = [
        compare(first, second[:, :, top : top + height, left : left + width]).sum(1)
        for top, left in product(starts, starts)
    ]
    return functional.avg_pool2d(torch.stack(sums, 1), kernel_size, stride1) / channels


@correlation.shapes
def _(data1: ShapeSlot, data2: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.kernel_size % 2, f"kernel_size must be odd, but is {attrs.kernel_size}")
    data1.require_rank(4)
    data1.unify(data2)
    require_filled(data1)
    needed = attrs.kernel_size + 2 * (attrs.max_displacement - attrs.pad_size)
    sizes = (data1[2], data1[3])
    require(
        all(size is None or size >= needed for size in sizes),
        f"the kernel and displacement need a height and width of {needed}, but data1 has shape {data1.dims}",
    )
    displacements = (2 * (attrs.max_displacement // attrs.stride2) + 1) ** 2
    out.unify((data1[0], displacements, *(size and (size - needed) // attrs.stride1 + 1 for size in sizes)))
