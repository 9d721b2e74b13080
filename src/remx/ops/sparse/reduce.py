"""Sums, means and norms over the stored values."""

import math
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import Shape, reduced_axes
from remx.core.sparse import SparseTensor, Storage, dense
from remx.ops.axes import collapsed
from remx.ops.reduce import reduction
from remx.ops.sparse.access import at, reshaped, take_rows
from remx.registry import Attrs, Ints
from remx.registry.storage import DENSE, ROW_SPARSE, Call, gradient_storage, sparse_form


@reduction("_square_sum")
def square_sum(data: Tensor, axes: Ints, keepdims: bool) -> Tensor:
    """The sum of squares. For a row_sparse matrix, with axis=1 and `keepdims`, it is row_sparse too."""
    return (data * data).sum(axes, keepdims)


def _axes(data: SparseTensor, attrs: Attrs) -> Ints:
    return reduced_axes(len(data.shape), attrs.axis, getattr(attrs, "exclude", False))


def _kept_shape(data: SparseTensor, attrs: Attrs) -> Shape:
    return collapsed(data.shape, _axes(data, attrs))


def _summed(data: SparseTensor, values: Tensor, attrs: Attrs) -> Storage:
    """The reduction, by addition, of an array that holds `values` where `data` holds its own."""
    axes, kept = _axes(data, attrs), _kept_shape(data, attrs)
    total: Storage
    if not axes:
        total = data.holding(values)
    elif data.indptr is None:
        rows = values.sum(axes, True)
        total = rows if 0 in axes else SparseTensor(ROW_SPARSE, kept, rows, data.indices)
    elif len(axes) == 2:
        total = values.sum()
    else:
        places = data.indices if 0 in axes else data.rows()
        total = values.new_zeros(math.prod(kept)).index_add_(0, places, values)
    return reshaped(total, collapsed(kept, axes, attrs.keepdims))


def _wide(data: SparseTensor) -> Tensor:
    return data.values.to(dtypes.widened(data.dtype) if data.dtype.is_floating_point else dtypes.int64)


def _count(data: SparseTensor, attrs: Attrs) -> int:
    return max(math.prod(data.shape[axis] for axis in _axes(data, attrs)), 1)


def _spread(reduced: Storage, data: SparseTensor, attrs: Attrs) -> Tensor:
    """For each stored value of `data`, the element of `reduced` that it went into."""
    reduced = reshaped(reduced, _kept_shape(data, attrs))
    if data.indptr is None and 0 not in _axes(data, attrs):
        return take_rows(reduced, data.indices)
    return dense(reduced) if data.indptr is None else at(reduced, data)


@sparse_form("sum", "mean", storage=lambda data, attrs: DENSE)
def _sum(data: SparseTensor, call: Call) -> Tensor:
    total = dense(_summed(data, _wide(data), call.attrs))
    if call.op.name == "sum":
        return total
    return total.div(_count(data, call.attrs), rounding_mode=None if total.is_floating_point() else "trunc")


@_sum.gradient
def _(grad: Storage, data: SparseTensor, out: Tensor, call: Call) -> Tensor:
    head = dense(grad).reshape(_kept_shape(data, call.attrs))
    return (head if call.op.name == "sum" else head / _count(data, call.attrs)).expand(data.shape)


@sparse_form("norm", storage=lambda data, attrs: DENSE)
def _norm(data: SparseTensor, call: Call) -> Tensor:
    axes = _axes(data, call.attrs)
    if data.indptr is not None and len(axes) == 2:
        return call.run(data.values.unsqueeze(0))[0]
    if data.indptr is None:
        (norms,) = call.run(data.values)
        if 0 in axes:
            return norms
        return SparseTensor(ROW_SPARSE, (data.shape[0], *norms.shape[1:]), norms, data.indices).to_dense()
    sizes = data.values.double().abs()
    if call.attrs.ord == 1 or not sizes.numel():
        return dense(_summed(data, sizes, call.attrs))
    # Only float64 values can overflow when squared here.
    scale = (sizes.nan_to_num(0, 0).max() * 1e-150).clamp_(min=1)
    return dense(_summed(data, (sizes / scale).square_(), call.attrs)).sqrt_() * scale


@_norm.gradient
def _(grad: Storage, data: SparseTensor, out: Tensor, call: Call) -> SparseTensor:
    values, norm = _wide(data), _spread(out, data, call.attrs)
    slope = values.sign() if call.attrs.ord == 1 else torch.where(norm == 0, 0, values / norm)
    return data.holding(slope * _spread(grad, data, call.attrs))


def _square_sum_storage(data: str, attrs: Attrs) -> str:
    by_row = data == ROW_SPARSE and attrs.keepdims and attrs.axis == (1,) and not attrs.exclude
    return ROW_SPARSE if by_row else DENSE


@sparse_form("_square_sum", storage=_square_sum_storage)
def _square_sum(data: SparseTensor, call: Call) -> Storage:
    return _summed(data, _wide(data).square(), call.attrs)


@_square_sum.gradient
def _(grad: Storage, data: SparseTensor, out: Any, call: Call) -> SparseTensor:
    return data.holding(2 * _wide(data) * _spread(grad, data, call.attrs))


gradient_storage("_square_sum")(lambda head, data, attrs: data)
