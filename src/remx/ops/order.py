"""Sorting, and finding the largest or smallest elements.

Among equal elements the first comes first, and NaN is larger than any number.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from remx.core import dtypes
from remx.core.shapes import product, reduced_axes
from remx.ops.axes import numbered_outputs, set_size, tie_others
from remx.ops.index.positions import stored_as
from remx.ops.reduce import reduced_shape, require_elements
from remx.registry import ALL, NUMBERS, Attrs, DType, ShapeSlot, TypeSlot, op, require, same

_BLOCK = 128
_MANY = 1 << 17  # elements, from which searching by blocks repays its extra calls


def _extreme(data: Tensor, axis: int | None, keepdims: bool, largest: bool) -> Tensor:
    lines = data.reshape(-1) if axis is None else data
    places = (lines.max if largest else lines.min)(axis or 0, keepdims).indices
    places = stored_as(places, data.dtype, lines.shape[axis or 0])
    return places.reshape((1,) * data.ndim) if axis is None and keepdims else places


@op(dtypes=same(NUMBERS), differentiable=False, widen=False, always_lifts=True)
def argmax(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first largest element along `axis`, or in the flattened array, in data's dtype."""
    return _extreme(data, axis, keepdims, largest=True)


@op(dtypes=same(NUMBERS), differentiable=False, widen=False, always_lifts=True)
def argmin(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first smallest element along `axis`, or in the flattened array, in data's dtype."""
    return _extreme(data, axis, keepdims, largest=False)


@op(dtypes=same(NUMBERS), differentiable=False, widen=False, always_lifts=True)
def argmax_channel(data: Tensor) -> Tensor:
    """`argmax` along axis 1."""
    return _extreme(data, 1, keepdims=False, largest=True)


@argmax.shapes
@argmin.shapes
@argmax_channel.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        axis = getattr(attrs, "axis", 1)
        axes = reduced_axes(len(data.dims), None if axis is None else (axis,))
        require_elements(data, axes)
        reduced_shape(data, out, axes, getattr(attrs, "keepdims", False))


def _lines(data: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (data.reshape(-1), 0) if axis is None else (data, axis)


@op("sort", "_npi_sort", dtypes=same(ALL), widen=False)
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    """The elements in order along `axis`. With axis=None, all of them, as a vector."""
    data, axis = _lines(data, axis)
    return data.sort(stable=True, dim=axis, descending=not is_ascend).values


@op("argsort", "_npi_argsort", dtypes=same(ALL, out="dtype"), differentiable=False, widen=False)
def argsort(
    data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = dtypes.float32
) -> Tensor:
    """The positions from which `sort` takes its elements. Equal elements keep their order."""
    data, axis = _lines(data, axis)
    return stored_as(data.argsort(stable=True, dim=axis, descending=not is_ascend), dtype, data.shape[axis])


def _length(data: ShapeSlot, axis: int | None) -> int | None:
    return product(data.dims) if axis is None else data[axis]


@sort.shapes
@argsort.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    length = _length(data, attrs.axis)
    out.unify((length,) if attrs.axis is None else data)


def _leading(lines: Tensor, k: int, descending: bool) -> Tensor:
    """The first `k` positions of a stable sort along the last axis."""
    if (
        lines.is_cpu
        and lines.numel() >= _MANY
        and lines.shape[-1] >= 6 * k * _BLOCK
        and lines.stride(-1) == 1
    ):
        blocks = lines.unfold(-1, _BLOCK, _BLOCK)
        best = blocks.amax(-1) if descending else blocks.amin(-1)
        if descending or not best.isnan().any():  # a NaN hides the smallest number of its block
            return _leading_by_blocks(lines, blocks, best, k, descending)
    return _leading_directly(lines, k, descending)


def _leading_by_blocks(lines: Tensor, blocks: Tensor, best: Tensor, k: int, descending: bool) -> Tensor:
    """Search only the `k` blocks with the `best` elements, and what follows the last whole block.

    ATen's extremes are vectorized as long as it need not say where they lie.
    """
    chosen, count = _leading(best, k, descending).sort().values, blocks.shape[-2]
    candidates = blocks.gather(-2, chosen.unsqueeze(-1).expand(*chosen.shape, _BLOCK)).flatten(-2)
    places = _leading_directly(torch.cat([candidates, lines[..., count * _BLOCK :]], -1), k, descending)
    return functional.pad(chosen, (0, 1), value=count).gather(-1, places // _BLOCK) * _BLOCK + places % _BLOCK


def _leading_directly(lines: Tensor, k: int, descending: bool) -> Tensor:
    if k == 1 and descending:
        return lines.max(-1, True).indices
    if k == 1 and lines.is_cpu:
        values, places = lines.min(-1, True)
        if not values.isnan().any():  # `min` prefers NaN to any number
            return places
    if k == lines.shape[-1] or not lines.is_cpu:  # looking for ties would wait for a GPU
        return lines.argsort(stable=True, descending=descending)[..., :k]
    # torch.topk orders equal elements at will. One more than is wanted shows the lines in which that matters.
    values, places = lines.topk(k + 1, largest=descending)
    tied = ((values[..., 1:] == values[..., :-1]) | values[..., 1:].isnan()).any(-1)
    if tied.any():
        places[tied] = lines[tied].argsort(stable=True, descending=descending)[..., : k + 1]
    return places[..., :k]


@op(
    "topk",
    "_npx_topk",
    dtypes=same(NUMBERS),
    outputs=lambda attrs: numbered_outputs(2 if attrs.ret_typ == "both" else 1),
    widen=False,
)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["both", "indices", "mask", "value"] = "indices",
    is_ascend: bool = False,
    dtype: DType = dtypes.float32,
) -> Sequence[Tensor]:
    """The `k` largest elements along `axis` in order, or with `is_ascend` the smallest. A `k` below 1 is all.

    `ret_typ` asks for their "value", their "indices" in `dtype`, "both" of these, or a "mask" in the shape of
    `data` that is 1 at their places. Among equal elements the first comes first. axis=None flattens `data`.
    """
    lines, axis = _lines(data, axis)
    size = lines.shape[axis]
    places = _leading(lines.detach().transpose(axis, -1), k if k > 0 else size, not is_ascend)
    places = places.transpose(axis, -1)
    if ret_typ == "mask":
        return [torch.zeros_like(lines).scatter_(axis, places, 1).reshape(data.shape)]
    values = [] if ret_typ == "indices" else [lines.gather(axis, places)]
    return values if ret_typ == "value" else [*values, stored_as(places, dtype, size)]


@topk.shapes
def _(data: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    length = _length(data, attrs.axis)
    require(length is None or attrs.k <= length, f"k is {attrs.k}, but there are only {length} elements")
    count = attrs.k if attrs.k > 0 else length
    for slot in out:
        if attrs.ret_typ == "mask":
            slot.unify(data)
        elif attrs.axis is None:
            slot.unify((count,))
        else:
            tie_others(data, slot, [attrs.axis])
            set_size(slot, attrs.axis, count)


@topk.dtypes
def _(data: TypeSlot, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    if attrs.ret_typ != "indices":
        out[0].unify(data)
    if attrs.ret_typ in ("indices", "both"):
        out[-1].unify(attrs.dtype)
    data.require(NUMBERS)
