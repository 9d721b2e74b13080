"""NumPy's indexing for `torch.export`. Whether a position lies within its axis is left to PyTorch."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.index.positions import whole
from remx.ops.numpy.indexing import parse_key
from remx.registry import Attrs


def indexed(data: Tensor, key: Sequence[Any]) -> Tensor | None:
    """data[key]. It declines masks, which the operators' own code exports."""
    arrays = [item for item in key if isinstance(item, Tensor)]
    if any(array.dtype is dtypes.boolean for array in arrays):
        return None
    # Beside an index array an integer counts as one too, and PyTorch takes a 0-d array for an integer.
    zeros = sum(torch.zeros_like(array, dtype=dtypes.int64) for array in arrays)
    spare = data.ndim - sum(item is not None and item is not Ellipsis for item in key)
    items, axis = list(key), 0
    for place, item in enumerate(key):
        if isinstance(item, Tensor | int):
            items[place] = zeros + (item if isinstance(item, int) else whole(item))
        elif isinstance(item, slice) and (item.step or 1) < 0:
            start, stop = (None if bound is None else ~bound for bound in (item.start, item.stop))
            data, items[place] = data.flip(axis), slice(start, stop, -item.step)
        axis += spare if item is Ellipsis else item is not None
    turns = [place for place, item in enumerate(items) if isinstance(item, Tensor)]
    if turns and any(item is Ellipsis for item in items[turns[0] : turns[-1]]):
        # Even if empty, it sends the indexed axes to the front. So does an index on a new first axis.
        data, items = data[None], [zeros, *items]
    return data[tuple(items)]


def by_key(*arguments: Any) -> Tensor | None:
    data, *arrays, attrs = arguments
    return indexed(data, parse_key(attrs.key, arrays))


def written_at(a: Tensor, ind: Tensor, val: Tensor, accumulate: bool) -> Tensor:
    places = torch.atleast_2d(whole(ind)).unbind()
    return a.index_put(places, val.reshape(val.shape[len(places) - a.ndim - 1 :]), accumulate)


def unravel_index(data: Tensor, attrs: Attrs) -> Tensor:
    sizes = attrs.shape
    first, *rest = (whole(data) // math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))
    return torch.stack([first, *(x % size for x, size in zip(rest, sizes[1:]))])
