"""Matrix products with sparse operands, at the cost of the stored values and the result."""

import math
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import Shape
from remx.core.sparse import SparseTensor, Storage, dense, offsets
from remx.ops.product import dot
from remx.ops.sparse.access import is_full, reshaped, take_rows
from remx.registry import Attrs
from remx.registry.storage import CSR, DENSE, ROW_SPARSE, Call, gradient_storage, sparse_form


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(dtypes.widened(tensor.dtype))


def _weighted_sums(table: Storage, rows: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    """For each run of `rows` that `starts` marks, the weighted sum of those rows of `table`."""
    weights = _wide(weights)
    if not len(rows) or not table.shape[1]:
        return weights.new_zeros((len(starts) - 1, table.shape[1]))
    if isinstance(table, SparseTensor) and is_full(table):
        table = table.values
    if isinstance(table, SparseTensor) or table.dtype is not weights.dtype or not table.is_contiguous():
        if table.shape[0] > len(rows):  # only the rows in use are converted
            used, rows = rows.unique(return_inverse=True)
            table = take_rows(table, used)
        table = dense(table).to(weights.dtype).contiguous()
    return torch.nn.functional.embedding_bag(
        rows, table, starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def _sparse_times(left: SparseTensor, transpose: bool, right: Storage) -> Storage:
    shape = (left.shape[transpose], right.shape[1])
    if left.indptr is None:
        if transpose:
            return _wide(left.values).t() @ _wide(take_rows(right, left.indices))
        return SparseTensor(ROW_SPARSE, shape, _wide(left.values) @ _wide(dense(right)), left.indices)
    if not transpose:
        return _weighted_sums(right, left.indices, left.values, left.indptr)
    columns, order = left.indices.sort(stable=True)
    used, counts = columns.unique_consecutive(return_counts=True)
    sums = _weighted_sums(right, left.rows()[order], left.values[order], offsets(counts))
    return SparseTensor(ROW_SPARSE, shape, sums, used)


def _transposed(matrix: Storage) -> Storage:
    """The stored rows of a row_sparse matrix become the stored columns of a csr one."""
    if isinstance(matrix, Tensor) or matrix.indptr is not None:
        return dense(matrix).t()
    if is_full(matrix):
        return matrix.values.t()
    height, width = matrix.shape
    indptr = torch.arange(width + 1, device=matrix.device) * len(matrix.indices)
    values = matrix.values.t().reshape(-1)
    return SparseTensor(CSR, (width, height), values, matrix.indices.repeat(width), indptr)


def matmul(lhs: Storage, rhs: Storage, transpose_a: bool = False, transpose_b: bool = False) -> Storage:
    """The product of two matrices, widened, in whichever storage type is cheapest."""
    if isinstance(lhs, SparseTensor):
        return _sparse_times(lhs, transpose_a, _transposed(rhs) if transpose_b else rhs)
    left = lhs.t() if transpose_a else lhs
    if isinstance(rhs, SparseTensor):
        return _transposed(_sparse_times(rhs, not transpose_b, left.t()))
    return _wide(left) @ _wide(rhs.t() if transpose_b else rhs)


def _matrix(array: Storage, summed_first: bool) -> Storage:
    """An operand of `dot`, with all axes merged but the one that is summed over."""
    shape: Shape = tuple(array.shape)
    merged = (shape[0], math.prod(shape[1:])) if summed_first else (math.prod(shape[:-1]), shape[-1])
    return reshaped(array, merged)


def _product_storage(lhs: str, rhs: str, attrs: Attrs) -> str:
    if attrs.forward_stype is not None:
        return attrs.forward_stype
    if (lhs, rhs, attrs.transpose_a) == (DENSE, CSR, False):
        return CSR
    by_columns = lhs == CSR and rhs != CSR and attrs.transpose_a and not attrs.transpose_b
    return ROW_SPARSE if by_columns else DENSE


dot.sparse_when = lambda attrs: attrs.forward_stype not in (None, DENSE)


@sparse_form("dot", storage=_product_storage)
def sparse_dot(lhs: Storage, rhs: Storage, call: Call) -> Storage:
    first, second = call.attrs.transpose_a, call.attrs.transpose_b
    rows, columns = lhs.shape[1:] if first else lhs.shape[:-1], rhs.shape[:-1] if second else rhs.shape[1:]
    product = matmul(_matrix(lhs, first), _matrix(rhs, not second), first, second)
    return reshaped(product, (*rows, *columns))


@sparse_dot.gradient
def _(grad: Storage, lhs: Storage, rhs: Storage, out: Storage, call: Call) -> Any:
    first, second = call.attrs.transpose_a, call.attrs.transpose_b
    a, b = _matrix(lhs, first), _matrix(rhs, not second)
    head = reshaped(grad, (a.shape[first], b.shape[not second]))
    return (
        lambda: reshaped(
            matmul(b, head, second, True) if first else matmul(head, b, False, not second), lhs.shape
        ),
        lambda: reshaped(matmul(head, a, True, first) if second else matmul(a, head, not first), rhs.shape),
    )


@gradient_storage("dot")
def _(head: str, lhs: str, rhs: str, attrs: Attrs) -> list[str]:
    plain = lhs == CSR and head != CSR and not attrs.transpose_a and not attrs.transpose_b
    return [DENSE, ROW_SPARSE if plain else DENSE]


def _samples(data: Storage, weight: Storage) -> Storage:
    return reshaped(data, (math.prod(data.shape) // max(weight.shape[1], 1), weight.shape[1]))


@sparse_form("FullyConnected", storage=lambda data, weight, bias, attrs: DENSE)
def sparse_layer(data: Storage, weight: Storage, bias: Storage | None, call: Call) -> Tensor:
    result = dense(matmul(_samples(data, weight), weight, transpose_b=True))
    result = result if bias is None else result + dense(bias).reshape(-1)
    return result if call.attrs.flatten else result.reshape(*data.shape[:-1], weight.shape[0])


@sparse_layer.gradient
def _(grad: Storage, data: Storage, weight: Storage, bias: Any, out: Tensor, call: Call) -> Any:
    head = dense(grad).reshape(-1, weight.shape[0])
    return (
        lambda: reshaped(matmul(head, weight), data.shape),
        lambda: matmul(head, _samples(data, weight), transpose_a=True),
        lambda: _wide(head).sum(0).reshape(bias.shape),
    )
