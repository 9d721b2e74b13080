"""Reading and writing at positions."""

from __future__ import annotations

from remx.core.errors import require
from remx.graph.symbolic import Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.readers.lengths import positions
from remx.interop.onnx.reading import Step, reads


@reads("Gather")
def _(step: Step) -> Output:
    axis = step.get("axis", 0)
    items = step("take", *step.inputs, axis=axis, mode="wrap")
    return items if step.dims(1) else step.squeeze(items, [axis])


def _at(step: Step, data: Output, coordinates: Output, rank: int) -> Output:
    """The items of `data` at `coordinates`, which run along the last of `rank` axes."""
    if rank == 1:
        return step.squeeze(step("gather_nd", data, step("expand_dims", coordinates, axis=1)), [0])
    return step("gather_nd", data, step.move(coordinates, -1, 0, rank))


def _elements(step: Step, data: Output) -> Output:
    rank = len(step.dims(1))
    parts = [step("_contrib_index_array", step[1], axes=(axis,)) for axis in range(rank)]
    parts[step.get("axis", 0)] = step("expand_dims", step("Cast", step[1], dtype="int64"), axis=rank)
    return _at(step, data, step("Concat", *parts, dim=rank), rank + 1)


def _slices(step: Step, data: Output) -> Output:
    coordinates, rank = step[1], len(step.dims(1))
    if shared := step.get("batch_dims", 0):
        require(0 < shared < rank, f"batch_dims is {shared}, but the indices have {rank} axes")
        leading = step("_contrib_index_array", step("max", coordinates, axis=-1), axes=tuple(range(shared)))
        coordinates = step("Concat", leading, coordinates, dim=rank - 1)
    return _at(step, data, coordinates, rank)


reads("GatherElements")(lambda step: _elements(step, step[0]))
reads("GatherND")(lambda step: _slices(step, step[0]))


@reads("Scatter", "ScatterElements", "ScatterND")
def _(step: Step) -> Output:
    """It writes where the matching gather reads, so that gather finds the places, in the flattened data."""
    if not (adds := step.get("reduction") == "add"):
        step.require(reduction="none")
    gather = _slices if step.node.op_type == "ScatterND" else _elements
    parts = step[0], gather(step, positions(step, step[0])), step[2]
    write = "_npx_index_add" if adds else "_contrib_index_copy"
    written = step(write, *(step("_np_reshape", x, newshape=(-1,)) for x in parts))
    return step("reshape_like", written, step[0])


@reads("Compress")
def _(step: Step) -> Output:
    if step.get("axis") is None:
        data, axis = step("Reshape", step[0], shape=(-1,)), 0
    else:
        data, axis = step[0], step.axis(0)
    # The condition may be shorter than the axis.
    return step("take", data, step.squeeze(step("_npx_nonzero", step[1]), [1]), axis=axis, mode="raise")


@reads("NonZero")
def _(step: Step) -> Output:
    if not step.dims():
        raise Unsupported("a 0-d input")
    return step("transpose", step("_npx_nonzero", step[0]))


@reads("Trilu")
def _(step: Step) -> Output:
    rank, diagonal = len(step.dims()), step.get("k", 0, 1)
    rows = step("expand_dims", positions(step, step[0], rank - 2), axis=1)
    offsets = step("broadcast_sub", positions(step, step[0], rank - 1), rows)
    test = "_greater_equal_scalar" if step.get("upper", 1) else "_lesser_equal_scalar"
    return step("_npi_where", step(test, offsets, scalar=diagonal), step[0], step("zeros_like", step[0]))
