"""What the detection operators share: box formats, overlaps, greedy suppression and greedy matching.

A box is the last axis of a tensor: corners (left, top, right, bottom), or centre form (x, y, width, height).
"""

import math
from typing import Literal, TypeAlias

import torch
from torch import Tensor

Format: TypeAlias = Literal["center", "corner"]

_LARGEST_TILE = 64
_PAIRS_AT_ONCE = 2**18  # keeps the temporaries in cache


def convert(boxes: Tensor, source: Format, target: Format) -> Tensor:
    if source == target:
        return boxes
    first, second = boxes[..., :2], boxes[..., 2:]
    if target == "corner":
        return torch.cat([first - second / 2, first + second / 2], -1)
    return torch.cat([(first + second) / 2, second - first], -1)


def offsets_to(boxes: Tensor, anchors: Tensor) -> Tensor:
    """How `boxes` differ from `anchors`, both corners: the shift in anchor sizes, and the log scaling."""
    boxes, anchors = convert(boxes, "corner", "center"), convert(anchors, "corner", "center")
    sizes = anchors[..., 2:]
    return torch.cat([(boxes[..., :2] - anchors[..., :2]) / sizes, (boxes[..., 2:] / sizes).log()], -1)


def moved_by(offsets: Tensor, anchors: Tensor) -> Tensor:
    """The inverse of `offsets_to`, for anchors in centre form. The result is corners."""
    sizes = anchors[..., 2:]
    centres, halves = offsets[..., :2] * sizes + anchors[..., :2], offsets[..., 2:].exp() * sizes / 2
    return torch.cat([centres - halves, centres + halves], -1)


def _planes(corners: Tensor) -> Tensor:
    """Left, top, right, bottom and area along a new first axis, each contiguous so that ATen vectorizes."""
    left, top, right, bottom = corners.unbind(-1)
    return torch.stack([left, top, right, bottom, (right - left).clamp(min=0) * (bottom - top).clamp(min=0)])


def _pairwise(first: Tensor, second: Tensor) -> Tensor:
    a, b = first.unsqueeze(-1), second.unsqueeze(-2)
    shared = torch.minimum(a[2], b[2]).sub_(torch.maximum(a[0], b[0])).clamp_(min=0)
    shared *= torch.minimum(a[3], b[3]).sub_(torch.maximum(a[1], b[1])).clamp_(min=0)
    return shared.div_((a[4] + b[4]).sub_(shared).clamp_(min=torch.finfo(shared.dtype).tiny))


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of each of (..., n, 4) corners with each of (..., m, 4): (..., n, m)."""
    return _pairwise(_planes(first), _planes(second))


def ranks(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For runs of these lengths laid end to end: the run that each item is in, and its place there."""
    run = torch.repeat_interleave(counts)
    return run, torch.arange(len(run), device=run.device) - (counts.cumsum(0) - counts)[run]


def survivors(corners: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """Greedy non-maximum suppression of (n, 4) boxes, given best first: which ones are kept.

    A box is dropped if it overlaps a kept, earlier one of its group by more than `threshold`.

    Each round cuts every group into tiles, settles its first tile, and lets that one thin out the others.
    """
    kept = torch.zeros_like(groups, dtype=torch.bool)
    planes = _planes(corners.detach())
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
                worst = _pairwise(strongest[:, tile_group[part]], tiles[:, part]).nan_to_num_(0).amax(1)
                alive[part] = worst <= threshold
        stays = alive.view(-1)[slots]
        groups, waiting = groups[stays], waiting[stays]
    return kept


def _settle(tiles: Tensor, present: Tensor, threshold: float) -> Tensor:
    """Suppression within each tile. Pass k makes the first k boxes right, and most settle at once."""
    settled = []
    step = _PAIRS_AT_ONCE // tiles.shape[2] ** 2
    for part, real in zip(tiles.split(step, 1), present[:, None].float().split(step)):
        beats = (_pairwise(part, part) > threshold).float().triu_(1)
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


def greedy_match(scores: Tensor, allowed: Tensor) -> Tensor:
    """For each row of (batch, rows, columns) scores its column or -1, taking the best free pair each time.

    A pair that is the best of both its row and its column would be taken, so each round takes all of those.
    """
    batch, rows, columns = scores.shape
    matches = torch.full((batch, rows), -1, device=scores.device)
    if not scores.numel():
        return matches
    scores = scores.masked_fill(~allowed, -math.inf)
    for _ in range(min(rows, columns)):
        best, column = scores.max(2)
        mutual = scores.max(1).indices.gather(1, column) == torch.arange(rows, device=scores.device)
        item, row = (mutual & (best > -math.inf)).nonzero(as_tuple=True)
        if not len(row):
            break
        matches[item, row] = taken = column[item, row]
        scores[item, row] = -math.inf
        scores[item, :, taken] = -math.inf
    return matches
