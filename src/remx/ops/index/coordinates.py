"""Reading at coordinates, and converting between coordinates and flat positions.

An array of coordinates is (M, ...): along its first axis lie the positions in M axes of another array.
"""

import math

import torch
from torch import Tensor

from remx.ops.axes import at_least
from remx.ops.index.positions import require_within, stored_as, whole
from remx.ops.index.take import select, select_gradient
from remx.registry import ALL, NUMBERS, Attrs, Ints, ShapeSlot, op, require, same

_UNBOUNDED = 2**63


def flat_positions(indices: Tensor, shape: Ints) -> Tensor:
    """Coordinates as positions in the leading axes of `shape`, merged. A negative one counts from the end."""
    flat = None
    for axis, (places, size) in enumerate(zip(whole(indices), shape)):
        if require_within(places, -size, size, f"indices[{axis}]")[0] < 0:
            places = places % size
        flat = places if flat is None else places.add(flat, alpha=size)
    assert flat is not None
    return flat


def gathered_shape(source: ShapeSlot, indices: ShapeSlot, items: ShapeSlot) -> None:
    """Learn that `items` has the shape of what lies at the coordinates `indices` in `source`."""
    at_least(indices, 2)
    if source.dims is not None and indices.dims is not None and (count := indices[0]) is not None:
        require(
            1 <= count <= len(source.dims),
            f"indices holds coordinates for {count} axes, but {source.name} has {source.ndim}",
        )
        items.unify((*indices.dims[1:], *source.dims[count:]))


@op("gather_nd", "_npi_gather_nd", "_npx_gather_nd", dtypes=same(ALL, free=["indices"]), widen=False)
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    """data[indices[0], indices[1], ...]. A negative index counts from the end, and one outside is refused."""
    return select(data.flatten(0, len(indices) - 1), flat_positions(indices, data.shape), 0)


@gather_nd.shapes
def _(data: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    gathered_shape(data, indices, out)


@gather_nd.gradient
def _(grad: Tensor, data: Tensor, indices: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return select_gradient(grad, data.flatten(0, len(indices) - 1), flat_positions(indices, data.shape), 0)


def _sizes(attrs: Attrs) -> Ints:
    shape: Ints = attrs.shape
    require(
        shape and min(shape[1:], default=1) > 0, f"shape {shape} must hold sizes, all but the first positive"
    )
    return shape


@op("_ravel_multi_index", "ravel_multi_index", dtypes=same(NUMBERS), differentiable=False, widen=False)
def ravel_multi_index(data: Tensor, *, shape: Ints | None = None) -> Tensor:
    """The flat positions of the coordinates `data`, (len(shape), n), in an array of `shape`.

    The first size plays no part, so it may be -1.
    """
    assert shape is not None
    first, *rest = whole(data)
    require_within(first, 0, _UNBOUNDED // math.prod(shape[1:]), "data[0]")
    for axis, places in enumerate(rest, 1):
        require_within(places, 0, shape[axis], f"data[{axis}]")
        first = places.add(first, alpha=shape[axis])
    return stored_as(first, data.dtype, _UNBOUNDED)


@ravel_multi_index.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify((len(_sizes(attrs)), out[0]))
    out.unify((data[1],))


@op(
    "_unravel_index",
    "unravel_index",
    dtypes=same(NUMBERS),
    differentiable=False,
    widen=False,
)
def unravel_index(data: Tensor, *, shape: Ints | None = None) -> Tensor:
    """The coordinates, (len(shape), ...), of the flat positions `data` in an array of `shape`.

    The first size plays no part, so it may be -1.
    """
    assert shape is not None
    rest, highest = _divisible(data)
    coordinates = rest.new_empty((len(shape), *rest.shape))
    coordinates[-1] = rest
    for axis in range(len(shape) - 1, 0, -1):
        rest, quotient = coordinates[axis], coordinates[axis - 1]
        torch.div(rest, shape[axis], rounding_mode="trunc", out=quotient)
        rest.sub_(quotient, alpha=shape[axis])
    return stored_as(coordinates, data.dtype, highest + 1)


def _divisible(data: Tensor) -> tuple[Tensor, int]:
    """Flat positions in the narrowest dtype that divides them exactly, and the highest of them.

    The CPU gets floats, whose division is vectorized, which that of integers is not. A GPU would
    multiply them by a rounded reciprocal instead.
    """
    if data.is_cpu and data.dtype is torch.float32 and data.numel():
        lowest, largest = map(float, torch.aminmax(data))
        if lowest >= 0 and largest < 2**23:
            return data.detach().trunc(), int(largest)
    places = whole(data)
    _, highest = require_within(places, 0, _UNBOUNDED, "data")
    if data.is_cpu and highest < 2**52:
        places = places.float() if highest < 2**23 else places.double()
    return places, highest


@unravel_index.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        out.unify((len(_sizes(attrs)), *data.dims))
