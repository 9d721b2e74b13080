"""Drawing positions in proportion to weights, by inverting their running sums."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from remx.core import dtypes
from remx.ops.random.family import check

_MANY = 2**14
_LANES = 16


def weighted_positions(weights: Tensor, draws: int, generator: torch.Generator) -> Tensor:
    """(rows, draws) positions along the rows of `weights`, with replacement."""
    rows, columns = weights.shape
    if rows and not weights.amin().item() >= 0:
        check("data", weights, "finite and at least 0", lambda x: x >= 0)
    single = draws == 1 and columns >= 8 * _LANES and weights.numel() >= _MANY and weights.is_cpu
    if single and weights.dtype is dtypes.float32 and (chosen := _by_lanes(weights, generator)) is not None:
        return chosen
    edges = weights.to(dtypes.float64, copy=True).cumsum_(1)
    totals = edges[:, -1:].clone()
    if rows and not _are_usable(totals):
        check("data", weights, "finite and at least 0", lambda x: x >= 0)
        check("the sum of each row of data", totals, "positive", lambda x: x > 0)
    return _reached(edges.div_(totals), edges.new_empty(rows, draws).uniform_(generator=generator))


def _are_usable(totals: Tensor) -> bool:
    least, most = totals.aminmax()
    return least.item() > 0 and most.item() < math.inf


def _by_lanes(weights: Tensor, generator: torch.Generator) -> Tensor | None:
    """One position for each float32 row, or None if a row's sum is 0 or overflows.

    Plain sums vectorize and running ones do not, so the position modulo the lanes is drawn first.
    """
    rows, columns = weights.shape
    spare = -columns % _LANES
    grid = (pad(weights, (0, spare)) if spare else weights).reshape(rows, -1, _LANES)
    edges = grid.sum(1).cumsum(1, dtype=dtypes.float64)
    totals = edges[:, -1:]
    if not _are_usable(totals):
        return None
    first, second = edges.new_empty(2, rows, 1).uniform_(generator=generator).unbind()
    lane = torch.searchsorted(edges, first.mul_(totals), right=True)
    rest = grid.mT.gather(1, lane.unsqueeze(2).expand(rows, 1, grid.shape[1])).squeeze(1)
    edges = rest.cumsum(1, dtype=dtypes.float64)
    return lane.add_(torch.searchsorted(edges, second.mul_(edges[:, -1:]), right=True), alpha=_LANES)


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
