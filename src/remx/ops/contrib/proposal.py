"""The region proposals of Faster R-CNN. Boxes are in pixels, and include the pixel at their far corner."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.contrib.geometry import convert, moved_by
from remx.ops.contrib.suppression import survivors
from remx.registry import FLOATS, Attrs, Floats, Positive, ShapeSlot, op, require, same


def _anchors(like: Tensor, stride: int, scales: Floats, ratios: Floats) -> tuple[Tensor, Tensor]:
    """Each cell's (x, y), and its anchors as (height, width, anchors, 4) corners."""
    extents = []
    for ratio in ratios:
        width = math.floor(math.sqrt(math.floor(stride * stride / ratio)) + 0.5)
        extents += [(width * scale, math.floor(width * ratio + 0.5) * scale) for scale in scales]
    y, x = (torch.arange(size).to(like) for size in like.shape[2:])
    cells = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)[:, :, None]
    centres, reach = cells * stride + (stride - 1) / 2, (like.new_tensor(extents) - 1) / 2
    return cells, torch.cat([centres - reach, centres + reach], -1)


def _leading_survivors(boxes: Tensor, threshold: float, wanted: int) -> Tensor:
    """Which of each image's first boxes survive, for enough of them to keep `wanted` if that can be done."""
    count = 2 * wanted
    while True:
        leading = boxes[:, :count]
        images = torch.arange(len(boxes), device=boxes.device).repeat_interleave(leading.shape[1])
        kept = survivors(leading.flatten(0, 1), images, threshold).view(leading.shape[:2])
        if count >= boxes.shape[1] or (kept.sum(1) >= wanted).all():
            return kept
        count *= 4


def _propose(
    cls_prob: Tensor,
    bbox_pred: Tensor,
    im_info: Tensor,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: Positive = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Floats = (4, 8, 16, 32),
    ratios: Floats = (0.5, 1, 2),
    feature_stride: Positive = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> Sequence[Tensor]:
    """`rpn_post_nms_top_n` regions per image, as rows (image, left, top, right, bottom), and their scores.

    With a = len(scales) * len(ratios) anchors per cell, `cls_prob` is (batch, 2a, height, width), background
    first, and `bbox_pred` is (batch, 4a, height, width). A row of `im_info` is height, width and scale.
    Boxes that are too small or belong to padding score -1. If too few survive suppression, they repeat.
    """
    batch, _, height, width = cls_prob.shape
    cells, anchors = _anchors(cls_prob, feature_stride, scales, ratios)
    kinds = anchors.shape[2]
    scores = cls_prob[:, kinds:].permute(0, 2, 3, 1)
    offsets = bbox_pred.reshape(batch, kinds, 4, height, width).permute(0, 3, 4, 1, 2)
    far = cls_prob.new_tensor([0, 0, 1, 1])
    boxes = (
        anchors + offsets if iou_loss else moved_by(offsets, convert(anchors + far, "corner", "center")) - far
    )
    info = im_info[:, None, None, None]
    extent, least = info[..., :2].flip(-1), info[..., 2:] * rpn_min_size
    boxes = torch.minimum(boxes, torch.cat([extent, extent], -1) - 1).clamp_(min=0)
    small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(-1)
    boxes += small[..., None] * least * (far - 0.5)
    scores = scores.masked_fill(small | (cells >= (extent / feature_stride).trunc()).any(-1), -1)

    scores, order = scores.flatten(1).sort(dim=1, descending=True, stable=True)
    order = order[:, :rpn_pre_nms_top_n] if rpn_pre_nms_top_n > 0 else order
    boxes = boxes.flatten(1, 3).gather(1, order[..., None].expand(-1, -1, 4))
    images = torch.arange(batch, device=order.device)[:, None]
    kept = _leading_survivors(boxes + far, threshold, rpn_post_nms_top_n)
    turns = torch.arange(rpn_post_nms_top_n, device=order.device) % kept.sum(1, keepdim=True)
    chosen = (~kept).argsort(dim=1, stable=True).gather(1, turns)
    regions = torch.cat([images.expand_as(chosen)[..., None], boxes[images, chosen]], 2).flatten(0, 1)
    return [regions, scores.gather(1, chosen).reshape(-1, 1)][: 1 + output_score]


proposal, multi_proposal = (
    op(
        name,
        dtypes=same(FLOATS),
        outputs=lambda attrs: ["output", "score"][: 1 + attrs.output_score],
        differentiable=False,
    )(_propose)
    for name in ("_contrib_Proposal", "_contrib_MultiProposal")
)


@multi_proposal.shapes
def _shapes(
    cls_prob: ShapeSlot, bbox_pred: ShapeSlot, im_info: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs
) -> None:
    kinds = len(attrs.scales) * len(attrs.ratios)
    require(
        kinds and min(attrs.ratios) > 0,
        f"needs scales and positive ratios, but got {attrs.scales}, {attrs.ratios}",
    )
    cls_prob.unify((None, 2 * kinds, None, None))
    require(0 not in (cls_prob[2], cls_prob[3]), f"cls_prob has no cells: its shape is {cls_prob.dims}")
    batch = cls_prob[0]
    bbox_pred.unify((batch, 4 * kinds, cls_prob[2], cls_prob[3]))
    im_info.unify((batch, 3))
    for slot, fields in zip(out, (5, 1)):
        slot.unify((batch and batch * attrs.rpn_post_nms_top_n, fields))


@proposal.shapes
def _(
    cls_prob: ShapeSlot, bbox_pred: ShapeSlot, im_info: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs
) -> None:
    _shapes(cls_prob, bbox_pred, im_info, out, attrs)
    require(cls_prob[0] in (1, None), f"takes one image, but got {cls_prob[0]}; MultiProposal takes a batch")
