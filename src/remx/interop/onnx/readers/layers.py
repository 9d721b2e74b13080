"""Convolution, pooling, normalization and resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from remx.graph.symbolic import Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.reading import Step, reads


def _window(step: Step, kernel: Sequence[int]) -> tuple[dict[str, Any], list[int], list[int]]:
    """The window's attributes but for its padding, and the padding before and after each axis."""
    rank = len(kernel)
    strides, dilations = step.get("strides", [1] * rank), step.get("dilations", [1] * rank)
    pads, rule = step.get("pads", [0] * 2 * rank), step.get("auto_pad", "NOTSET")
    if rule.startswith("SAME"):
        totals = [
            max(dilation * (size - 1) - ((step.size(0, 2 + axis) - 1) % stride if stride > 1 else 0), 0)
            for axis, (size, stride, dilation) in enumerate(zip(kernel, strides, dilations))
        ]
        first = [(total + (rule == "SAME_LOWER")) // 2 for total in totals]
        pads = [*first, *(total - part for total, part in zip(totals, first))]
    window = {"kernel": tuple(kernel), "stride": tuple(strides), "dilate": tuple(dilations)}
    return window, pads[:rank], pads[rank:]


def padded(step: Step, data: Output, before: Sequence[int], after: Sequence[int], **options: Any) -> Output:
    """`data` with a border around all its axes. `Pad` itself takes only the last axes of images."""
    rank = len(before)
    if rank in (4, 5) and not any([*before[:2], *after[:2]]):
        widths = tuple(width for pair in zip(before, after) for width in pair)
        return step("Pad", data, pad_width=widths, **options)
    for axis, (first, last) in enumerate(zip(before, after)):
        if first or last:
            moved = step.swap(data, 0, axis)
            image = step("expand_dims", step("expand_dims", step("Flatten", moved), axis=0), axis=0)
            image = step("Pad", image, pad_width=(0, 0, 0, 0, first, last, 0, 0), **options)
            rows = step("reshape_like", step.squeeze(image, (0, 1)), moved, lhs_begin=1, rhs_begin=1)
            data = step.swap(rows, 0, axis)
    return data


def _bordered(
    step: Step, before: Sequence[int], after: Sequence[int], value: float, data: Any = None
) -> Output:
    return padded(
        step, data or step[0], [0, 0, *before], [0, 0, *after], mode="constant", constant_value=value
    )


@reads("Pad")
def _(step: Step) -> Output:
    pads, mode = step.get("pads", step.get("paddings"), 1), step.get("mode", "constant")
    if mode == "wrap" or min(pads) < 0:
        raise Unsupported("mode='wrap'" if mode == "wrap" else "negative pads")
    rank = len(step.dims())
    before, after = [0] * rank, [0] * rank
    for axis, first, last in zip(step.get("axes", range(rank), 3), pads, pads[len(pads) // 2 :]):
        before[axis], after[axis] = first, last
    return padded(
        step, step[0], before, after, mode=mode, constant_value=np.ravel(step.get("value", 0, 2))[0]
    )


def _kernel(step: Step) -> list[int]:
    return step.get("kernel_shape") or [step.size(1, axis) for axis in range(2, len(step.dims(1)))]


@reads("Conv")
def _(step: Step) -> Output:
    window, before, after = _window(step, _kernel(step))
    data, pad = (step[0], tuple(before)) if before == after else (_bordered(step, before, after, 0), ())
    filters = {"num_filter": step.size(1, 0), "num_group": step.get("group", 1), "no_bias": not step.has(2)}
    return step("Convolution", data, *step.inputs[1:], pad=pad, **window, **filters)


@reads("ConvTranspose")
def _(step: Step) -> Output:
    step.require(auto_pad="NOTSET", output_shape=None)
    window, before, after = _window(step, _kernel(step))
    groups, even = step.get("group", 1), before == after
    filters = {"num_filter": step.size(1, 1) * groups, "num_group": groups, "no_bias": not step.has(2)}
    margins = {"pad": tuple(before) if even else (), "adj": tuple(step.get("output_padding", ()))}
    result = step("Deconvolution", *step.inputs, **window, **filters, **margins)
    ends = (None, None, *(-width or None for width in after))
    return result if even else step("slice", result, begin=(0, 0, *before), end=ends)


def _overhang(step: Step, window: dict[str, Any], before: Sequence[int], after: Sequence[int]) -> list[int]:
    """The further padding that `ceil_mode` amounts to. No window may start in the padding at the far end."""
    extra = [0] * len(before)
    for axis, (kernel, stride) in enumerate(zip(window["kernel"], window["stride"])):
        if step.get("ceil_mode") and stride > 1:
            end = before[axis] + step.size(0, 2 + axis)
            more = (kernel - end - after[axis]) % stride
            extra[axis] = more if end + after[axis] + more - kernel < end else 0
    return extra


@reads("MaxPool", "AveragePool", "LpPool")
def _(step: Step) -> Output:
    window, before, after = _window(step, step.get("kernel_shape"))
    if max(window.pop("dilate")) > 1:
        raise Unsupported("dilations")
    kind = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "lp"}[step.node.op_type]
    with_pad, extra = bool(step.get("count_include_pad")), _overhang(step, window, before, after)
    data = step("abs", step[0]) if kind == "lp" else step[0]
    options = {"pool_type": kind, "p_value": step.get("p", 2), "count_include_pad": with_pad, **window}
    if before == after and not any(extra):
        return step("Pooling", data, pad=tuple(before), **options)
    ends = [width + more for width, more in zip(after, extra)]
    result = step(
        "Pooling", _bordered(step, before, ends, -math.inf if kind == "max" else 0, data), **options
    )
    if kind != "avg":
        return result
    counted = _bordered(step, before, after, int(with_pad), step("ones_like", data))
    return step(
        "elemwise_div",
        result,
        step("Pooling", _bordered(step, [0] * len(extra), extra, 0, counted), **options),
    )


@reads("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
def _(step: Step) -> Output:
    kind = {"GlobalMaxPool": "max", "GlobalAveragePool": "avg", "GlobalLpPool": "lp"}[step.node.op_type]
    data = step("abs", step[0]) if kind == "lp" else step[0]
    return step("Pooling", data, global_pool=True, pool_type=kind, p_value=step.get("p", 2))


@reads("BatchNormalization", "SpatialBN")
def _(step: Step) -> Output:
    step.require(training_mode=0, spatial=1)
    # Beside float16 data, MXNet wants the other inputs in float32.
    half = step.dtype() == np.float16
    rest = [
        step[position] if (array := step.constant(position)) is None or not half else array.astype("float32")
        for position in range(1, 5)
    ]
    rates = {"eps": step.get("epsilon", 1e-5), "momentum": step.get("momentum", 0.9)}
    return step("BatchNorm", step[0], *rest, fix_gamma=False, **rates)


reads("InstanceNormalization")(lambda step: step("InstanceNorm", *step.inputs, eps=step.get("epsilon", 1e-5)))


@reads("LayerNormalization")
def _(step: Step) -> Output:
    axis, eps = step.get("axis", -1), step.get("epsilon", 1e-5)
    beta = step[2] if step.has(2) else step("zeros_like", step[1])
    if axis == -1 or axis == len(step.dims()) - 1:
        return step("LayerNorm", step[0], step[1], beta, eps=eps)
    rows = step("Reshape", step[0], shape=(0,) * step.axis(-1) + (-1,))
    vectors = (step("Reshape", x, shape=(-1,)) for x in (step[1], beta))
    return step("reshape_like", step("LayerNorm", rows, *vectors, eps=eps), step[0])


@reads("LRN")
def _(step: Step) -> Output:
    rates = {"alpha": step.get("alpha", 1e-4), "beta": step.get("beta", 0.75), "knorm": step.get("bias", 1.0)}
    return step("LRN", step[0], nsize=step.get("size"), **rates)


@reads("LpNormalization")
def _(step: Step) -> Output:
    size = step("norm", step[0], ord=step.get("p", 2), axis=step.get("axis", -1), keepdims=True)
    return step("broadcast_div", step[0], step("_maximum_scalar", size, scalar=np.finfo(step.dtype()).tiny))


@reads("Dropout")
def _(step: Step) -> Output:
    mode = "always" if step.get("training_mode", False, 2) else "training"
    return step("Dropout", step[0], p=step.get("ratio", 0.5, 1), mode=mode)


def _scales(step: Step) -> list[float]:
    """Resize's factor for each axis."""
    modern = step.node.op_type == "Resize" and step.opset >= 11
    if scales := step.get("scales", None, 2 if modern else 1):
        return list(scales)
    sizes: Any = step.result_dims if step.constant(3) is None else step.get("sizes", None, 3)
    if sizes is None or not all(isinstance(size, int) for size in sizes[2:]):
        raise Unsupported("sizes computed at run time")
    leading = [1 if new == old or not isinstance(new, int) else 0 for new, old in zip(sizes[:2], step.dims())]
    return [*leading, *(size / step.size(0, axis) for axis, size in enumerate(sizes[2:], 2))]


@reads("Resize", "Upsample")
def _(step: Step) -> Output:
    step.require(antialias=0, axes=None, keep_aspect_ratio_policy="stretch")
    modern = step.node.op_type == "Resize" and step.opset >= 11
    mapping = step.get("coordinate_transformation_mode", "half_pixel" if modern else "asymmetric")
    mode, scales = step.get("mode", "nearest"), _scales(step)
    if len(scales) != 4 or scales[:2] != [1, 1]:
        raise Unsupported("other axes than the height and width of images")
    if mode == "nearest":
        rounding = step.get("nearest_mode", "round_prefer_floor" if modern else "floor")
        repeats = (mapping, rounding[:5]) in (("asymmetric", "floor"), ("half_pixel", "round"))
        if not repeats or any(scale % 1 for scale in scales):
            raise Unsupported("a nearest mode that does not just repeat pixels")
        return reduce(
            lambda x, axis: step("repeat", x, repeats=int(scales[axis]), axis=axis), (2, 3), step[0]
        )
    if mode != "linear" or mapping not in ("align_corners", "half_pixel", "pytorch_half_pixel"):
        raise Unsupported(f"the mode {mode!r} and the coordinates {mapping!r}")
    size: dict[str, Any] = {"scale_height": scales[2], "scale_width": scales[3]}
    if any(scale % 1 for scale in scales):
        height, width = (scales[axis] * step.size(0, axis) for axis in (2, 3))
        fewest = 2 if mapping == "half_pixel" else 1  # whose lone pixel is the middle one, not the first
        if not np.allclose([height, width], np.rint([height, width])) or round(min(height, width)) < fewest:
            raise Unsupported("scales that give no whole number of pixels, or only one")
        size = {"height": round(height), "width": round(width)}
    return step("_contrib_BilinearResize2D", step[0], align_corners=mapping == "align_corners", **size)


@reads("GridSample")
def _(step: Step) -> Output:
    step.require_rank(4)
    step.require(padding_mode="zeros", mode="linear" if step.opset >= 20 else "bilinear")
    if not step.get("align_corners"):
        raise Unsupported("align_corners=0")
    return step("BilinearSampler", step[0], step("transpose", step[1], axes=(0, 3, 1, 2)))
