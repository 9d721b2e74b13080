"""Non-maximum suppression for `torch.export`. All pairs of candidates meet, so every shape is fixed."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from remx.core import dtypes
from remx.ops.contrib.geometry import convert, overlaps
from remx.registry import Attrs


def _changed(kept: Tensor, earlier: Tensor, valid: Tensor, beats: Tensor) -> Tensor:
    return (kept != earlier).any()


def _suppress(kept: Tensor, earlier: Tensor, valid: Tensor, beats: Tensor) -> tuple[Tensor, Tensor]:
    return valid & ~(beats & kept[:, :, None]).any(1), kept.clone()


def _survivors(corners: Tensor, classes: Tensor | None, valid: Tensor, threshold: float) -> Tensor:
    """Which of the `valid` among (batch, n, 4) boxes, given best first, outlast the better of their class."""
    beats = (overlaps(corners, corners) > threshold).triu(1)
    if classes is not None:
        beats = beats & (classes[:, :, None] == classes[:, None])
    # Pass k makes the first k boxes right, and most settle at once.
    kept, _ = torch.ops.higher_order.while_loop(
        _changed, _suppress, (valid.clone(), ~valid), (valid.clone(), beats)
    )
    return kept


def _ranked(scores: Tensor, valid: Tensor) -> Tensor:
    return scores.masked_fill(~valid, -math.inf).argsort(dim=1, descending=True, stable=True)


def _flagged_first(flags: Tensor) -> Tensor:
    return (~flags).byte().argsort(dim=1, stable=True)


def _rows_at(rows: Tensor, order: Tensor) -> Tensor:
    return rows.gather(1, order[..., None].expand(-1, -1, rows.shape[2]))


def box_nms(data: Tensor, attrs: Attrs) -> Tensor:
    if attrs.topk == 0:
        return data
    count, fields = data.shape[-2:]
    rows = data.reshape(-1, count, fields)
    valid = rows[..., attrs.score_index] > attrs.valid_thresh
    if attrs.id_index >= 0:
        valid = valid & (rows[..., attrs.id_index].long() != attrs.background_id)
    order = _ranked(rows[..., attrs.score_index], valid)[:, : attrs.topk if attrs.topk > 0 else None]
    rows, valid = _rows_at(rows, order), valid.gather(1, order)

    before, boxes, after = rows.tensor_split([attrs.coord_start, attrs.coord_start + 4], 2)
    classes = rows[..., attrs.id_index].long() if attrs.id_index >= 0 and not attrs.force_suppress else None
    kept = _survivors(convert(boxes, attrs.in_format, "corner"), classes, valid, attrs.overlap_thresh)
    rows = torch.cat([before, convert(boxes, attrs.in_format, attrs.out_format), after], 2)
    rows = _rows_at(rows.masked_fill(~kept[..., None], -1), _flagged_first(kept))
    return functional.pad(rows, (0, 0, 0, count - rows.shape[1]), value=-1).reshape(data.shape)


def multibox_detection(cls_prob: Tensor, loc_pred: Tensor, anchor: Tensor, attrs: Attrs) -> Tensor:
    count, background = anchor.shape[1], attrs.background_id
    scores, classes = torch.cat([cls_prob[:, :background], cls_prob[:, background + 1 :]], 1).max(1)
    shift, growth = (loc_pred.reshape(-1, count, 4) * loc_pred.new_tensor(attrs.variances)).chunk(2, 2)
    centre, size = convert(anchor, "corner", "center").chunk(2, 2)
    boxes = convert(torch.cat([shift * size + centre, growth.exp() * size], 2), "center", "corner")
    boxes = boxes.clamp(0, 1) if attrs.clip else boxes
    valid = scores >= attrs.threshold
    order = _flagged_first(valid)
    filled, suppresses = valid.gather(1, order), 0 < attrs.nms_threshold <= 1
    top = min(attrs.nms_topk, count) if attrs.nms_topk > 0 else count
    if suppresses:
        order = torch.cat([_ranked(scores, valid)[:, :top], order[:, top:]], 1)
    classes, scores, boxes = classes.gather(1, order), scores.gather(1, order), _rows_at(boxes, order)
    if suppresses:
        # Here an overlap equal to the threshold suppresses too.
        below = float(np.nextafter(*np.array([attrs.nms_threshold, 0], dtypes.to_numpy(boxes.dtype))))
        kept = _survivors(
            boxes[:, :top], None if attrs.force_suppress else classes[:, :top], filled[:, :top], below
        )
        classes = classes.masked_fill(~functional.pad(kept, (0, count - top)), -1)
    rows = torch.cat([classes[..., None].to(boxes.dtype), scores[..., None], boxes], 2)
    return rows.masked_fill(~filled[..., None], -1)
