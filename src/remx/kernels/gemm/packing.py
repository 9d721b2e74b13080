"""Constant weights, rearranged once into the order in which a kernel reads them."""

from __future__ import annotations

import contextlib
import math
import mmap

import numpy as np
import torch

from remx.core.errors import require
from remx.kernels.gemm.blocking import LINE_FLOATS

_OWN_PAGES = 1 << 18  # bytes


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

    Large weights get pages of their own. Huge ones stream a fifth faster, and in the C heap they would pin
    the temporaries freed between them.
    """
    count = math.prod(shape)
    if 4 * count >= _OWN_PAGES and hasattr(mmap, "MADV_HUGEPAGE"):
        pages = mmap.mmap(-1, 4 * count, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
        return torch.frombuffer(pages, dtype=torch.float32).reshape(shape)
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
