"""Sizes that an ONNX graph computes as values. MXNet's operators take them from the axes of arrays."""

from __future__ import annotations

import numpy as np

from remx.core import dtypes
from remx.graph.symbolic import Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.reading import MOST_AXES, Step

Axis = tuple[Output, int]  # an array, and one of its axes

_RESHAPES = ("Reshape", "squeeze", "expand_dims")


def _measured(step: Step, size: Output) -> Axis | None:
    """The axis whose length `size` holds, if it was just read from a shape."""
    node, place = size.node, 0
    while node.op is not None and (
        node.op.name in _RESHAPES or (node.op.name == "Cast" and node.attrs.dtype is dtypes.int64)
    ):
        node = node.inputs[0].node
    while node.op is not None and place >= 0:
        if node.op.name == "shape_array":
            return node.inputs[0], place
        if node.op.name == "slice" and (node.attrs.begin[0] or 0) >= 0 and set(node.attrs.step) <= {1, None}:
            place += node.attrs.begin[0] or 0
        elif node.op.name == "take" and (chosen := step.scope.arrays.get(node.inputs[1].name)) is not None:
            place = int(chosen.flat[place])
        else:
            break
        node = node.inputs[0].node
    return None


def axis_of_length(step: Step, size: Output) -> Axis:
    """An axis as long as the one element of `size` says. Unless it is measured, the graph runs uncompiled."""
    if (axis := _measured(step, size)) is not None:
        return axis
    # The count of each number up to `size` is zero, but for the last.
    counts = step("_npi_bincount", step("Cast", step("_maximum_scalar", size, scalar=0), dtype="int64"))
    return step("_npx_nonzero", step("_equal_scalar", counts, scalar=0)), 0


def positions(step: Step, data: Output, axis: int | None = None) -> Output:
    """0, 1, 2, ... in int64, along an axis of `data` or through all of it."""
    if axis is not None:
        seed = step("_zeros", shape=(1,), dtype="int64")
        data = step("broadcast_like", seed, data, lhs_axes=(0,), rhs_axes=(axis,))
    return step("_contrib_arange_like", data if axis is not None else step("Cast", data, dtype="int64"))


def borrowed_sizes(step: Step) -> list[int | Axis] | None:
    """Each size of the result as a number or as the axis of an earlier array, if inference tells them all."""
    sizes = [step.scope.owner(size) if isinstance(size, str) else size for size in step.result_dims or ()]
    known = [size for size in sizes if size is not None]
    return known if step.result_dims is not None and len(known) == len(sizes) else None


def zeros(step: Step, position: int, dtype: np.dtype) -> Output:
    """Zeros in the shape that an input holds."""
    sizes = borrowed_sizes(step) if (shape := step.constant(position)) is None else shape.tolist()
    if sizes is None:
        if not isinstance(rank := step.dims(position)[0], int) or rank > MOST_AXES:
            raise Unsupported("a rank computed at run time")
        items = (step("slice", step[position], begin=(axis,), end=(axis + 1,)) for axis in range(rank))
        sizes = [axis_of_length(step, item) for item in items]
    if 0 in sizes:
        raise Unsupported("an empty result")
    fixed = tuple(size if isinstance(size, int) else 1 for size in sizes)
    result = step("_zeros", shape=fixed or (1,), dtype=dtype)
    for axis, size in enumerate(sizes):
        if not isinstance(size, int):
            result = step("broadcast_like", result, size[0], lhs_axes=(axis,), rhs_axes=(size[1],))
    return result
