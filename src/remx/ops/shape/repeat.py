"""Broadcasting, tiling and repeating."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from torch import Tensor

from remx.core.shapes import describe, distinct_axes, product
from remx.ops.axes import collapsed, replaced, set_size, tie_others
from remx.registry import (
    ALL,
    Attrs,
    Ints,
    NonNegative,
    ShapeSlot,
    normalize_axis,
    op,
    require,
    same,
)


def _stretched(data: ShapeSlot, out: ShapeSlot, sizes: Mapping[int, int | None]) -> None:
    assert data.dims is not None
    target = replaced(data.dims, sizes)
    require(
        all(size is None or data[axis] in (None, 1, size) for axis, size in sizes.items()),
        f"the shape {describe(data.dims)} cannot be broadcast to {describe(target)}",
    )
    out.unify(target)
    tie_others(data, out, sizes)


@op(dtypes=same(ALL), widen=False)
def broadcast_to(data: Tensor, *, shape: Ints = ()) -> Tensor:
    """`data` with its axes of size 1 stretched to `shape`, in which 0 leaves an axis as it is."""
    return data.expand([size or -1 for size in shape])


@broadcast_to.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        data.require_rank(len(attrs.shape))
        _stretched(data, out, {axis: size for axis, size in enumerate(attrs.shape) if size})


@op("broadcast_axis", "broadcast_axes", dtypes=same(ALL), widen=False)
def broadcast_axis(data: Tensor, *, axis: Ints = (), size: Ints = ()) -> Tensor:
    """`data` with each of the axes in `axis`, which must have size 1, stretched to its `size`."""
    return data.expand(replaced(data.shape, dict(zip(distinct_axes(axis, data.ndim), size))))


@broadcast_axis.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(
        len(attrs.axis) == len(attrs.size), f"axis {attrs.axis} and size {attrs.size} must be equally long"
    )
    if data.dims is not None:
        axes = distinct_axes(attrs.axis, len(data.dims))
        data.unify(collapsed(data.dims, axes))
        _stretched(data, out, dict(zip(axes, attrs.size)))


def _sizes_like(ndim: int, like: Any, ours: Ints | None, theirs: Ints | None) -> dict[int, Any]:
    if ours is None or theirs is None:
        return dict(enumerate(like))
    sizes = [like[normalize_axis(axis, len(like))] for axis in theirs]
    return dict(zip(distinct_axes(ours, ndim), sizes))


@op("broadcast_like", "_npx_broadcast_like", dtypes=same(ALL, free=["rhs"]), widen=False)
def broadcast_like(
    lhs: Tensor, rhs: Tensor, *, lhs_axes: Ints | None = None, rhs_axes: Ints | None = None
) -> Tensor:
    """`lhs` broadcast to the shape of `rhs`, or only its `lhs_axes` to the sizes of `rhs_axes`."""
    return lhs.expand(replaced(lhs.shape, _sizes_like(lhs.ndim, rhs.shape, lhs_axes, rhs_axes)))


@broadcast_like.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    ours, theirs = attrs.lhs_axes, attrs.rhs_axes
    require(
        ours is theirs is None or (ours and theirs and len(ours) == len(theirs)),
        f"lhs_axes {ours} and rhs_axes {theirs} must name equally many axes, and at least one",
    )
    if lhs.dims is not None and rhs.dims is not None:
        if ours is None:
            lhs.require_rank(len(rhs.dims))
        _stretched(lhs, out, _sizes_like(len(lhs.dims), rhs.dims, ours, theirs))


def _aligned(dims: Any, reps: Ints) -> list[tuple[int, Any]]:
    """Pairs of count and size, with the shorter of the two padded in front."""
    ndim = max(len(dims), len(reps))
    return list(zip((1,) * (ndim - len(reps)) + reps, (1,) * (ndim - len(dims)) + tuple(dims)))


@op("tile", "_npi_tile", dtypes=same(ALL), widen=False)
def tile(data: Tensor, *, reps: tuple[NonNegative, ...]) -> Tensor:
    """Copies of the whole array, `reps` of them along each of the last axes: [1, 2] gives [1, 2, 1, 2]."""
    pairs = _aligned(data.shape, reps)
    # As one broadcast, so that the gradient is one sum.
    spaced = data.reshape([item for _, size in pairs for item in (1, size)])
    return spaced.expand(list(chain(*pairs))).reshape([count * size for count, size in pairs])


@tile.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(
        0 not in attrs.reps or not out.lifted,
        f"reps {attrs.reps} may hold 0 only under NumPy shape semantics",
    )
    if data.dims is not None:
        out.unify(map(product, _aligned(data.dims, attrs.reps)))


@op("repeat", "_np_repeat", "_npi_repeat", dtypes=same(ALL), widen=False)
def repeat(data: Tensor, *, repeats: NonNegative, axis: int | None = None) -> Tensor:
    """Each item along `axis`, `repeats` times over: [1, 2] gives [1, 1, 2, 2]. No axis flattens first."""
    if axis is None:
        data, axis = data.reshape(-1), 0
    axis %= data.ndim
    spaced = data.unsqueeze(axis + 1)
    return spaced.expand(replaced(spaced.shape, {axis + 1: repeats})).flatten(axis, axis + 1)


@repeat.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.axis is not None:
        tie_others(data, out, [attrs.axis])
        set_size(out, attrs.axis, product([data[attrs.axis], attrs.repeats]))
    elif data.dims is not None:
        out.unify([product([*data.dims, attrs.repeats])])
