"""Changing the height and width of feature maps."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from remx.registry import FLOATS, Attrs, NonNegative, Positive, ShapeSlot, op, require, same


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
        return torch.conv_transpose2d(*data, stride=scale, padding=scale // 2, groups=data[0].shape[1])
    size = [scale * size for size in data[0].shape[2:]]
    parts = [functional.interpolate(part, size, mode="nearest-exact") for part in data]
    if multi_input_mode == "sum" or len(parts) == 1:
        return reduce(torch.add, parts)
    return torch.cat(parts, 1)


@upsampling.shapes
def _(data: list[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.sample_type == "bilinear":
        kernel = 2 * attrs.scale - attrs.scale % 2
        data[0].require_rank(4)
        data[1].unify((data[0][1], 1, kernel, kernel))
        data = data[:1]
    for part in data:
        part.require_rank(4)
        require(
            0 not in (part[1], part[2], part[3]),
            f"{part.name} has shape {part.dims}; only its batch may be empty",
        )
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
