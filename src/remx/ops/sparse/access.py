"""Reading parts of an array in any storage type, at the cost of what is read."""

import torch
from torch import Tensor

from remx.core.shapes import Shape
from remx.core.sparse import SparseTensor, Storage, dense, offsets


def find(keys: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Where each of `wanted` is among the sorted `keys`, and whether it is there at all."""
    places = torch.searchsorted(keys, wanted.contiguous()).clamp_(max=max(len(keys) - 1, 0))
    return places, keys[places] == wanted if len(keys) else torch.zeros_like(wanted, dtype=torch.bool)


def looked_up(array: SparseTensor, keys: Tensor, missing: int = 0) -> Tensor:
    """The values stored under `keys`."""
    if not len(array.values):
        return array.values.new_full((len(keys), *array.values.shape[1:]), missing)
    places, found = find(array.keys(), keys)
    return array.values.index_select(0, places).index_fill_(0, found.logical_not_().nonzero()[:, 0], missing)


def csr_entries(matrix: SparseTensor, rows: Tensor, columns: Tensor, missing: int) -> Tensor:
    """matrix[rows, columns], by bisecting all the rows in step."""
    assert matrix.indptr is not None
    if not len(matrix.values) or not len(rows):
        return matrix.values.new_full(rows.shape, missing)
    first, end = matrix.indptr.index_select(0, rows), matrix.indptr[1:].index_select(0, rows)
    places, last = first, (end - 1).clamp_(min=0)
    for level in reversed(range(int((last - first).max().clamp(min=0)).bit_length())):
        further = torch.minimum(places + (1 << level), last)
        places = torch.where(matrix.indices.index_select(0, further) <= columns, further, places)
    places = torch.minimum(places, last)  # an empty row may start past the last entry
    found = (matrix.indices.index_select(0, places) == columns) & (first < end)
    return torch.where(found, matrix.values.index_select(0, places), missing)


def csr_rows(matrix: SparseTensor, rows: Tensor) -> SparseTensor:
    """The csr matrix of the chosen rows, in their order."""
    assert matrix.indptr is not None
    starts = matrix.indptr[rows]
    counts = matrix.indptr[rows + 1] - starts
    indptr = offsets(counts)
    shift = torch.repeat_interleave(starts - indptr[:-1], counts)
    places = shift + torch.arange(len(shift), device=shift.device)
    shape = (len(rows), matrix.shape[1])
    values, columns = matrix.values.index_select(0, places), matrix.indices.index_select(0, places)
    return SparseTensor("csr", shape, values, columns, indptr)


def filtered(matrix: SparseTensor, kept: Tensor, columns: Tensor, width: int) -> SparseTensor:
    """The csr matrix of the entries marked in `kept`, each moved to its place in `columns`."""
    assert matrix.indptr is not None
    indptr, places = offsets(kept).index_select(0, matrix.indptr), kept.nonzero()[:, 0]
    values, columns = matrix.values.index_select(0, places), columns.index_select(0, places)
    return SparseTensor("csr", (matrix.shape[0], width), values, columns, indptr)


def take_rows(array: Storage, rows: Tensor) -> Tensor:
    """`array[rows]`, dense."""
    if isinstance(array, Tensor):
        return array.index_select(0, rows)
    if array.indptr is not None:
        return csr_rows(array, rows).to_dense()
    return array.values.index_select(0, rows) if is_full(array) else looked_up(array, rows)


def is_full(array: SparseTensor) -> bool:
    """Whether `array.values` is the dense array."""
    return array.indptr is None and len(array.indices) == array.shape[0]


def at(array: Storage, pattern: SparseTensor) -> Tensor:
    """The elements of `array`, broadcast, in the places where `pattern` stores values."""
    if isinstance(array, SparseTensor) and (array.stype, array.shape) == (pattern.stype, pattern.shape):
        shared = array.indices is pattern.indices and array.indptr is pattern.indptr
        return array.values if shared else looked_up(array, pattern.keys())
    full = dense(array).expand(pattern.shape)
    return full[pattern.indices] if pattern.indptr is None else full[pattern.rows(), pattern.indices]


def reshaped(array: Storage, shape: Shape) -> Storage:
    """`array` with another shape. It stays sparse if its rows stay as they are."""
    shape = tuple(shape)
    if array.shape == shape:
        return array
    if isinstance(array, SparseTensor) and array.indptr is None and array.shape[:1] == shape[:1]:
        return SparseTensor(
            array.stype, shape, array.values.reshape(len(array.indices), *shape[1:]), array.indices
        )
    return dense(array).reshape(shape)
