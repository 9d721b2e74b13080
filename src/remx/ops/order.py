"""Sorting, and finding the largest or smallest elements. Among equal elements the first comes first."""

from torch import Tensor

from remx.ops.reduce import reduced_axes, reduced_shape, require_elements
from remx.registry import NUMBERS, Attrs, ShapeSlot, op, same


@op(dtypes=same(NUMBERS), differentiable=False)
def argmax(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first largest element along `axis`, or in the flattened array, in data's dtype."""
    return data.argmax(keepdim=keepdims) if axis is None else data.max(axis, keepdims).indices


@op(dtypes=same(NUMBERS), differentiable=False)
def argmin(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The position of the first smallest element along `axis`, or in the flattened array, in data's dtype."""
    return data.argmin(keepdim=keepdims) if axis is None else data.min(axis, keepdims).indices


@argmax.shapes
@argmin.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        axes = reduced_axes(len(data.dims), None if attrs.axis is None else (attrs.axis,))
        require_elements(data, axes)
        reduced_shape(data, out, axes, attrs.keepdims)
