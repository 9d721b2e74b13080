"""Attention within a sliding window, as in Longformer (Beltagy et al., 2020).

Slot j of step t's window looks at step t + (j - w) * dilation, where each head has its own dilation. A window
has 2 * w + 1 slots if it is symmetric, and otherwise the first w + 1 of them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from remx.registry import FLOATS, Attrs, NonNegative, Op, ShapeSlot, op, require, same

_WIDEST = 100_000  # each slot is computed by itself


def _declare(name: str, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    rule = same(FLOATS, free=["dilation", "valid_length"])
    return op(f"_contrib_sldwin_atten_{name}", f"_npx_sldwin_atten_{name}", dtypes=rule, **options)


def _slots(w: int, symmetric: bool) -> int:
    return w * (1 + symmetric) + 1


def _windows(steps: Tensor, dilation: Tensor, w: int, symmetric: bool) -> list[list[Tensor]]:
    """For each head and slot, what every step sees there. They are views, so memory does not grow with w."""
    length, heads = steps.shape[1], []
    for head, gap in zip(steps.unbind(2), dilation.long().tolist()):
        require(gap >= 1, f"dilation must be at least 1, but holds {gap}")
        padded = torch.nn.functional.pad(head, (0, 0, length, length))
        shifts = (max(-length, min((slot - w) * gap, length)) for slot in range(_slots(w, symmetric)))
        heads.append([padded.narrow(1, length + shift, length) for shift in shifts])
    return heads


def _inside(scores: Tensor, dilation: Tensor, w: int, symmetric: bool) -> Tensor:
    """`scores` with 0 in the slots beyond the sequence, where the padding's 0 times inf would give NaN."""
    length = scores.new_full((1,), scores.shape[1], dtype=torch.int64)
    return torch.where(window_mask(scores, dilation, length, w=w, symmetric=symmetric), scores, 0)


def _tie(scores: ShapeSlot, steps: ShapeSlot, dilation: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.w <= _WIDEST, f"w is {attrs.w}, and the limit is {_WIDEST}")
    steps.require_rank(4)
    scores.unify((steps[0], steps[1], steps[2], _slots(attrs.w, attrs.symmetric)))
    dilation.unify((scores[2],))


@_declare("score")
def window_scores(query: Tensor, key: Tensor, dilation: Tensor, *, w: NonNegative, symmetric: bool) -> Tensor:
    """query · key for each slot of each step's window: (batch, time, heads, slots), 0 outside the sequence.

    `query` and `key` are (batch, time, heads, width). Slot j looks at step t + (j - w) * dilation[head].
    """
    heads = zip(query.unbind(2), _windows(key, dilation, w, symmetric))
    scores = [torch.stack([(asked * seen).sum(2) for seen in keys], 2) for asked, keys in heads]
    return _inside(torch.stack(scores, 2), dilation, w, symmetric)


@window_scores.shapes
def _(query: ShapeSlot, key: ShapeSlot, dilation: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    query.unify(key)
    _tie(out, query, dilation, attrs)


@_declare("context")
def window_context(
    score: Tensor, value: Tensor, dilation: Tensor, *, w: NonNegative, symmetric: bool
) -> Tensor:
    """The values in each step's window, weighted by `score` and summed: (batch, time, heads, width)."""
    heads: list[Any] = [
        sum(weight * seen for weight, seen in zip(weights.split(1, 2), values))
        for weights, values in zip(
            _inside(score, dilation, w, symmetric).unbind(2), _windows(value, dilation, w, symmetric)
        )
    ]
    return torch.stack(heads, 2)


@window_context.shapes
def _(score: ShapeSlot, value: ShapeSlot, dilation: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(value)
    _tie(score, value, dilation, attrs)


@_declare("mask_like", differentiable=False)
def window_mask(
    score: Tensor, dilation: Tensor, valid_length: Tensor, *, w: NonNegative, symmetric: bool
) -> Tensor:
    """1 for each slot of `score` whose step, and the step that it looks at, lie within `valid_length`."""
    steps, slots = (torch.arange(score.shape[axis], device=score.device) for axis in (1, 3))
    seen = steps[:, None, None] + (slots - w) * dilation.long()[:, None]
    ends = valid_length.long().clamp(max=len(steps)).reshape(-1, 1, 1, 1)
    return (seen >= 0) & (seen < ends) & (steps[:, None, None] < ends)


@window_mask.shapes
def _(score: ShapeSlot, dilation: ShapeSlot, valid_length: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    _tie(score, score, dilation, attrs)
    valid_length.unify((score[0],))
    out.unify(score)
