"""Rectangular parts of an array."""

from itertools import zip_longest
from typing import Any, TypeAlias

from torch import Tensor

from remx.ops.axes import distinct_axes, set_size, tie_others
from remx.registry import ALL, Attrs, Ints, ShapeSlot, op, require, same

Bounds: TypeAlias = tuple[int | None, ...]


def _window(shape: Ints, begin: Bounds, end: Bounds, step: Bounds) -> tuple[tuple[slice, ...], list[int]]:
    """The index of a slice with every step made positive, and the axes that it then has backwards."""
    index, backwards = [], []
    for axis, bounds in enumerate(zip_longest(begin, end, step)):
        places = range(shape[axis])[slice(*bounds)]
        if places.step < 0:
            places = places[::-1]
            backwards.append(axis)
        index.append(slice(places.start, places.stop, places.step) if places else slice(0))
    return tuple(index), backwards


def _sliced(data: ShapeSlot, part: ShapeSlot, attrs: Attrs) -> None:
    count = len(attrs.begin)
    require(
        len(attrs.end) == count and len(attrs.step) in (0, count),
        f"begin {attrs.begin}, end {attrs.end} and step {attrs.step} must be equally long",
    )
    require(0 not in attrs.step, f"step {attrs.step} must not hold 0")
    if data.dims is None:
        return
    require(
        count <= len(data.dims), f"begin {attrs.begin} is longer than the {data.ndim} axes of {data.name}"
    )
    tie_others(data, part, range(count))
    for axis, bounds in enumerate(zip_longest(attrs.begin, attrs.end, attrs.step)):
        if (size := data[axis]) is not None:
            set_size(part, axis, len(range(size)[slice(*bounds)]))


@op("slice", "crop", "_npi_slice", "_npx_slice", dtypes=same(ALL), widen=False)
def slice_(data: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], by Python's rules. Any bound may be None."""
    index, backwards = _window(data.shape, begin, end, step)
    return data[index].flip(backwards) if backwards else data[index]


slice_.shapes(_sliced)


def _extent(size: int, begin: int, end: int | None) -> tuple[int, int]:
    first, last = (place + size * (place < 0) for place in (begin, size if end is None else end))
    require(
        0 <= first < last <= size or (size == 0 and first == last == 0),
        f"begin={begin} and end={end} do not select a part of an axis of size {size}",
    )
    return first, last - first


@op(dtypes=same(ALL), widen=False)
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    """The items from `begin` up to `end` along one axis. Negative bounds count from the end."""
    return data.narrow(axis, *_extent(data.shape[axis], begin, end))


@slice_axis.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    tie_others(data, out, [attrs.axis])
    if (size := data[attrs.axis]) is not None:
        set_size(out, attrs.axis, _extent(size, attrs.begin, attrs.end)[1])


def _axes_like(ndim: int, axes: Ints) -> Any:
    return distinct_axes(axes, ndim) if axes else range(ndim)


@op("slice_like", "_npx_slice_like", dtypes=same(ALL, free=["shape_like"]), widen=False)
def slice_like(data: Tensor, shape_like: Tensor, *, axes: Ints = ()) -> Tensor:
    """The leading corner of `data` that is as large as `shape_like` along `axes`, by default along all.

    A negative axis counts from the last axis of `data`, for both inputs.
    """
    for axis in _axes_like(data.ndim, axes):
        data = data.narrow(axis, 0, shape_like.shape[axis])
    return data


@slice_like.shapes
def _(data: ShapeSlot, shape_like: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is None or shape_like.dims is None:
        return
    if not attrs.axes:
        shape_like.require_rank(len(data.dims))
    axes = _axes_like(len(data.dims), attrs.axes)
    tie_others(data, out, axes)
    for axis in axes:
        ours, theirs = data[axis], shape_like[axis]
        require(
            ours is None or theirs is None or theirs <= ours,
            f"axis {axis} has size {theirs} in shape_like, but only {ours} in data",
        )
        set_size(out, axis, theirs)
