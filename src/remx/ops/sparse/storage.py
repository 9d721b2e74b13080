"""Changing an array's storage type, and counting what it stores."""

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.sparse import SparseTensor, Storage, require_storable
from remx.registry import ALL, Attrs, ShapeSlot, normalize_axis, op, require, same
from remx.registry.storage import CSR, DENSE, Call, StorageRule, StorageType, gradient_storage, sparse_form


@op(
    "cast_storage",
    "_sparse_cast_storage",
    dtypes=same(ALL),
    widen=False,
    sparse_when=lambda attrs: attrs.stype != DENSE,
)
def cast_storage(data: Tensor, *, stype: StorageType) -> Tensor:
    """The same values in another storage type.

    "csr" stores the elements of a matrix that are not zero, and "row_sparse" the rows that are not all zero.
    """
    return data


@cast_storage.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)
    if attrs.stype != DENSE and data.known is not None:
        require_storable(attrs.stype, data.known)


@sparse_form("cast_storage", storage=lambda data, attrs: attrs.stype)
def _cast(data: Storage, call: Call) -> Storage:
    return data  # the dispatcher converts it


_cast.gradient(lambda grad, data, out, call: grad)
gradient_storage("cast_storage")(lambda head, data, attrs: head)


@sparse_form("_identity_with_attr_like_rhs", storage=lambda lhs, rhs, attrs: rhs if lhs == DENSE else lhs)
def _stored_like(lhs: Storage, rhs: Storage, call: Call) -> Storage:
    return lhs


_stored_like.gradient(lambda grad, lhs, rhs, out, call: grad)


def of_csr(result: str) -> StorageRule:
    """The storage rule of an operator that exists only for a csr first input."""

    def rule(matrix: str, *rest: object) -> str:
        require(matrix == CSR, f"the first input must be csr, but is {matrix}")
        return result

    return rule


@op("_contrib_getnnz", dtypes=same(ALL, out=dtypes.int64), differentiable=False, sparse_when=lambda _: True)
def getnnz(data: Tensor, *, axis: int | None = None) -> Tensor:
    """How many values a csr matrix stores, zeros included: in all, or along `axis`."""
    return torch.count_nonzero(data, axis)


@getnnz.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(2)
    out.unify((1,) if attrs.axis is None else (data[1 - normalize_axis(attrs.axis, 2)],))


@sparse_form("_contrib_getnnz", storage=of_csr(DENSE))
def _stored_count(data: SparseTensor, call: Call) -> Tensor:
    assert data.indptr is not None
    if call.attrs.axis is None:
        return data.indptr[-1:].clone()
    return data.indptr.diff() if call.attrs.axis % 2 else data.indices.bincount(minlength=data.shape[1])
