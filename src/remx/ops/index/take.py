"""Looking up along one axis."""

from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import tie, tie_others
from remx.ops.creation import element
from remx.ops.index.positions import positions, whole
from remx.ops.reduce import reduced_shape
from remx.registry import (
    ALL,
    NUMBERS,
    Attrs,
    DType,
    NonNegative,
    Positive,
    Scalar,
    ShapeSlot,
    TypeSlot,
    normalize_axis,
    op,
    require,
    same,
)


def select(table: Tensor, places: Tensor, axis: int) -> Tensor:
    """The items of `table` at `places`, whose axes replace `axis`."""
    shape = (*table.shape[:axis], *places.shape, *table.shape[axis + 1 :])
    return table.index_select(axis, places.reshape(-1)).reshape(shape)


def select_gradient(grad: Tensor, table: Tensor, places: Tensor, axis: int) -> Tensor:
    """The gradient of `select`, widened here because widening the lookup would convert the whole table."""
    rows = grad.reshape(*table.shape[:axis], places.numel(), *table.shape[axis + 1 :])
    rows = rows.to(dtypes.widened(rows.dtype))
    return rows.new_zeros(table.shape).index_add_(axis, places.reshape(-1), rows)


@op("take", dtypes=same(ALL, free=["indices"]), widen=False)
def take(
    a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip"
) -> Tensor:
    """The items of `a` at `indices` along `axis`, which is replaced by the axes of `indices`.

    An index outside the axis is moved to its nearer end ("clip"), taken modulo its size ("wrap") or refused.
    """
    return select(a, positions(indices, a.shape[axis], mode), axis % a.ndim)


@take.shapes
def _(a: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if a.dims is not None and indices.dims is not None:
        axis = normalize_axis(attrs.axis, len(a.dims))
        out.unify((*a.dims[:axis], *indices.dims, *a.dims[axis + 1 :]))
        tie(out, indices, ((axis + item, item) for item in range(len(indices.dims))))


@take.gradient
def _(grad: Tensor, a: Tensor, indices: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return select_gradient(grad, a, positions(indices, a.shape[attrs.axis], attrs.mode), attrs.axis % a.ndim)


@op("Embedding", "_npx_embedding", dtypes=same(NUMBERS, free=["data"]), widen=False)
def embedding(
    data: Tensor,
    weight: Tensor,
    *,
    input_dim: Positive,
    output_dim: Positive,
    dtype: DType = dtypes.float32,
    sparse_grad: bool = False,
) -> Tensor:
    """The row of `weight`, which is (input_dim, output_dim), for each index in `data`.

    Indices outside the table are clipped. `dtype` is that of a weight whose own is not known. With
    `sparse_grad` the weight's gradient is row_sparse.
    """
    return torch.embedding(weight, positions(data, input_dim))


@embedding.shapes
def _(data: ShapeSlot, weight: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    weight.unify((attrs.input_dim, attrs.output_dim))
    if data.dims is not None:
        out.unify((*data.dims, attrs.output_dim))
        tie(data, out, enumerate(range(len(data.dims))))


@embedding.dtypes
def _(data: TypeSlot, weight: TypeSlot, out: TypeSlot, attrs: Attrs) -> None:
    weight.unify(weight.dtype or out.dtype or attrs.dtype)
    weight.require(NUMBERS)
    out.unify(weight)


@embedding.gradient
def _(grad: Tensor, data: Tensor, weight: Tensor, out: Tensor, attrs: Attrs) -> tuple[None, object]:
    return None, lambda: select_gradient(grad, weight, positions(data, attrs.input_dim), 0)


@op(
    "pick",
    "choose_element_0index",
    "_npx_pick",
    dtypes=same(ALL, free=["index"]),
    widen=False,
    always_lifts=True,
)
def pick(
    data: Tensor,
    index: Tensor,
    *,
    axis: int | None = -1,
    keepdims: bool = False,
    mode: Literal["clip", "wrap"] = "clip",
) -> Tensor:
    """One element from each line along `axis`: for a matrix, out[i] = data[i, index[i]].

    `index` has the shape of `data` without that axis, or with size 1 there.
    """
    assert axis is not None
    shape = list(data.shape)
    size, shape[axis] = shape[axis], 1
    picked = data.gather(axis, positions(index, size, mode, "index").reshape(shape))
    return picked if keepdims else picked.squeeze(axis)


@pick.shapes
def _(data: ShapeSlot, index: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.axis is not None, "axis must be an integer, but is None")
    if data.dims is not None:
        axes = (normalize_axis(attrs.axis, len(data.dims)),)
        kept = index.ndim == data.ndim or (index.dims is None and data.ndim == 1)
        reduced_shape(data, index, axes, kept)
        reduced_shape(data, out, axes, attrs.keepdims)


@op(dtypes=same(ALL, free=["indices"]), widen=False, no_gradient="as in MXNet; pick has one")
def batch_take(a: Tensor, indices: Tensor) -> Tensor:
    """One element from each row of a matrix: out[i] = a[i, indices[i]]. Indices outside a row are clipped."""
    return pick(a, indices)


@batch_take.shapes
def _(a: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    a.require_rank(2)
    reduced_shape(a, indices, (1,), keepdims=False)
    out.unify(indices)


@op("_contrib_boolean_mask", "_npi_boolean_mask", dtypes=same(ALL, free=["index"]), dynamic=True, widen=False)
def boolean_mask(data: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    """The items of `data` along `axis` for which the vector `index` is not 0."""
    return data.index_select(axis, index.nonzero().squeeze(1))


@boolean_mask.shapes
def _(data: ShapeSlot, index: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    index.unify((data[attrs.axis],))
    tie_others(data, out, [attrs.axis])


@op("one_hot", "_npx_one_hot", dtypes=same(NUMBERS, free=["indices"], out="dtype"), differentiable=False)
def one_hot(
    indices: Tensor,
    *,
    depth: NonNegative,
    on_value: Scalar = 1,
    off_value: Scalar = 0,
    dtype: DType = dtypes.float32,
) -> Tensor:
    """A new last axis of size `depth` that holds `on_value` at each index, and `off_value` elsewhere.

    An index outside [0, depth) gives a line of `off_value` alone.
    """
    on, off = (element(value, dtype, indices.device) for value in (on_value, off_value))
    out = indices.new_empty((*indices.shape, depth), dtype=dtype).fill_(off)
    if depth == 0:
        return out
    places = whole(indices).unsqueeze(-1)
    inside = places.clamp(0, depth - 1)
    return out.scatter_(-1, inside, torch.where(inside == places, on, off))


@one_hot.shapes
def _(indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if indices.dims is not None:
        out.unify((*indices.dims, attrs.depth))
        tie(indices, out, enumerate(range(len(indices.dims))))


@op("_onehot_encode", dtypes=same(NUMBERS), differentiable=False, widen=False)
def onehot_encode(lhs: Tensor, rhs: Tensor) -> Tensor:
    """`one_hot` of the vector `lhs`, in the shape of the matrix `rhs`."""
    return one_hot(lhs, depth=rhs.shape[1], dtype=rhs.dtype)


@onehot_encode.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    rhs.require_rank(2)
    reduced_shape(rhs, lhs, (1,), keepdims=False)
    out.unify(rhs)
