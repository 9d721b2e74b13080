"""Reordering axes, and the elements along them."""

from torch import Tensor

from remx.core.shapes import distinct_axes, product
from remx.ops.axes import replaced, require_filled, set_size, tie
from remx.registry import ALL, Attrs, Ints, Positive, ShapeSlot, normalize_axis, op, require, same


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


@op("reverse", "flip", dtypes=same(ALL), widen=False)
def reverse(data: Tensor, *, axis: Ints) -> Tensor:
    """`data` in reverse order along each of the axes in `axis`."""
    return data.flip(axis)


@reverse.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    if data.dims is not None:
        distinct_axes(attrs.axis, len(data.dims))


@op(dtypes=same(ALL), widen=False)
def depth_to_space(data: Tensor, *, block_size: Positive) -> Tensor:
    """Spreads channels over blocks of b x b pixels: (N, b * b * C, H, W) gives (N, C, b * H, b * W).

    The place in the block is the slower part of the channel number, as in ONNX's mode DCR.
    """
    blocks = data.unflatten(1, (block_size, block_size, data.shape[1] // block_size**2))
    return blocks.permute(0, 3, 4, 1, 5, 2).flatten(4).flatten(2, 3)


@op(dtypes=same(ALL), widen=False)
def space_to_depth(data: Tensor, *, block_size: Positive) -> Tensor:
    """The inverse of `depth_to_space`: (N, C, b * H, b * W) gives (N, b * b * C, H, W)."""
    batch, channels, height, width = data.shape
    blocks = data.reshape(batch, channels, height // block_size, block_size, width // block_size, block_size)
    return blocks.permute(0, 3, 5, 1, 2, 4).flatten(1, 3)


def _blocks(deep: ShapeSlot, wide: ShapeSlot, block: int) -> None:
    deep.require_rank(4)
    wide.require_rank(4)
    tie(deep, wide, [(0, 0)])
    for slot in (deep, wide):
        require_filled(slot)
    for large, small, axis, factor in (
        (deep, wide, 1, block**2),
        (wide, deep, 2, block),
        (wide, deep, 3, block),
    ):
        if (size := large[axis]) is not None:
            require(
                size % factor == 0, f"axis {axis} of {large.name} has size {size}, no multiple of {factor}"
            )
            set_size(small, axis, size // factor)
        set_size(large, axis, product([small[axis], factor]))


@depth_to_space.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    _blocks(data, out, attrs.block_size)


@space_to_depth.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(4)
    _blocks(out, data, attrs.block_size)
