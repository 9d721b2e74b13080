"""Boxes, anchors, suppression and regions of interest."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.converters.order import ranking
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, product
from remx.registry import Attrs


def _halves(boxes: Value) -> tuple[Value, Value]:
    return boxes.slice(-1, 0, 2), boxes.slice(-1, 2, 4)


def _convert(boxes: Value, source: str, target: str) -> Value:
    if source == target:
        return boxes
    first, second = _halves(boxes)
    if target == "corner":
        return boxes.builder.concat([first - second / 2, first + second / 2], -1)
    return boxes.builder.concat([(first + second) / 2, second - first], -1)


def _moved(g: Builder, offsets: Value, centred: Value, cap: float = 0) -> Value:
    """The corners that `offsets` from anchors in centre form lead to."""
    (shift, growth), (centre, size) = _halves(offsets), _halves(centred)
    centre, half = shift * size + centre, g("Exp", growth.minimum(cap) if cap > 0 else growth) * size * 0.5
    return g.concat([centre - half, centre + half], -1)


def _rows_at(g: Builder, rows: Value, order: Value) -> Value:
    """rows[i, order[i, j]]."""
    return g("GatherND", rows, order.unsqueeze(2), batch_dims=1)


def _survivors(g: Builder, corners: Value, classes: Value | None, valid: Value, threshold: float) -> Value:
    """Which of the `valid` among (batch, n, 4) boxes, given best first, outlast the better of their class."""
    count = valid.size(1)
    # Scores by position leave the runtime no ties to break.
    merit = (count - g.arange(count)).cast(dtypes.float32)
    members = valid.unsqueeze(1)
    if classes is not None:
        classes = g.where(valid, classes.cast(dtypes.int64), 0)
        classes = classes - classes.reduce("Min", [0, 1])
        kinds = g.arange(classes.reduce("Max", [0, 1]).reshape([1]) + 1)
        members = members & classes.unsqueeze(1).equals(kinds.unsqueeze(1))
    near, far = _halves(corners.cast(dtypes.float32))
    boxes = g.concat([near, far.maximum(near)], -1)  # an inverted box is empty; ONNX would flip it
    chosen = g("NonMaxSuppression", boxes, g.where(members, merit, 0), [count], min(threshold, 1), 0.5)
    places = chosen.sized([None, 3]).take(1, [0, 2])
    marks = g(
        "ScatterND", g.full(valid.shape, 0, dtypes.int32), places, g.full([places.size(0)], 1, dtypes.int32)
    )
    return marks > 0


def _at_most(size: Size, limit: int) -> Size:
    return size if limit <= 0 else min(size, limit) if isinstance(size, int) else size.minimum(limit)


@converts("_contrib_box_nms")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if attrs.topk == 0:
        return data
    if attrs.overlap_thresh < 0:
        raise Unsupported("a negative overlap_thresh")
    count, fields = data.shape[-2:]
    rows = data.reshape([product(data.shape[:-2]), count, fields])
    scores = rows.take(2, attrs.score_index)
    valid = scores > attrs.valid_thresh
    if attrs.id_index >= 0:
        valid = valid & ~rows.take(2, attrs.id_index).cast(dtypes.int64).equals(attrs.background_id)
    top = _at_most(count, attrs.topk)
    order = ranking(g.where(valid, scores, -math.inf), 1, top)[1]
    rows, valid = _rows_at(g, rows, order), _rows_at(g, valid, order)

    start, stop = attrs.coord_start, attrs.coord_start + 4
    boxes = rows.slice(2, start, stop)
    classes = rows.take(2, attrs.id_index) if attrs.id_index >= 0 and not attrs.force_suppress else None
    kept = _survivors(g, _convert(boxes, attrs.in_format, "corner"), classes, valid, attrs.overlap_thresh)
    if attrs.in_format != attrs.out_format:
        boxes = _convert(boxes, attrs.in_format, attrs.out_format)
        rows = g.concat([rows.slice(2, 0, start), boxes, rows.slice(2, stop)], 2)
    rows = _rows_at(g, g.where(kept.unsqueeze(2), rows, -1), ranking(kept.cast(dtypes.float32), 1, top)[1])
    return rows.pad([0, 0], [count - top, 0], -1).reshape(data.shape)


@converts("_contrib_box_iou")
def _(g: Builder, lhs: Value, rhs: Value, attrs: Attrs) -> Value:
    def area(near: Value, far: Value) -> Value:
        return (far - near).maximum(0).reduce("Prod", [-1], keepdims=False)

    ours = _halves(_convert(lhs.reshape([-1, 1, 4]), attrs.format, "corner"))
    theirs = _halves(_convert(rhs.reshape([1, -1, 4]), attrs.format, "corner"))
    shared = area(ours[0].maximum(theirs[0]), ours[1].minimum(theirs[1]))
    union = (area(*ours) + area(*theirs) - shared).maximum(np.finfo(dtypes.to_numpy(lhs.dtype)).tiny)
    return (shared / union).reshape([*lhs.shape[:-1], *rhs.shape[:-1]])


@converts("_contrib_box_decode")
def _(g: Builder, data: Value, anchors: Value, attrs: Attrs) -> Value:
    stds = g.constant([attrs.std0, attrs.std1, attrs.std2, attrs.std3], data.dtype)
    return _moved(g, data * stds, _convert(anchors, attrs.format, "center"), attrs.clip)


@converts("_contrib_box_encode")
def _(g: Builder, samples: Value, matches: Value, anchors: Value, refs: Value, *rest: Any) -> list[Value]:
    means, stds, _ = rest
    positive = samples > 0.5
    boxes = _rows_at(g, refs, g.where(positive, matches, 0).cast(dtypes.int64))
    (centre, size), (origin, unit) = (_halves(_convert(x, "corner", "center")) for x in (boxes, anchors))
    offsets = (g.concat([(centre - origin) / unit, g("Log", size / unit)], -1) - means) / stds
    return [g.where(positive.unsqueeze(2), offsets, 0), positive.unsqueeze(2).expand(anchors.shape)]


@converts("_contrib_MultiBoxPrior")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    dtype, sizes = dtypes.widened(data.dtype), data.shape[2:4]
    height, width = (g.scalar(size, dtype) for size in sizes)
    y, x = (
        (g.arange(size).cast(dtype) + offset) * (step if step > 0 else 1 / count)
        for size, count, offset, step in zip(sizes, (height, width), attrs.offsets, attrs.steps)
    )
    centres = g.stack([x.expand(sizes), y.unsqueeze(1).expand(sizes)], -1).reshape([-1, 1, 2])
    kinds = [(size, attrs.ratios[0]) for size in attrs.sizes] + [
        (attrs.sizes[0], r) for r in attrs.ratios[1:]
    ]
    across = g.constant([size * ratio**0.5 / 2 for size, ratio in kinds], dtype) * height / width
    halves = g.stack([across, g.constant([size / ratio**0.5 / 2 for size, ratio in kinds], dtype)], -1)
    anchors = g.concat([centres - halves, centres + halves], -1).reshape([1, -1, 4])
    return g("Clip", anchors, 0, 1) if attrs.clip else anchors


@converts("_contrib_MultiBoxDetection")
def _(g: Builder, cls_prob: Value, loc_pred: Value, anchor: Value, attrs: Attrs) -> Value:
    batch, count, background = cls_prob.size(0), anchor.size(1), attrs.background_id
    objects = cls_prob.slice(1, background + 1)
    if background:
        objects = g.concat([cls_prob.slice(1, 0, background), objects], 1)
    scores = objects.reduce("Max", [1], keepdims=False)
    classes = g("ArgMax", objects, axis=1, keepdims=0).cast(scores.dtype)
    offsets = loc_pred.reshape([batch, count, 4]) * g.constant(attrs.variances, scores.dtype)
    boxes = _moved(g, offsets, _convert(anchor, "corner", "center"))
    boxes = g("Clip", boxes, 0, 1) if attrs.clip else boxes
    valid = scores >= attrs.threshold
    flags, order = ranking(valid.cast(dtypes.float32), 1, count)
    filled, suppresses = flags > 0, 0 < attrs.nms_threshold <= 1
    if suppresses:
        top = _at_most(count, attrs.nms_topk)
        order = g.concat([ranking(g.where(valid, scores, -math.inf), 1, top)[1], order.slice(1, top)], 1)
    classes, scores, boxes = (_rows_at(g, x, order.sized([batch, count])) for x in (classes, scores, boxes))
    if suppresses:
        # Here an overlap equal to the threshold suppresses too.
        below = float(np.nextafter(np.float32(attrs.nms_threshold), np.float32(0)))
        rivals = filled & (g.arange(count) < g.scalar(top))
        classes = g.where(
            _survivors(g, boxes, None if attrs.force_suppress else classes, rivals, below), classes, -1
        )
    return g.where(filled.unsqueeze(2), g.concat([classes.unsqueeze(2), scores.unsqueeze(2), boxes], 2), -1)


@converts("_contrib_ROIAlign")
def _(g: Builder, data: Value, rois: Value, attrs: Attrs) -> Value:
    images, (height, width) = rois.take(1, 0).cast(dtypes.int64), attrs.pooled_size
    pooled = g(
        "RoiAlign",
        data,
        rois.slice(1, 1),
        images.maximum(0),
        output_height=height,
        output_width=width,
        sampling_ratio=max(attrs.sample_ratio, 0),
        spatial_scale=attrs.spatial_scale,
        coordinate_transformation_mode="half_pixel" if attrs.aligned else "output_half_pixel",
    )
    if attrs.position_sensitive:
        bins, leading = height * width, [rois.size(0), data.size(1) // (height * width)]
        pooled = (
            pooled.reshape([*leading, bins * bins]).slice(2, step=bins + 1).reshape([*leading, height, width])
        )
    return g.where((images >= 0).unsqueeze(1, 2, 3), pooled, 0)


@converts("ROIPooling")
def _(g: Builder, data: Value, rois: Value, attrs: Attrs) -> Value:
    images = rois.take(1, 0)
    present = (images > -1) & (images < g.scalar(data.size(0), rois.dtype))
    rois = g.concat([g.where(present, images, 0).unsqueeze(1), rois.slice(1, 1) * attrs.spatial_scale], 1)
    pooled = g("MaxRoiPool", data, rois, pooled_shape=attrs.pooled_size)
    return g.where(present.unsqueeze(1, 2, 3), pooled, 0)
