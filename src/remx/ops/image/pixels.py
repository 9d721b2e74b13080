"""What the image operators share, and the conversion to the layout and range of a network's input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.registry import NUMBERS, Attrs, DType, Floats, Op, ShapeSlot, op, require, same


def image_op(name: str, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """Declare `_image_<name>`, which keeps the dtype unless `options` say otherwise."""
    return op(f"_image_{name}", f"_npx__image_{name}", **{"dtypes": same(NUMBERS), **options})


def require_images(data: ShapeSlot) -> None:
    require(data.ndim in (None, 3, 4), f"data must be an image or a batch of them, but has shape {data.dims}")


def as_floats(data: Tensor) -> Tensor:
    if data.is_floating_point():
        return data
    return data.to(dtypes.float32 if data.itemsize == 1 else dtypes.float64)


def saturated(values: Tensor, dtype: DType, *, nearest: bool) -> Tensor:
    """Floats as `dtype`. For an integer type they are cut to its range, and rounded or truncated."""
    if dtype.is_floating_point:
        return values
    limits = torch.iinfo(dtype)
    # The largest int64 is no float, and would round up past the range.
    values = values.clamp(limits.min, min(limits.max, 2**63 - 1024))
    return (values.round_() if nearest else values).to(dtype)


def row_of(colour: Sequence[float], width: int, like: Tensor) -> Tensor:
    """(width, channels) of one colour. ATen vectorizes along a row, but not along a pixel's channels."""
    return torch.from_numpy(np.array([colour], "float64").repeat(width, 0)).to(like)


def chances(count: int, like: Tensor, generator: torch.Generator) -> list[float]:
    """Numbers from [0, 1), on the host."""
    return torch.rand(count, dtype=dtypes.float64, device=like.device, generator=generator).tolist()


@image_op("to_tensor", dtypes=same(NUMBERS, out=dtypes.float32))
def to_tensor(data: Tensor) -> Tensor:
    """Images with the channels moved before height and width, as float32 divided by 255."""
    planes = data.movedim(-1, -3)
    return planes.to(dtypes.float32, memory_format=torch.contiguous_format, copy=True).div_(255)


@to_tensor.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require_images(data)
    if data.dims is not None:
        out.unify((*data.dims[:-3], data[-1], data[-3], data[-2]))


@image_op("normalize")
def normalize(data: Tensor, *, mean: Floats = (0,), std: Floats = (1,)) -> Tensor:
    """(data - mean) / std for ([batch,] channels, height, width). Each has one value, or one per channel."""
    values = as_floats(data)
    centre, spread = values.new_tensor(mean).view(-1, 1, 1), values.new_tensor(std).view(-1, 1, 1)
    return saturated((values - centre).div_(spread), data.dtype, nearest=False)


@normalize.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    require_images(data)
    if (channels := data[-3]) is not None:
        require(
            {len(attrs.mean), len(attrs.std)} <= {1, channels},
            f"mean {attrs.mean} and std {attrs.std} do not fit the {channels} channels of shape {data.dims}",
        )
