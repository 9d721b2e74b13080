"""Reordering axes, and the elements along them."""

from torch import Tensor

from remx.ops.axes import distinct_axes, replaced, tie
from remx.registry import ALL, Attrs, Ints, ShapeSlot, normalize_axis, op, require, same


def _permuted(data: ShapeSlot, out: ShapeSlot, order: Ints) -> None:
    data.require_rank(len(order))
    out.unify(data[axis] for axis in order)
    tie(out, data, enumerate(order))


def _rank(data: ShapeSlot, out: ShapeSlot) -> int | None:
    return out.ndim if data.dims is None else data.ndim


@op(dtypes=same(ALL), widen=False)
def transpose(data: Tensor, *, axes: Ints = ()) -> Tensor:
    """Axis i of the result is axis axes[i] of `data`. By default the axes are reversed."""
    return data.permute(axes or tuple(reversed(range(data.ndim))))


@transpose.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if (ndim := _rank(data, out)) is not None:
        order = attrs.axes or range(ndim)[::-1]
        require(len(order) == ndim, f"axes {order} must name each of the {ndim} axes of data")
        _permuted(data, out, distinct_axes(order, ndim))


@op("SwapAxis", "swapaxes", "_npi_swapaxes", dtypes=same(ALL), widen=False)
def swapaxes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    """`data` with the axes `dim1` and `dim2` exchanged."""
    return data.transpose(dim1, dim2)


@swapaxes.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if (ndim := _rank(data, out)) is not None:
        first, second = normalize_axis(attrs.dim1, ndim), normalize_axis(attrs.dim2, ndim)
        _permuted(data, out, replaced(range(ndim), {first: second, second: first}))
