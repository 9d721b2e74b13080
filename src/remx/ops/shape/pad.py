"""Borders around images and volumes."""

from typing import Literal

import torch
from torch import Tensor

from remx.ops.axes import set_size, tie_others
from remx.registry import FLOATS, Attrs, Ints, ShapeSlot, op, require, same


@op("Pad", "pad", "_npx_pad", dtypes=same(FLOATS))
def pad(
    data: Tensor, *, mode: Literal["constant", "edge", "reflect"], pad_width: Ints, constant_value: float = 0
) -> Tensor:
    """(N, C, H, W) or (N, C, D, H, W) data with a border.

    `pad_width` is the width before and after each axis in turn, and 0 for the first two. The border holds
    `constant_value`, or the nearest element ("edge"), or the mirror image about that element ("reflect").
    """
    widths = [width for axis in range(data.ndim - 1, 1, -1) for width in pad_width[2 * axis : 2 * axis + 2]]
    if mode == "constant" or not data.numel():
        return torch.nn.functional.pad(data, widths, value=constant_value)
    return torch.nn.functional.pad(data, widths, "replicate" if mode == "edge" else mode)


@pad.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    widths = attrs.pad_width
    require(
        len(widths) in (8, 10) and not any(widths[:4]),
        f"pad_width {widths} must hold two widths for each of 4 or 5 axes, and 0 for the first two axes",
    )
    ndim = len(widths) // 2
    data.require_rank(ndim)
    tie_others(data, out, range(2, ndim))
    for axis in range(2, ndim):
        border = widths[2 * axis : 2 * axis + 2]
        if (size := data[axis]) is not None:
            needed = {"constant": 0, "edge": 1, "reflect": max(border) + 1}[attrs.mode]
            require(
                size >= needed,
                f"axis {axis} has size {size}, too small for a {attrs.mode} border of {border}",
            )
            set_size(out, axis, size + sum(border))
        elif (size := out[axis]) is not None:
            set_size(data, axis, size - sum(border))
