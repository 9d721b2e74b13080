"""Choosing and joining the rows of sparse arrays, and embeddings whose gradient is row_sparse."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, sparse
from remx.core.sparse import SparseTensor, Storage, dense
from remx.ops.index.positions import positions
from remx.ops.index.take import embedding
from remx.ops.sparse.access import csr_rows, filtered, take_rows
from remx.registry import ALL, Attrs, DType, Positive, ShapeSlot, op, require, same
from remx.registry.storage import CSR, DENSE, ROW_SPARSE, Call, gradient_storage, sparse_form


def _distinct_rows(indices: Storage, count: int) -> Tensor:
    rows = positions(dense(indices), count, "raise").reshape(-1)
    # They usually come from another sparse array, and so need no sorting.
    return rows.clone() if bool((rows[1:] > rows[:-1]).all()) else rows.unique()


@op("_sparse_retain", dtypes=same(ALL, free=["indices"]), widen=False, sparse_when=lambda attrs: True)
def retain(data: Tensor, indices: Tensor) -> Tensor:
    """The rows of a row_sparse array that `indices` names. All others become zero."""
    rows = _distinct_rows(indices, len(data))
    return torch.zeros_like(data).index_copy(0, rows, data[rows])


@retain.shapes
def _(data: ShapeSlot, indices: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data)


def _retained_storage(data: str, indices: str, attrs: Attrs) -> str:
    require(data == ROW_SPARSE, f"data must be row_sparse, but is {data}")
    return ROW_SPARSE


@sparse_form("_sparse_retain", storage=_retained_storage)
def _retained(data: Storage, indices: Storage, call: Call) -> SparseTensor:
    rows = _distinct_rows(indices, data.shape[0])
    return SparseTensor(ROW_SPARSE, tuple(data.shape), take_rows(data, rows), rows)


@_retained.gradient
def _(grad: Storage, data: Storage, indices: Storage, out: SparseTensor, call: Call) -> SparseTensor:
    return out.holding(take_rows(grad, out.indices))


gradient_storage("_sparse_retain")(lambda head, data, indices, attrs: [ROW_SPARSE, DENSE])

embedding.sparse_when = lambda attrs: attrs.sparse_grad


@op(
    "_contrib_SparseEmbedding",
    dtypes=embedding.type_rule,
    shapes=embedding.shape_rule,
    widen=False,
    sparse_when=lambda attrs: True,
)
def sparse_embedding(
    data: Tensor,
    weight: Tensor,
    *,
    input_dim: Positive,
    output_dim: Positive,
    dtype: DType = dtypes.float32,
    sparse_grad: bool = False,
    deterministic: bool = False,
) -> Tensor:
    """`Embedding` with a gradient that is always row_sparse, and always summed in the same order."""
    return embedding(data, weight, input_dim=input_dim, output_dim=output_dim)


@sparse_form("Embedding", "_contrib_SparseEmbedding", storage=lambda data, weight, attrs: DENSE)
def _embedded(data: Storage, weight: Storage, call: Call) -> Tensor:
    rows = positions(dense(data), weight.shape[0]).reshape(-1)
    return take_rows(weight, rows).reshape(*data.shape, weight.shape[1])


@_embedded.gradient
def _(grad: Storage, data: Storage, weight: Storage, out: Tensor, call: Call) -> Any:
    rows = positions(dense(data), weight.shape[0]).reshape(-1)
    values = dense(grad).reshape(len(rows), weight.shape[1])
    return None, lambda: sparse.summed(ROW_SPARSE, tuple(weight.shape), rows, values)


gradient_storage("Embedding")(lambda head, data, weight, attrs: [DENSE, ROW_SPARSE] * attrs.sparse_grad)
gradient_storage("_contrib_SparseEmbedding")(lambda head, data, weight, attrs: [DENSE, ROW_SPARSE])


def _taken_storage(a: str, indices: str, attrs: Attrs) -> str | None:
    return CSR if (a, indices, attrs.axis) == (CSR, DENSE, 0) and attrs.mode != "raise" else None


@sparse_form("take", storage=_taken_storage)
def _taken(a: SparseTensor, indices: Tensor, call: Call) -> SparseTensor:
    require(indices.ndim == 1, f"indices into a csr array must have one axis, not {tuple(indices.shape)}")
    return csr_rows(a, positions(indices, a.shape[0], call.attrs.mode))


@sparse_form(
    "slice", storage=lambda data, attrs: CSR if data == CSR and set(attrs.step) <= {None, 1} else None
)
def _sliced(data: SparseTensor, call: Call) -> SparseTensor:
    assert data.indptr is not None
    bounds = [*map(slice, call.attrs.begin, call.attrs.end), slice(None), slice(None)]
    rows, columns = (range(size)[part] for size, part in zip(data.shape, bounds))
    indptr = data.indptr[rows.start : rows.start + len(rows) + 1]
    part = slice(int(indptr[0]), int(indptr[-1]))
    shape = (len(rows), data.shape[1])
    band = SparseTensor(CSR, shape, data.values[part], data.indices[part], indptr - part.start)
    if len(columns) == data.shape[1]:
        return band
    moved = band.indices - columns.start
    return filtered(band, (moved >= 0) & (moved < len(columns)), moved, len(columns))


@sparse_form("Concat", storage=lambda parts, attrs: CSR if set(parts) == {CSR} and attrs.dim == 0 else None)
def _stacked(parts: Sequence[Any], call: Call) -> SparseTensor:
    return SparseTensor(
        CSR,
        (sum(part.shape[0] for part in parts), parts[0].shape[1]),
        torch.cat([part.values for part in parts]),
        torch.cat([part.indices for part in parts]),
        sparse.offsets(torch.cat([part.indptr.diff() for part in parts])),
    )
