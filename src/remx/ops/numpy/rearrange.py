"""The operators of `mx.np` that move axes, or move values along them."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from remx.core.shapes import distinct_axes
from remx.ops.axes import replaced, stand_in
from remx.ops.shape.repeat import repeat
from remx.registry import (
    ALL,
    Attrs,
    Ints,
    NonNegative,
    Shape,
    ShapeSlot,
    like_first,
    normalize_axis,
    op,
    require,
    same,
)


def _along_axes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    like_first(inputs, outputs, attrs)
    if inputs[0].ndim is not None:
        for axis in attrs.axis or ():
            normalize_axis(axis, inputs[0].ndim)


@op("_npi_flip", dtypes=same(ALL), shapes=_along_axes, widen=False)
def flip(data: Tensor, *, axis: Ints | None = None) -> Tensor:
    """`data` in reverse order along each axis in `axis`, by default along all."""
    return data.flip(distinct_axes(range(data.ndim) if axis is None else axis, data.ndim))


@op("_np_roll", "_npi_roll", dtypes=same(ALL), shapes=_along_axes, widen=False)
def roll(data: Tensor, *, shift: Ints, axis: Ints | None = None) -> Tensor:
    """`data` moved `shift` places along `axis`, or in its flat order. The ends are joined."""
    if axis is None:
        return data.reshape(-1).roll(sum(shift)).reshape(data.shape)
    require(
        1 in (len(shift), len(axis)) or len(shift) == len(axis), f"shift {shift} does not fit axis {axis}"
    )
    for places, along in np.broadcast(shift, axis):
        data = data.roll(int(places), int(along))
    return data


@op("_npi_rot90", dtypes=same(ALL), widen=False)
def rot90(data: Tensor, *, k: int = 1, axes: Ints = (0, 1)) -> Tensor:
    """`data` turned by `k` right angles, from the first of `axes` towards the second."""
    return data.rot90(k, distinct_axes(axes, data.ndim))


rot90.output_shape(lambda data, attrs: np.rot90(stand_in(data), attrs.k, attrs.axes).shape)


@op("_np_moveaxis", "_npi_moveaxis", dtypes=same(ALL), widen=False)
def moveaxis(a: Tensor, *, source: Ints, destination: Ints) -> Tensor:
    """`a` with the axes in `source` at the places in `destination`. The others keep their order."""
    return a.movedim(source, destination)


moveaxis.output_shape(lambda a, attrs: np.moveaxis(stand_in(a), attrs.source, attrs.destination).shape)


@op("_npi_rollaxis", dtypes=same(ALL), widen=False)
def rollaxis(data: Tensor, *, axis: int, start: int = 0) -> Tensor:
    """`data` with `axis` moved to just before the axis that is now at `start`."""
    axis, start = axis % data.ndim, start + data.ndim * (start < 0)
    return data.movedim(axis, start - (axis < start))


rollaxis.output_shape(lambda data, attrs: np.rollaxis(stand_in(data), attrs.axis, attrs.start).shape)


@op("_npi_repeats", dtypes=same(ALL))
def repeats(data: Tensor, *, repeats: tuple[NonNegative, ...], axis: int | None = None) -> Tensor:
    """Each item along `axis` as often as `repeats` says, for it or for all. No axis flattens first."""
    if axis is None or not data.ndim:
        data, axis = data.reshape(-1), 0
    if len(repeats) == 1:
        return repeat(data, repeats=repeats[0], axis=axis)
    places = np.repeat(np.arange(len(repeats)), np.array(repeats, np.int64))
    return data.index_select(axis, torch.from_numpy(places).to(data.device))


@repeats.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    shape = (math.prod(data),) if attrs.axis is None or not data else data
    axis, counts = normalize_axis(attrs.axis or 0, len(shape)), attrs.repeats
    require(len(counts) in (1, shape[axis]), f"there are {len(counts)} repeats for {shape[axis]} items")
    return replaced(shape, {axis: counts[0] * shape[axis] if len(counts) == 1 else sum(counts)})
