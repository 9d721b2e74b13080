"""The operators of `mx.np` that change a shape."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from remx.core.shapes import describe
from remx.ops.axes import numbered_outputs
from remx.ops.numpy.promotion import EVERY
from remx.ops.shape import reshape as classic
from remx.ops.shape.codes import LEFT_OVER, NUMPY, Sizes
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

_KEEP = -2  # in the shape of `broadcast_to`


@op("_np_copy", "_npi_copy", dtypes=same(EVERY), shapes=same_shape, widen=False)
def copy(a: Tensor) -> Tensor:
    """A copy of `a`."""
    return a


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
    return a.reshape([size or 0 for size in NUMPY.decode(a.shape, newshape, reverse)])


@coded_reshape.shapes
def _coded_shapes(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if min(attrs.newshape, default=0) >= LEFT_OVER:
        out.unify(None if size < 0 else size for size in attrs.newshape)
    if a.dims is not None:
        out.unify(NUMPY.decode(a.dims, attrs.newshape, getattr(attrs, "reverse", False)))
        classic.same_count(a, out)


@reshape.shapes
def _(a: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(min(attrs.newshape, default=0) >= LEFT_OVER, f"newshape {attrs.newshape} has a size below -1")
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
