"""What the detection operators share: box formats, overlaps and greedy matching.

A box is the last axis of a tensor: corners (left, top, right, bottom), or centre form (x, y, width, height).
"""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.registry.records import RecordFormula
from remx.scalar.expr import Expr
from remx.scalar.functions import exp, log

Format: TypeAlias = Literal["center", "corner"]
Fields: TypeAlias = Sequence[Expr]


def convert(boxes: Tensor, source: Format, target: Format) -> Tensor:
    if source == target:
        return boxes
    first, second = boxes[..., :2], boxes[..., 2:]
    if target == "corner":
        return torch.cat([first - second / 2, first + second / 2], -1)
    return torch.cat([(first + second) / 2, second - first], -1)


def centre_form(corners: Fields) -> list[Expr]:
    left, top, right, bottom = corners
    return [(left + right) * 0.5, (top + bottom) * 0.5, right - left, bottom - top]


def offset_fields(box: Fields, anchor: Fields) -> list[Expr]:
    """How `box` differs from `anchor`, both corners: the shift in anchor sizes, and the log scaling."""
    box, anchor = centre_form(box), centre_form(anchor)
    shift = [(box[axis] - anchor[axis]) / anchor[axis + 2] for axis in (0, 1)]
    return shift + [log(box[size] / anchor[size]) for size in (2, 3)]


def moved_fields(offset: Fields, anchor: Fields) -> list[Expr]:
    """The inverse of `offset_fields`, for an anchor in centre form. The result is corners."""
    x, y = (offset[axis] * anchor[axis + 2] + anchor[axis] for axis in (0, 1))
    across, down = (exp(offset[size]) * anchor[size] * 0.5 for size in (2, 3))
    return [x - across, y - down, x + across, y + down]


offsets_to, moved_by = RecordFormula(offset_fields), RecordFormula(moved_fields)


def planes_of(corners: Tensor) -> Tensor:
    """Left, top, right, bottom and area along a new first axis, each contiguous so that ATen vectorizes."""
    left, top, right, bottom = corners.unbind(-1)
    return torch.stack([left, top, right, bottom, (right - left).clamp(min=0) * (bottom - top).clamp(min=0)])


def aligned_overlaps(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of boxes, given as planes that broadcast against each other."""
    shared = torch.minimum(a[2], b[2]).sub_(torch.maximum(a[0], b[0])).clamp_(min=0)
    shared *= torch.minimum(a[3], b[3]).sub_(torch.maximum(a[1], b[1])).clamp_(min=0)
    return shared.div_((a[4] + b[4]).sub_(shared).clamp_(min=torch.finfo(shared.dtype).tiny))


def pairwise(first: Tensor, second: Tensor) -> Tensor:
    return aligned_overlaps(first.unsqueeze(-1), second.unsqueeze(-2))


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of each of (..., n, 4) corners with each of (..., m, 4): (..., n, m)."""
    return pairwise(planes_of(first), planes_of(second))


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
