"""What MXNet's quantized arrays mean: integers that count steps of one size, with zero at zero.

Each travels with a range, two float32 arrays of shape (1,). Only the end that is farther from zero matters.
"""

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.dtypes import DType

BYTES = (dtypes.int8, dtypes.uint8)
# How many steps reach the end of the range. With the half, the last integer is as wide as the others.
STEPS = {dtypes.int8: 127.5, dtypes.uint8: 255.5, dtypes.int32: float(2**31 - 1)}

Ranged = tuple[Tensor, Tensor, Tensor]  # integers, and the low and high end of their range


def reach(low: Tensor, high: Tensor) -> Tensor:
    return torch.maximum(low.abs(), high.abs())


def step(dtype: DType, low: Tensor, high: Tensor) -> Tensor:
    """The real value of the integer 1."""
    return reach(low, high) / STEPS[dtype]


def per_unit(steps: float, extent: Tensor) -> Tensor:
    """The factor that takes `extent` to `steps`. An empty range holds only zero."""
    return torch.where(extent > 0, torch.full_like(extent, steps) / extent, 0)


def rounded(values: Tensor, dtype: DType) -> Tensor:
    """The nearest integers that `dtype` holds, ties to even. NaN gives the lowest."""
    limits = torch.iinfo(dtype)
    values = values.double() if dtype is dtypes.int32 else values
    return values.nan_to_num(limits.min).clamp(limits.min, limits.max).round().to(dtype)


def to_real(data: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return data.float() * step(data.dtype, low, high)[0]


def to_integers(real: Tensor, dtype: DType, low: Tensor, high: Tensor) -> Ranged:
    return rounded(real * per_unit(STEPS[dtype], reach(low, high))[0], dtype), low, high


def range_of(real: Tensor, low: float | None = None, high: float | None = None) -> tuple[Tensor, Tensor]:
    """The calibrated range from `low` to `high`, or without one the extremes of `real`."""
    if low is not None and high is not None:
        return real.new_tensor([low]), real.new_tensor([high])
    if not real.numel():
        return real.new_zeros(1), real.new_zeros(1)
    return real.min().reshape(1), real.max().reshape(1)


def symmetric(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    return -reach(low, high), reach(low, high)


def to_wide_integers(real: Tensor) -> Ranged:
    """`real` as int32 in its own range."""
    return to_integers(real, dtypes.int32, *symmetric(*range_of(real)))


def by_row(weight: Tensor) -> tuple[Tensor, Tensor]:
    """A weight as int8 with a step of its own for each output channel, and those steps."""
    extent = weight.flatten(1).abs().amax(1)
    # The largest weight lies halfway between two integers. Dividing first puts it there exactly.
    shares = weight / torch.where(extent > 0, extent, 1).reshape(-1, *[1] * (weight.ndim - 1))
    return rounded(shares * STEPS[dtypes.int8], dtypes.int8), extent / STEPS[dtypes.int8]


def summable(data: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Bytes as floats that are wide enough to sum the products with a row of `weight` exactly."""
    dtype = dtypes.float32 if weight.shape[1:].numel() * 255 * 128 <= 1 << 24 else dtypes.float64
    return data.to(dtype), weight.to(dtype)
