"""Operators that rearrange, cut, create or cast."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate

import numpy as np
from onnx import helper, numpy_helper

from remx.core.shapes import distinct_axes
from remx.graph.symbolic import Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.readers.lengths import axis_of_length, borrowed_sizes, positions, zeros
from remx.interop.onnx.reading import MOST_AXES, Item, Step, reads

_FAR = 2**31 - 1  # exporters write this or more for "to the end"


def _dtype(code: int) -> np.dtype:
    return helper.tensor_dtype_to_np_dtype(code)


reads("Identity")(lambda step: step("_copy", step[0]))
reads("Cast")(lambda step: step("Cast", step[0], dtype=_dtype(step.get("to"))))
reads("CastLike")(lambda step: step("Cast", step[0], dtype=step.dtype(1)))
reads("Transpose")(lambda step: step("transpose", step[0], axes=tuple(step.get("perm", ()))))
reads("Concat")(lambda step: step("Concat", *step.inputs, dim=step.get("axis", 1)))
reads("Tile")(lambda step: step("tile", step[0], reps=tuple(step.get("repeats", None, 1))))
reads("Size")(lambda step: step("size_array", step[0]))
reads("SpaceToDepth")(lambda step: step("space_to_depth", step[0], block_size=step.get("blocksize")))


@reads("Shape")
def _(step: Step) -> Item:
    start, end = step.get("start", 0), step.get("end")
    if all(isinstance(size, int) for size in step.dims()[start:end]):
        return np.array(step.dims()[start:end], "int64")
    return step("slice", step("shape_array", step[0]), begin=(start,), end=(end,))


def _inferred_codes(step: Step) -> list[int] | None:
    """A shape that the graph computes, in terms of the input's: 0 for the same size, -1 for any other."""
    if (dims := step.result_dims) is None:
        return None
    ours = dict(enumerate(step.dims()))
    return [
        size if isinstance(size, int) else 0 if size and size == ours.get(axis) else -1
        for axis, size in enumerate(dims)
    ]


@reads("Reshape")
def _(step: Step) -> Output:
    fixed = step.opset < 5 or step.constant(1) is not None
    codes, literal = step.get("shape", None, 1) if fixed else _inferred_codes(step), step.get("allowzero")
    if literal and fixed and 0 in (codes or ()):
        raise Unsupported("an empty result")
    if codes is not None and (fixed or codes.count(-1) < 2):
        return step("Reshape", step[0], shape=tuple(codes) or (1,))
    if borrowed_sizes(step) is not None:
        return step("reshape_like", step[0], zeros(step, 1, step.dtype()))
    return step("_contrib_dynamic_reshape", step[0], step[1])


@reads("Flatten")
def _(step: Step) -> Output:
    axis = step.get("axis", 1)
    if axis not in (0, 1) and axis != len(step.dims()):  # the first two need no rank
        axis = step.axis(1)
    if axis == 0:
        return step("Reshape", step[0], shape=(1, -1))
    return step("Flatten", reduce(lambda x, _: step("Reshape", x, shape=(-3, -2)), range(axis - 1), step[0]))


@reads("Squeeze")
def _(step: Step) -> Output:
    axes = step.get("axes", None, 1)
    return step("squeeze", step[0]) if axes is None else step.squeeze(step[0], axes)


@reads("Unsqueeze")
def _(step: Step) -> Output:
    axes, rank = np.ravel(step.get("axes", None, 1)).tolist(), len(step.dims())
    if not rank:  # which already has one axis here
        return step("Reshape", step[0], shape=(1,) * len(axes))
    ordered = sorted(distinct_axes(axes, rank + len(axes)))
    return reduce(lambda x, axis: step("expand_dims", x, axis=axis), ordered, step[0])


