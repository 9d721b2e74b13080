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
    if draws == 1 and columns >= 8 * _LANES and weights.numel() >= _MANY and weights.is_cpu:
        # Running sums do not vectorize and plain ones do. So draw the position modulo the lanes first.
        spare = -columns % _LANES
        grid = (pad(weights, (0, spare)) if spare else weights).reshape(rows, -1, _LANES)
        sums = grid.sum(1)
        if sums.amax().item() < math.inf:
            lane = _inverted(sums, 1, generator)
            rest = grid.gather(2, lane[:, None].expand(-1, grid.shape[1], -1))[..., 0]
            return lane.add_(_inverted(rest, 1, generator), alpha=_LANES)
    return _inverted(weights, draws, generator)


def _inverted(weights: Tensor, draws: int, generator: torch.Generator) -> Tensor:
    edges = weights.to(dtypes.float64, copy=True).cumsum_(1)
    totals = edges[:, -1:].contiguous()
    least, most = map(float, totals.aminmax()) if len(totals) else (1, 1)
    if not 0 < least <= most < math.inf:
        check("data", weights, "finite and at least 0", lambda x: x >= 0)
        check("the sum of each row of data", totals, "positive", lambda x: x > 0)
    points = edges.new_empty(len(edges), draws).uniform_(generator=generator)
    if least < 1e-300:  # a subnormal product could round up to the total, past the last position
        return _reached(edges.div_(totals.clone()), points)
    return _reached(edges, points.mul_(totals))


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
