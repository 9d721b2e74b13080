"""Drawing positions in proportion to weights, by inverting their running sums."""

import math

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.random.family import not_negative, positive
from remx.ops.shortcuts import Shortcuts

_MANY = 2**14


def weighted_positions(weights: Tensor, draws: int, generator: torch.Generator) -> Tensor:
    """(rows, draws) positions along the rows of `weights`, with replacement."""
    rows = len(weights)
    points = weights.new_empty((rows, draws), dtype=dtypes.float64).uniform_(generator=generator)
    if draws == 1 and (chosen := Shortcuts.categorical(weights, points)) is not None:
        return chosen
    if rows and not weights.amin().item() >= 0:
        not_negative("data", weights)
    edges = weights.to(dtypes.float64, copy=True).cumsum_(1)
    totals = edges[:, -1:].clone()
    if rows and not _are_usable(totals):
        not_negative("data", weights)
        positive("the sum of each row of data", totals)
    return _reached(edges.div_(totals), points)


def _are_usable(totals: Tensor) -> bool:
    least, most = totals.aminmax()
    return least.item() > 0 and most.item() < math.inf


def _reached(edges: Tensor, points: Tensor) -> Tensor:
    """How many of its row's ascending `edges` each point reaches. None reaches the last."""
    if not points.is_cpu or points.numel() < _MANY:
        return torch.searchsorted(edges, points, right=True)
    # All points bisect in step, since ATen's search mispredicts every other branch on random ones.
    places, remaining = torch.zeros_like(points, dtype=dtypes.int64), edges.shape[1]
    probed, reached = torch.empty_like(points), torch.empty_like(places)
    while half := remaining // 2:
        torch.gather(edges[:, half - 1 :], 1, places, out=probed)
        places.add_(reached.copy_(probed.le_(points)), alpha=half)
        remaining -= half
    return places
