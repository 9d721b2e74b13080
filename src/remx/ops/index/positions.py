"""Turning arrays of any dtype into positions that torch can index with."""

from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidIndexError

_FAR = 2.0**62


def whole(indices: Tensor) -> Tensor:
    """`indices` as int64, without their fractions. One too large for int64 stays large and keeps its sign."""
    if not indices.is_floating_point():
        return indices.long()
    return indices.detach().to(dtypes.widened(indices.dtype)).clamp(-_FAR, _FAR).long()


def require_within(places: Tensor, low: int, size: int, name: str) -> None:
    """Refuse a position outside [low, size). On a GPU this waits for the device, where the error would be fatal."""
    if places.numel():
        for extreme in map(int, torch.aminmax(places)):
            if not low <= extreme < size:
                raise InvalidIndexError(f"{name} holds {extreme}, which is outside an axis of size {size}")


def positions(
    indices: Tensor, size: int, mode: Literal["clip", "wrap", "raise"] = "clip", name: str = "indices"
) -> Tensor:
    """`indices` as positions in an axis of `size`. `mode` says what becomes of those outside it."""
    places = whole(indices)
    if mode == "raise" or size == 0:
        require_within(places, 0, size, name)
        return places
    return places.clamp(0, size - 1) if mode == "clip" else places % size
