"""Regions of interest, and suppression."""

from __future__ import annotations

import math

import numpy as np

from remx.graph.symbolic import Output
from remx.interop.onnx.readers.lengths import positions
from remx.interop.onnx.reading import Step, reads


@reads("MaxRoiPool")
def _(step: Step) -> Output:
    size, scale = tuple(step.get("pooled_shape")), step.get("spatial_scale", 1.0)
    return step("ROIPooling", *step.inputs, pooled_size=size, spatial_scale=scale)


@reads("RoiAlign")
def _(step: Step) -> Output:
    step.require(mode="avg")
    images = step("expand_dims", step("Cast", step[2], dtype=step.dtype(1)), axis=1)
    return step(
        "_contrib_ROIAlign",
        step[0],
        step("Concat", images, step[1], dim=1),
        pooled_size=(step.get("output_height", 1), step.get("output_width", 1)),
        spatial_scale=step.get("spatial_scale", 1.0),
        sample_ratio=step.get("sampling_ratio", 0),
        aligned=step.get("coordinate_transformation_mode", "half_pixel") == "half_pixel" and step.opset >= 16,
    )


def _candidates(step: Step, centred: bool) -> Output:
    """(batch, classes, boxes, 6): each box's number, its score for the class, and its coordinates."""
    boxes, scores = step[0], step("expand_dims", step[1], axis=3)
    if not centred:  # ONNX takes any two opposite corners
        corners = step.several("SliceChannel", boxes, axis=2, num_outputs=2)
        boxes = step("Concat", step("_minimum", *corners), step("_maximum", *corners), dim=2)
    boxes = step("broadcast_like", step("expand_dims", boxes, axis=1), scores, lhs_axes=(1,), rhs_axes=(1,))
    numbers = step("Cast", step("_contrib_index_array", step[1], axes=(2,)), dtype="float32")
    return step("Concat", numbers, scores, boxes, dim=3)


@reads("NonMaxSuppression")
def _(step: Step) -> Output:
    centred = bool(step.get("center_point_box"))
    ranked = step(
        "_contrib_box_nms",
        _candidates(step, centred),
        overlap_thresh=np.ravel(step.get("iou_threshold", 0, 3))[0],
        valid_thresh=np.ravel(step.get("score_threshold", -math.inf, 4))[0],
        in_format="center" if centred else "corner",
    )
    numbers = step("Cast", step("slice_axis", ranked, axis=3, begin=0, end=1), dtype="int64")
    most = step[2] if step.has(2) else np.zeros(1, "int64")
    early = step("expand_dims", step("broadcast_lesser", positions(step, step[1], 2), most), axis=1)
    kept = step("broadcast_mul", step("_greater_equal_scalar", numbers, scalar=0), early)
    rows = step("Concat", step("_contrib_index_array", step[1], axes=(0, 1)), numbers, dim=3)
    return step(
        "_contrib_boolean_mask", step("Reshape", rows, shape=(-1, 3)), step("Reshape", kept, shape=(-1,))
    )
