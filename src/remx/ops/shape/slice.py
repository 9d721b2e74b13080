"""Rectangular parts of an array."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from torch import Tensor

from remx.core.shapes import distinct_axes
from remx.ops.axes import set_size, tie_others
from remx.ops.creation import element
from remx.registry import ALL, NUMBERS, Attrs, Ints, Positive, Scalar, ShapeSlot, op, require, same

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
    """data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...], as in Python. Any bound may be None."""
    index, backwards = _window(data.shape, begin, end, step)
    return data[index].flip(backwards) if backwards else data[index]


slice_.shapes(_sliced)


@op("_slice_assign", "_crop_assign", "_npi_slice_assign", dtypes=same(ALL), widen=False)
def slice_assign(lhs: Tensor, rhs: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """`lhs` with the part that `slice` would select replaced by `rhs`."""
    index, backwards = _window(lhs.shape, begin, end, step)
    out = lhs.clone()
    out[index] = rhs.flip(backwards) if backwards else rhs
    return out


@slice_assign.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(lhs)
    _sliced(lhs, rhs, attrs)


@op("_slice_assign_scalar", "_crop_assign_scalar", "_npi_slice_assign_scalar", dtypes=same(ALL), widen=False)
def slice_assign_scalar(
    data: Tensor, *, scalar: Scalar = 0, begin: Bounds, end: Bounds, step: Bounds = ()
) -> Tensor:
    """`data` with the part that `slice` would select set to `scalar`."""
    out = data.clone()
    out[_window(data.shape, begin, end, step)[0]] = element(scalar, data.dtype, data.device)
    return out


@slice_assign_scalar.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    _sliced(data, ShapeSlot("the slice"), attrs)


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


def _axes_like(ndim: int, axes: Ints) -> Sequence[int]:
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


@op("Crop", dtypes=same(NUMBERS), count="num_args", widen=False)
def crop(
    *data: Tensor, num_args: Positive, offset: Ints = (0, 0), h_w: Ints = (0, 0), center_crop: bool = False
) -> Tensor:
    """A window of (N, C, H, W) images, as high and wide as a second input, or else as `h_w` says.

    Its top left corner is at `offset`. With `center_crop` it lies in the middle instead.
    """
    height, width = data[1].shape[2:] if num_args == 2 else h_w
    top, left = ((data[0].shape[2] - height) // 2, (data[0].shape[3] - width) // 2) if center_crop else offset
    return data[0][:, :, top : top + height, left : left + width]


@crop.shapes
def _(data: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    require(len(data) <= 2, f"there must be 1 or 2 inputs, but there are {len(data)}")
    require(
        len(attrs.offset) == len(attrs.h_w) == 2, f"offset {attrs.offset} and h_w {attrs.h_w} must be pairs"
    )
    for slot in data:
        slot.require_rank(4)
    window = (data[1][2], data[1][3]) if len(data) == 2 else attrs.h_w
    out.unify((data[0][0], data[0][1], *window))
    for axis, size, start in zip((2, 3), window, (0, 0) if attrs.center_crop else attrs.offset):
        if size is not None and (whole := data[0][axis]) is not None:
            require(
                size > 0 and 0 <= start <= whole - size,
                f"a window of size {size} at {start} does not lie within axis {axis}, of size {whole}",
            )
