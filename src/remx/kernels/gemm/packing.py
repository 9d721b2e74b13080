"""Constant weights, rearranged once into the order in which a kernel reads them."""

from __future__ import annotations

import math

import numpy as np
import torch

from remx.core.errors import require
from remx.kernels.gemm.blocking import LINE_FLOATS


def checked_weight(kernel: str, weight: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """`weight`, outside autograd, if it is what `kernel` was built for."""
    require(
        weight.shape == shape and weight.dtype == torch.float32 and weight.is_cpu,
        f"{kernel} needs a float32 weight of shape {shape} on cpu, "
        f"not {weight.dtype} of shape {tuple(weight.shape)} on {weight.device}",
    )
    return weight.detach()


def allocate(shape: tuple[int, ...]) -> torch.Tensor:
    """Uninitialized float32, aligned to a cache line.

    NumPy asks for huge pages, which torch does not. Weights stream from them a fifth faster.
    """
    count = math.prod(shape)
    memory = np.empty(count + LINE_FLOATS, np.float32)
    start = -memory.ctypes.data // 4 % LINE_FLOATS
    return torch.from_numpy(memory[start : start + count].reshape(shape))


def pack_panels(weight: torch.Tensor, width: int) -> torch.Tensor:
    """(groups, columns, *summed) as (groups, panels, *summed, width), with zeros past the last column."""
    groups, columns, *summed = weight.shape
    whole, rest = divmod(columns, width)
    packed = allocate((groups, whole + (rest > 0), *summed, width))
    by_column = packed.movedim(-1, 2)
    by_column[:, :whole] = weight[:, : whole * width].unflatten(1, (whole, width))
    if rest:
        packed[:, whole] = 0
        by_column[:, whole, :rest] = weight[:, whole * width :]
    return packed
