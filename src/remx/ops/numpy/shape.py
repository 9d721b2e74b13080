"""The operators of `mx.np` that change a shape."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from remx.core.shapes import describe, product
from remx.ops.axes import numbered_outputs
from remx.ops.numpy.promotion import EVERY
from remx.ops.shape import reshape as classic
from remx.ops.shape.reshape import Sizes
from remx.ops.shape.transpose import transpose as classic_transpose
from remx.registry import (
    ALL,
    Attrs,
    Ints,
    Positive,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    op,
    require,
    same,
    same_shape,
)

_LEFT_OVER, _KEEP, _DROP, _KEEP_ALL, _MERGE, _SPLIT = -1, -2, -3, -4, -5, -6


@op("_np_copy", "_npi_copy", dtypes=same(EVERY), shapes=same_shape, widen=False)
def copy(a: Tensor) -> Tensor:
    """A copy of `a`."""
    return a


def _decode(dims: Sizes, codes: Ints) -> Sizes:
    sizes: list[int | None] = []
    left_over = None
    pending = list(codes)
    axis = 0
    while pending:
        code = pending.pop(0)
        require(code >= _SPLIT, f"{code} is neither a size nor one of the codes -1 to -6")
        used = len(dims[axis:]) if code == _KEEP_ALL else 1 + (code == _MERGE)
        taken = dims[axis : axis + used]
        require(code >= _LEFT_OVER or len(taken) == used, f"the code {code} reads past the last axis")
        if code == _SPLIT:
            sizes += classic.split_size(taken[0], tuple(pending[:2]))
            del pending[:2]
        elif code == _DROP:
            require(taken[0] in (1, None), f"the code -3 drops an axis of size 1, not of size {taken[0]}")
        elif code == _LEFT_OVER:
            require(left_over is None, "only one size can be -1")
            left_over = len(sizes)
            sizes.append(1)
        else:
            sizes += [code] if code >= 0 else [product(taken)] if code == _MERGE else taken
        axis += used
    if left_over is not None:
        require(product(sizes) != 0, f"-1 beside a size of 0 could be anything, in {codes}")
        sizes[left_over] = classic.missing_size(product(dims), product(sizes))
    return tuple(sizes)


def _reshaped(dims: Sizes, codes: Ints, reverse: bool) -> Sizes:
    return _decode(dims[::-1], codes[::-1])[::-1] if reverse else _decode(dims, codes)


@op("_np_reshape", dtypes=same(ALL), widen=False)
def reshape(a: Tensor, *, newshape: Ints, order: Literal["C"] = "C") -> Tensor:
    """The same elements in a new shape. One size may be -1, which stands for what is left over."""
    return a.reshape(newshape)


@op("_npx_reshape", "_npi_reshape", dtypes=same(ALL), widen=False)
def coded_reshape(a: Tensor, *, newshape: Ints, reverse: bool = False, order: Literal["C"] = "C") -> Tensor:
    """The same elements in a new shape, which is read alongside the old one, with `reverse` from the right.

    Besides sizes it may hold these codes:

    - -1 is whatever size is left over. It may come once.
    - -2 keeps this axis.
    - -3 drops this axis, which must have size 1.
    - -4 keeps all remaining axes.
    - -5 merges this axis and the next.
    - -6 splits this axis into the two sizes that follow, of which one may be -1.
    """
    return a.reshape([size or 0 for size in _reshaped(a.shape, newshape, reverse)])


@coded_reshape.shapes
def _coded_shapes(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if min(attrs.newshape, default=0) >= _LEFT_OVER:
        out.unify(None if size < 0 else size for size in attrs.newshape)
    if a.dims is not None:
        out.unify(_reshaped(a.dims, attrs.newshape, getattr(attrs, "reverse", False)))
        classic.same_count(a, out)


@reshape.shapes
def _(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(min(attrs.newshape, default=0) >= _LEFT_OVER, f"newshape {attrs.newshape} has a size below -1")
    _coded_shapes(a, out, attrs)


@op("_np_transpose", "_npi_transpose", dtypes=same(ALL), widen=False)
def transpose(a: Tensor, *, axes: Ints | None = None) -> Tensor:
    """Axis i of the result is axis axes[i] of `a`. By default the axes are reversed."""
    return classic_transpose(a, axes=axes or ())


transpose.shape_rule = classic_transpose.shape_rule


@op("_np_squeeze", "_npi_squeeze", dtypes=same(ALL), widen=False)
def squeeze(a: Tensor, *, axis: Ints | None = None) -> Tensor:
    """`a` without the axes in `axis`, which must have size 1. By default, without any axis of size 1."""
    return classic.squeeze(a, axis=axis) if a.ndim else a


@squeeze.shapes
def _(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    assert classic.squeeze.shape_rule is not None
    scalar = a.ndim == 0 and attrs.axis in ((0,), (-1,))  # which NumPy accepts
    classic.squeeze.shape_rule([a], [out], Attrs(axis=None) if scalar else attrs)


@op("_npi_broadcast_to", dtypes=same(ALL))
def broadcast_to(array: Tensor, *, shape: Ints = ()) -> Tensor:
    """`array` repeated along new leading axes and axes of size 1. In `shape`, -2 leaves an axis as it is."""
    return array.expand([-1 if size == _KEEP else size for size in shape])


@broadcast_to.shapes
def _(array: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if array.dims is None:
        return
    pairs = list(zip((1,) * (len(attrs.shape) - len(array.dims)) + array.dims, attrs.shape))
    require(
        len(array.dims) <= len(attrs.shape)
        and all(new == _KEEP or old in (None, 1, new) for old, new in pairs),
        f"the shape {describe(array.dims)} cannot be broadcast to {attrs.shape}",
    )
    out.unify(old if new == _KEEP else new for old, new in pairs)


def with_axes(dims: Sizes, ndim: int) -> Sizes:
    """`dims` with axes of size 1 added to make at least `ndim`. The third one goes last."""
    if ndim == 3 and len(dims) < 3:
        return (*with_axes(dims, 2), 1)
    return (1,) * (ndim - len(dims)) + tuple(dims)


def _at_least(ndim: int) -> None:
    def compute(*arys: Tensor, num_args: Positive) -> Sequence[Tensor]:
        return [array.reshape([size or 0 for size in with_axes(array.shape, ndim)]) for array in arys]

    def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        for given, out in zip(inputs, outputs):
            out.unify(None if given.dims is None else with_axes(given.dims, ndim))

    def types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        for given, out in zip(inputs, outputs):
            given.require(ALL)
            out.unify(given)

    compute.__doc__ = f"Each input with axes of size 1 added, until it has {ndim} or more."
    op(
        f"_np_atleast_{ndim}d",
        f"_npi_atleast_{ndim}d",
        dtypes=TypeRule(ALL, types),
        shapes=shapes,
        count="num_args",
        outputs=lambda attrs: numbered_outputs(attrs.num_args),
        widen=False,
    )(compute)


for _ndim in (1, 2, 3):
    _at_least(_ndim)
