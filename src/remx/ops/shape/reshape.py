"""New shapes for the same elements in the same order. Every result is a view."""

from functools import lru_cache
from typing import Any

from torch import Tensor

from remx.core.shapes import describe, distinct_axes, product
from remx.ops.axes import at_least, collapsed, replaced, tie
from remx.ops.shape.codes import CLASSIC, LEFT_OVER, Sizes, missing_size
from remx.registry import ALL, Attrs, Ints, ShapeSlot, normalize_axis, op, require, same


@lru_cache(maxsize=1024)
def _reshaped(dims: Sizes, shape: Ints, reverse: bool, target_shape: Ints, keep_highest: bool) -> Any:
    if target_shape and not shape:
        codes = tuple(size or LEFT_OVER for size in target_shape)
        return CLASSIC.decode(dims, (CLASSIC.keep, *codes[1:]) if keep_highest else codes)
    return CLASSIC.decode(dims, shape, reverse)


def same_count(data: ShapeSlot, out: ShapeSlot) -> None:
    """Both hold equally many elements, which settles one unknown size on either side."""
    for source, target in ((data, out), (out, data)):
        if source.known is not None and target.dims is not None and target.dims.count(None) == 1:
            axis = target.dims.index(None)
            if others := product(replaced(target.dims, {axis: 1})):
                target.unify(replaced(target.dims, {axis: missing_size(product(source.dims), others)}))
    require(
        data.known is None or out.known is None or product(data.dims) == product(out.dims),
        f"an array of shape {describe(data.dims)} cannot take the shape {describe(out.dims)}",
    )


@op("Reshape", "reshape", dtypes=same(ALL), widen=False)
def reshape(
    data: Tensor,
    *,
    shape: Ints = (),
    reverse: bool = False,
    target_shape: Ints = (),
    keep_highest: bool = False,
) -> Tensor:
    """The same elements in a new shape.

    `shape` is read alongside the axes of `data`, left to right, or with `reverse` right to left. Besides
    sizes it may hold these codes:

    -  0 keeps the size of this axis.
    - -1 is whatever size is left over. It may come once.
    - -2 keeps all remaining axes.
    - -3 merges this axis and the next.
    - -4 splits this axis into the two sizes that follow, of which one may be -1.

    So (0, -4, 2, -1, -3) turns (5, 6, 7, 2) into (5, 2, 3, 14). `target_shape` is an older spelling in which
    0 is the size left over, and with which `keep_highest` keeps the first axis.
    """
    return data.reshape(_reshaped(data.shape, shape, reverse, target_shape, keep_highest))


@reshape.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        out.unify(_reshaped(data.dims, attrs.shape, attrs.reverse, attrs.target_shape, attrs.keep_highest))
        same_count(data, out)


@op("Flatten", "flatten", "_npx_batch_flatten", dtypes=same(ALL), widen=False)
def flatten(data: Tensor) -> Tensor:
    """A matrix with one row for each item of the first axis."""
    return data.flatten(1) if data.ndim > 1 else data.unsqueeze(1)


@flatten.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(data, 1)
    if data.dims is not None:
        out.unify((data[0], product(data.dims[1:])))
        tie(data, out, [(0, 0)])


@op("expand_dims", "_npi_expand_dims", dtypes=same(ALL), widen=False)
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    """`data` with a new axis of size 1, which is number `axis` of the result."""
    return data.unsqueeze(axis)


@expand_dims.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        axis = normalize_axis(attrs.axis, len(data.dims) + 1)
        out.unify((*data.dims[:axis], 1, *data.dims[axis:]))
    if out.dims is not None:
        axis = normalize_axis(attrs.axis, len(out.dims))
        data.unify((*out.dims[:axis], *out.dims[axis + 1 :]))


@op(dtypes=same(ALL), widen=False, always_lifts=True)
def squeeze(data: Tensor, *, axis: Ints | None = None) -> Tensor:
    """`data` without the axes in `axis`, which must have size 1. By default, without any axis of size 1."""
    return data.squeeze() if axis is None else data.squeeze(axis)


@squeeze.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is None or (attrs.axis is None and data.known is None):
        return
    axes = [axis for axis, size in enumerate(data.dims) if size == 1] if attrs.axis is None else attrs.axis
    dropped = distinct_axes(axes, len(data.dims))
    data.unify(collapsed(data.dims, dropped))
    kept = [axis for axis in range(len(data.dims)) if axis not in dropped]
    out.unify(data[axis] for axis in kept)
    tie(out, data, enumerate(kept))


def _span(name: str, ndim: int, begin: int | None, end: int | None) -> slice:
    first, last = (axis + ndim * (axis < 0) for axis in (begin or 0, ndim if end is None else end))
    require(
        0 <= first <= last <= ndim,
        f"{name}_begin={begin} and {name}_end={end} are not a range of the {ndim} axes of {name}",
    )
    return slice(first, last)


def _spliced(lhs: Sizes, rhs: Sizes, lhs_range: Any, rhs_range: Any) -> Any:
    ours, theirs = _span("lhs", len(lhs), *lhs_range), _span("rhs", len(rhs), *rhs_range)
    return (*lhs[: ours.start], *rhs[theirs], *lhs[ours.stop :])


@op("reshape_like", "_npx_reshape_like", dtypes=same(ALL, free=["rhs"]), widen=False)
def reshape_like(
    lhs: Tensor,
    rhs: Tensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """`lhs` with the sizes lhs.shape[lhs_begin:lhs_end] replaced by rhs.shape[rhs_begin:rhs_end]."""
    return lhs.reshape(_spliced(lhs.shape, rhs.shape, (lhs_begin, lhs_end), (rhs_begin, rhs_end)))


@reshape_like.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if lhs.dims is not None and rhs.dims is not None:
        ranges = (attrs.lhs_begin, attrs.lhs_end), (attrs.rhs_begin, attrs.rhs_end)
        out.unify(_spliced(lhs.dims, rhs.dims, *ranges))
        same_count(lhs, out)
