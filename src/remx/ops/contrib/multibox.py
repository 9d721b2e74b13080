"""The operators of the single-shot detector (SSD). Boxes are corners, as fractions of the image."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.contrib.geometry import convert, greedy_match, moved_by, offsets_to, overlaps
from remx.ops.contrib.suppression import survivors
from remx.registry import FLOATS, Attrs, Floats, NonNegative, Shape, ShapeSlot, op, require, same

_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_LEAST_OVERLAP = 1e-6


@op("_contrib_MultiBoxPrior", "_npx_multibox_prior", dtypes=same(FLOATS), differentiable=False, widen=False)
def multibox_prior(
    data: Tensor,
    *,
    sizes: Floats = (1,),
    ratios: Floats = (1,),
    clip: bool = False,
    steps: Floats = (-1, -1),
    offsets: Floats = (0.5, 0.5),
) -> Tensor:
    """Anchors, (1, n, 4), around each pixel of a (batch, channels, height, width) feature map.

    A pixel has every size at the first ratio, and then the first size at each other ratio. `steps` and
    `offsets` place the centres, as (y, x); by default the steps divide the image evenly.
    """
    height, width = data.shape[2:4]
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    like = data.new_empty(0, dtype=torch.promote_types(data.dtype, torch.float32))
    extents = like.new_tensor(
        [(size * height / width * ratio**0.5, size / ratio**0.5) for size, ratio in kinds]
    )
    y, x = (
        (torch.arange(count).to(like) + offset) * (step if step > 0 else 1 / count)
        for count, offset, step in zip((height, width), offsets, steps)
    )
    centres = torch.stack(torch.meshgrid(x, y, indexing="xy") * 2, -1)
    anchors = (centres[:, :, None] + torch.cat([-extents, extents], 1) / 2).reshape(1, -1, 4)
    return anchors.clamp_(0, 1) if clip else anchors


@multibox_prior.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    sizes, ratios, steps, offsets = attrs.sizes, attrs.ratios, attrs.steps, attrs.offsets
    require(
        sizes and ratios and min(ratios) > 0, f"needs sizes and positive ratios, but got {sizes}, {ratios}"
    )
    require(len(steps) == 2 and steps[0] * steps[1] >= 0, f"steps must be two of one sign, but is {steps}")
    require(
        len(offsets) == 2 and 0 <= min(offsets) <= max(offsets) <= 1,
        f"offsets {offsets} must be two in [0, 1]",
    )
    if data.dims is not None:
        require(
            len(data.dims) >= 4 and 0 not in data.dims[2:4], f"data must be NCHW, but has shape {data.dims}"
        )
        if (height := data[2]) and (width := data[3]):
            out.unify((1, height * width * (len(sizes) + len(ratios) - 1), 4))


@op(
    "_contrib_MultiBoxTarget",
    "_npx_multibox_target",
    dtypes=same(FLOATS),
    outputs=["loc_target", "loc_mask", "cls_target"],
    differentiable=False,
)
def multibox_target(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1,
    negative_mining_ratio: float = -1,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: NonNegative = 0,
    variances: Floats = _VARIANCES,
) -> Sequence[Tensor]:
    """Training targets for (1, n, 4) anchors: offsets and their mask, (batch, 4n), and classes, (batch, n).

    A row of `label` is a class and a box; class -1 ends an image's rows. Each box takes its best free anchor,
    and other anchors take their best box if they overlap it by more than `overlap_threshold`. Their target is
    its class plus 1, and that of the rest is 0.

    With a positive `negative_mining_ratio`, only that many negatives per positive get 0: of those that
    overlap less than `negative_mining_thresh`, the ones that `cls_pred`, (batch, classes, n), least takes
    for background. The others get `ignore_label`, as do all anchors of an image without boxes.
    """
    real = (label[..., 0] == -1).cumsum(1) == 0
    used = max(int(real.any(0).sum()), 1)
    label, real = label[:, :used], real[:, :used]
    overlap = overlaps(label[..., 1:5], anchor).masked_fill_(~real[..., None], -1)
    best, match = overlap.max(1)
    positive = best > (overlap_threshold if overlap_threshold > 0 else math.inf)
    claimed = greedy_match(overlap, overlap > _LEAST_OVERLAP)
    image, box = (claimed >= 0).nonzero(as_tuple=True)
    match[image, claimed[image, box]] = box
    positive[image, claimed[image, box]] = True

    negative = ~positive & real[:, :1]
    if negative_mining_ratio > 0:
        negative &= best < negative_mining_thresh
        wanted = (
            (positive.sum(1, keepdim=True) * negative_mining_ratio).long().clamp(min=minimum_negative_samples)
        )
        order = cls_pred.softmax(1)[:, 0].masked_fill(~negative, math.inf).argsort(dim=1, stable=True)
        hardest = torch.arange(order.shape[1], device=order.device) < wanted
        negative &= torch.empty_like(negative).scatter_(1, order, hardest)

    image, place = positive.nonzero(as_tuple=True)
    truth = label[image, match[image, place]]
    offsets = label.new_zeros(*positive.shape, 4)
    offsets[image, place] = offsets_to(truth[:, 1:5], anchor[0, place]) / label.new_tensor(variances)
    classes = torch.full_like(best, ignore_label).masked_fill_(negative, 0)
    classes[image, place] = truth[:, 0] + 1
    return offsets.flatten(1), positive[..., None].expand_as(offsets).flatten(1), classes


def _anchor_count(anchor: Shape, scores: Shape, attrs: Attrs) -> int:
    require(len(attrs.variances) == 4, f"variances must be 4 numbers, but is {attrs.variances}")
    require(len(anchor) == 3 and anchor[::2] == (1, 4), f"anchor must be (1, n, 4), but has shape {anchor}")
    require(
        scores[2:] == anchor[1:2], f"the class scores must be (batch, classes, {anchor[1]}), but are {scores}"
    )
    return anchor[1]


@multibox_target.output_shape
def _(anchor: Shape, label: Shape, cls_pred: Shape, attrs: Attrs) -> Sequence[Shape]:
    count = _anchor_count(anchor, cls_pred, attrs)
    require(
        len(label) == 3 and label[1] > 0 and label[2] >= 5,
        f"label must be (batch, boxes, 5 or more), but has shape {label}",
    )
    if attrs.negative_mining_ratio > 0:
        require(attrs.negative_mining_thresh > 0, "negative_mining_thresh must be positive for mining")
        require(cls_pred[0] == label[0], f"cls_pred has {cls_pred[0]} images, but label has {label[0]}")
    return (label[0], 4 * count), (label[0], 4 * count), (label[0], count)


@op("_contrib_MultiBoxDetection", "_npx_multibox_detection", dtypes=same(FLOATS), differentiable=False)
def multibox_detection(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: NonNegative = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = _VARIANCES,
    nms_topk: int = -1,
) -> Tensor:
    """Detections, (batch, n, 6), from (batch, classes, n) probabilities and (batch, 4n) offsets to anchors.

    A row is a class (not counting the background), its probability and a box. Rows that reach `threshold`
    come first, and the rest are all -1. If `nms_threshold` is in (0, 1] they are sorted, and those that are
    suppressed or beyond `nms_topk` get the class -1.
    """
    batch, kinds, count = cls_prob.shape
    objects = cls_prob[:, 1:]
    if background_id:
        objects = torch.cat([cls_prob[:, :background_id], cls_prob[:, background_id + 1 :]], 1)
    scores = objects.amax(1)
    offsets = loc_pred.reshape(batch, count, 4) * loc_pred.new_tensor(variances)
    boxes = moved_by(offsets, convert(anchor, "corner", "center"))
    valid = scores >= threshold
    order = (~valid).argsort(dim=1, stable=True)
    filled = torch.arange(count, device=order.device) < valid.sum(1, keepdim=True)
    suppresses = 0 < nms_threshold <= 1
    top = nms_topk if suppresses and nms_topk > 0 else count
    if suppresses:
        order[:, :top] = (-scores).masked_fill_(~valid, math.inf).argsort(dim=1, stable=True)[:, :top]

    rows = boxes.new_full((batch, count, 6), -1)
    rows[..., 1] = scores.gather(1, order)
    rows[..., 2:] = (boxes.clamp_(0, 1) if clip else boxes).gather(1, order[..., None].expand(-1, -1, 4))
    image, place = filled[:, :top].nonzero(as_tuple=True)
    classes = objects[image, :, order[image, place]].argmax(1)
    if suppresses:
        # Here an overlap equal to the threshold suppresses too.
        below = torch.nextafter(*torch.tensor([nms_threshold, 0], dtype=rows.dtype)).item()
        groups = image if force_suppress else image * kinds + classes
        classes.masked_fill_(~survivors(rows[image, place, 2:], groups, below), -1)
    rows[image, place, 0] = classes.to(rows.dtype)
    return rows.masked_fill_(~filled[..., None], -1)


@multibox_detection.output_shape
def _(cls_prob: Shape, loc_pred: Shape, anchor: Shape, attrs: Attrs) -> Shape:
    count = _anchor_count(anchor, cls_prob, attrs)
    batch, kinds = cls_prob[:2]
    require(
        loc_pred == (batch, 4 * count), f"loc_pred must be {(batch, 4 * count)}, but has shape {loc_pred}"
    )
    require(
        kinds > max(attrs.background_id, 1),
        f"{kinds} classes are too few, with background {attrs.background_id}",
    )
    return batch, count, 6
