"""Greedy non-maximum suppression, without a step for each box."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from remx.ops.contrib.geometry import aligned_overlaps, pairwise, planes_of
from remx.ops.index.positions import ranks

_LARGEST_TILE = 64
_PAIRS_AT_ONCE = 2**18  # keeps the temporaries in cache
_MOST_NEIGHBOURS = 1024
_MOST_PASSES = 64
_ROUNDING_MARGIN = 0.999


def among_best(scores: Tensor, count: int) -> Tensor:
    """Which scores are among their row's `count` best, or tie with those. It is cheaper than a sort."""
    return scores >= scores.topk(count, sorted=False).values.amin(-1, keepdim=True)


def survivors(corners: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """Which of (n, 4) boxes, given best first, are kept.

    A box is dropped if it overlaps a kept, earlier one of its group by more than `threshold`.
    """
    planes = planes_of(corners.detach())
    kept = _by_neighbours(planes, groups, threshold)
    return _by_tiles(planes, groups, threshold) if kept is None else kept


def _by_neighbours(planes: Tensor, groups: Tensor, threshold: float) -> Tensor | None:
    """Compares only boxes whose left sides are close. Gives None where that would not pay.

    To overlap a box by more than `threshold`, another must cover more than that share of its width.
    """
    count = len(groups)
    if count <= 2 * _LARGEST_TILE or threshold <= 0:
        return None
    rivals = int(groups.unique(return_counts=True)[1].square().sum()) // count
    if rivals <= 2 * _LARGEST_TILE or not planes.sum().isfinite():
        return None
    order = planes[0].argsort()
    planes = planes.index_select(1, order)
    left, right = planes[0].double(), planes[2].double()
    ends = torch.searchsorted(left, right - threshold * _ROUNDING_MARGIN * (right - left), right=True)
    reach = max(int((ends - torch.arange(count, device=ends.device)).max()) - 1, 1)
    if reach > min(rivals // 2, _MOST_NEIGHBOURS):
        return None

    following = pad(planes[:, 1:], (0, reach)).unfold(1, reach, 1)
    step, found = _PAIRS_AT_ONCE // reach, []
    for start in range(0, count, step):
        part = slice(start, start + step)
        overlap = aligned_overlaps(planes[:, part, None], following[:, part])
        box, gap = overlap.gt_(threshold).bool().nonzero(as_tuple=True)
        found.append(torch.stack([box, box + gap + 1]) + start)
    one, other = order[torch.cat(found, 1)]
    related = groups[one] == groups[other]
    better, worse = torch.minimum(one, other)[related], torch.maximum(one, other)[related]

    kept = torch.ones_like(groups, dtype=torch.bool)
    for _ in range(_MOST_PASSES):  # each settles one more link of every chain of overlaps
        update = torch.ones_like(kept).index_fill_(0, worse[kept[better]], False)
        if torch.equal(kept, update):
            return kept
        kept = update
    return None


def _by_tiles(planes: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """Each round cuts every group into tiles, settles its first tile, and lets that thin out the others."""
    kept = torch.zeros_like(groups, dtype=torch.bool)
    groups, waiting = groups.sort(stable=True)
    while len(waiting):
        counts = groups.unique_consecutive(return_counts=True)[1]
        size = min(math.ceil(len(waiting) / len(counts)), _LARGEST_TILE)
        group, rank = ranks(counts)
        tile_counts = (counts + size - 1) // size
        tile_group, tile_rank = ranks(tile_counts)
        slots = (tile_counts.cumsum(0) - tile_counts)[group] * size + rank
        tiles = planes.new_zeros(5, len(tile_group) * size).index_copy_(1, slots, planes[:, waiting])
        tiles, leading = tiles.view(5, -1, size), tile_rank == 0
        leaders = tiles[:, leading]
        present = torch.arange(size, device=counts.device) < counts[:, None]
        winners = _settle(leaders, present, threshold)
        kept[waiting[rank < size]] = winners[present]

        alive = torch.zeros_like(tiles[0], dtype=torch.bool)
        if len(tile_group) > len(counts):
            strongest = _front(leaders, winners)
            for part in (~leading).nonzero()[:, 0].split(_PAIRS_AT_ONCE // (size * strongest.shape[2])):
                worst = pairwise(strongest[:, tile_group[part]], tiles[:, part]).nan_to_num_(0).amax(1)
                alive[part] = worst <= threshold
        stays = alive.view(-1)[slots]
        groups, waiting = groups[stays], waiting[stays]
    return kept


def _settle(tiles: Tensor, present: Tensor, threshold: float) -> Tensor:
    """Suppression within each tile. Pass k makes the first k boxes right, and most settle at once."""
    settled = []
    step = _PAIRS_AT_ONCE // tiles.shape[2] ** 2
    for part, real in zip(tiles.split(step, 1), present[:, None].float().split(step)):
        beats = (pairwise(part, part) > threshold).float().triu_(1)
        kept = real
        while not torch.equal(kept, update := real * (kept @ beats == 0)):
            kept = update
        settled.append(kept[:, 0] > 0)
    return torch.cat(settled)


def _front(tiles: Tensor, chosen: Tensor) -> Tensor:
    """The chosen boxes of each tile, padded with its first box, which is always among them."""
    flags, order = chosen.sort(dim=1, descending=True, stable=True)
    order = (order * flags)[:, : int(chosen.sum(1).max())]
    return tiles.gather(2, order.expand(5, -1, -1))
