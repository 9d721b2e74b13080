"""Turning arrays of any dtype into positions that torch can index with."""

from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import InvalidIndexError, MXNetError

_FAR = 2.0**62


def whole(indices: Tensor) -> Tensor:
    """`indices` as int64, without their fractions. One too large for int64 stays large and keeps its sign."""
    if not indices.is_floating_point():
        return indices.long()
    return indices.detach().to(dtypes.widened(indices.dtype)).clamp(-_FAR, _FAR).long()


def require_within(places: Tensor, low: int, size: int, name: str) -> tuple[int, int]:
    """The lowest and highest of `places`, which must lie in [low, size).

    This waits for a GPU, on which a position outside an array would be fatal.
    """
    if not places.numel():
        return 0, 0
    lowest, highest = map(int, torch.aminmax(places))
    if lowest < low or highest >= size:
        raise InvalidIndexError(f"{name} must lie in [{low}, {size}), but spans {lowest} to {highest}")
    return lowest, highest


def positions(
    indices: Tensor, size: int, mode: Literal["clip", "wrap", "raise"] = "clip", name: str = "indices"
) -> Tensor:
    """`indices` as positions in an axis of `size`. `mode` says what becomes of those outside it."""
    places = whole(indices)
    if mode == "raise" or size == 0:
        require_within(places, 0, size, name)
        return places
    return places.clamp(0, size - 1) if mode == "clip" else places % size


def last_exact(dtype: DType) -> int:
    """The number up to which `dtype` holds every position."""
    return int(2 / torch.finfo(dtype).eps) if dtype.is_floating_point else torch.iinfo(dtype).max


def stored_as(places: Tensor, dtype: DType, size: int) -> Tensor:
    """Positions below `size`, in `dtype`. One that it would turn into another position is refused."""
    result = places.to(dtype)
    if size - 1 > last_exact(dtype) and len(lost := places[result.long() != places]):
        raise MXNetError(f"{dtypes.name(dtype)} cannot hold the position {int(lost[0])}; use a wider dtype")
    return result


def ranks(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: the run that each item is in, and its place there."""
    run = torch.repeat_interleave(counts)
    return run, torch.arange(len(run), device=run.device) - (counts.cumsum(0) - counts)[run]


def last_writes(places: Tensor, size: int) -> Tensor | None:
    """For each of a series of writes to `places` below `size`, the number of the last one to its place.

    torch lets any of the writes to one place win, so all must carry the last values. The answer is None
    if no place comes twice, except on a GPU, where finding that out would wait.
    """
    order = torch.arange(len(places), device=places.device)
    last = order.new_empty(size).scatter_reduce_(0, places, order, "amax", include_self=False)[places]
    return None if places.is_cpu and last.equal(order) else last