@reads("Split")
def _(step: Step) -> list[Output]:
    axis, count = step.get("axis", 0), len(step.node.output)
    if (sizes := step.get("split", None, 1)) is None:
        if not isinstance(size := step.dims()[axis], int):
            return step.several("SliceChannel", step[0], axis=axis, num_outputs=count)
        sizes = [-(-size // count)] * count
    return step.several("_split_v2", step[0], axis=axis, indices=(0, *accumulate(sizes[:-1])))


def _slice_at_run_time(step: Step) -> Output:
    count, data = min(step.size(1, 0), MOST_AXES), step[0]
    if set(step.get("steps", [1], 4)) != {1}:
        raise Unsupported("steps, and bounds computed at run time")
    for item, axis in enumerate(distinct_axes(step.get("axes", range(count), 3), len(step.dims()))):
        size = step("slice", step("shape_array", data), begin=(axis,), end=(axis + 1,))
        bounds = []
        for position in (1, 2):
            bound = step("Cast", step("slice", step[position], begin=(item,), end=(item + 1,)), dtype="int64")
            from_the_end = step("_lesser_scalar", bound, scalar=0)
            bounds.append(step("elemwise_add", bound, step("elemwise_mul", from_the_end, size)))
        places = positions(step, data, axis)
        sides = (
            step("broadcast_greater_equal", places, bounds[0]),
            step("broadcast_lesser", places, bounds[1]),
        )
        data = step("_contrib_boolean_mask", data, step("elemwise_mul", *sides), axis=axis)
    return data


@reads("Slice")
def _(step: Step) -> Output:
    if step.has(1) and (step.constant(1) is None or step.constant(2) is None):
        return _slice_at_run_time(step)
    starts, ends = step.get("starts", None, 1), step.get("ends", None, 2)
    axes, steps = step.get("axes", range(len(starts)), 3), step.get("steps", [1] * len(starts), 4)
    axes = distinct_axes(axes, len(step.dims()) if min(axes) < 0 else MOST_AXES)
    bounds = {axis: (start, end if abs(end) < _FAR else None if (end > 0) == (by > 0) else start, by)
              for axis, start, end, by in zip(axes, starts, ends, steps)}  # fmt: skip
    begin, end, by = zip(*(bounds.get(axis, (None, None, 1)) for axis in range(max(axes) + 1)))
    return step("slice", step[0], begin=begin, end=end, step=by)


@reads("Range")
def _(step: Step) -> Output:
    start, limit, delta = step.inputs
    if step.constant(0) == 0 and step.constant(2) == 1 and step.dtype().kind == "i":
        return step("Cast", positions(step, *axis_of_length(step, limit)), dtype=step.dtype())
    span, stride = (step("Cast", x, dtype="float64") for x in (step("elemwise_sub", limit, start), delta))
    count = step("ceil", step("elemwise_div", span, stride))
    terms = step("Cast", positions(step, *axis_of_length(step, count)), dtype=step.dtype())
    return step("broadcast_add", step("broadcast_mul", terms, delta), start)


@reads("Expand")
def _(step: Step) -> Output:
    return step("_npi_add", step[0], zeros(step, 1, step.dtype()))


@reads("ConstantOfShape")
def _(step: Step) -> Output:
    value = np.zeros(1, "float32") if step.get("value") is None else numpy_helper.to_array(step.get("value"))
    return step("_npi_full_like", zeros(step, 0, value.dtype), fill_value=value.item())


@reads("DepthToSpace")
def _(step: Step) -> Output:
    data, block = step[0], step.get("blocksize")
    if step.get("mode", "DCR") == "CRD":
        split = step("Reshape", data, shape=(0, -4, -1, block * block, -2))
        data = step("Reshape", step.swap(split, 1, 2), shape=(0, -3, -2))
    return step("depth_to_space", data, block_size=block)


@reads("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def _(step: Step) -> Output:
    if "Uniform" in step.node.op_type:
        op, bounds = "_random_uniform", {"low": step.get("low", 0.0), "high": step.get("high", 1.0)}
    else:
        op, bounds = "_random_normal", {"loc": step.get("mean", 0.0), "scale": step.get("scale", 1.0)}
    if not step.has(0):
        return step(op, shape=tuple(step.get("shape")), dtype=_dtype(step.get("dtype", 1)), **bounds)
    like = step[0] if step.get("dtype") is None else step("Cast", step[0], dtype=_dtype(step.get("dtype")))
    return step(f"{op}_like", like, **bounds)
