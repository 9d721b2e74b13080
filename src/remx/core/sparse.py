"""Sparse storage, held as plain component tensors."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import torch
from torch import Tensor

from remx.core.errors import MXNetError, require


@dataclass(frozen=True, eq=False)
class SparseTensor:
    """A "csr" matrix or a "row_sparse" array. Indices are int64, sorted and without repeats.

    csr: `values[indptr[i]:indptr[i + 1]]` are row i's entries and `indices` their columns.
    row_sparse: `values[k]` is the whole of row `indices[k]`.
    """

    stype: str
    shape: tuple[int, ...]
    values: Tensor
    indices: Tensor
    indptr: Tensor | None = None

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def layout(self) -> str:
        """Stands where a dense tensor has `torch.strided`."""
        return self.stype

    def rows(self) -> Tensor:
        """The row of each stored value."""
        return self.indices if self.indptr is None else torch.repeat_interleave(self.indptr.diff())

    def to(self, device: torch.device, dtype: torch.dtype, copy: bool = False) -> Self:
        return replace(
            self,
            values=self.values.to(device, dtype, copy=copy),
            indices=self.indices.to(device, copy=copy),
            indptr=None if self.indptr is None else self.indptr.to(device, copy=copy),
        )

    def to_dense(self) -> Tensor:
        position = (self.indices,) if self.indptr is None else (self.rows(), self.indices)
        return self.values.new_zeros(self.shape).index_put_(position, self.values)


Storage: TypeAlias = Tensor | SparseTensor


def dense(value: Storage) -> Tensor:
    return value.to_dense() if isinstance(value, SparseTensor) else value


def values_of(value: Storage) -> Tensor:
    """The stored values: all of them, for a dense tensor."""
    return value.values if isinstance(value, SparseTensor) else value


def stype_of(value: Storage) -> str:
    return value.stype if isinstance(value, SparseTensor) else "default"


def zeros(stype: str, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> SparseTensor:
    """A sparse array that stores nothing."""
    indices = torch.zeros(0, dtype=torch.int64, device=device)
    if stype == "csr":
        values = torch.zeros(0, dtype=dtype, device=device)
        return SparseTensor(stype, shape, values, indices, indices.new_zeros(shape[0] + 1))
    return SparseTensor(stype, shape, torch.zeros((0, *shape[1:]), dtype=dtype, device=device), indices)


def convert(value: Storage, stype: str) -> Storage:
    """`value` in the storage type `stype`; itself if it is already."""
    if stype_of(value) == stype:
        return value
    full = dense(value)
    if stype == "default":
        return full
    if stype == "row_sparse":
        require(full.ndim > 0, "a row_sparse array needs at least one axis")
        kept = (full != 0).unsqueeze(-1).flatten(1).any(1).nonzero()[:, 0]
        return SparseTensor(stype, tuple(full.shape), full[kept], kept)
    if stype == "csr":
        require(full.ndim == 2, f"a csr array has two axes, not shape {tuple(full.shape)}")
        stored = full != 0
        indptr = torch.nn.functional.pad(stored.sum(1).cumsum(0), (1, 0))
        return SparseTensor(stype, tuple(full.shape), full[stored], stored.nonzero()[:, 1].clone(), indptr)
    raise MXNetError(f"unknown storage type {stype!r}; expected 'default', 'csr' or 'row_sparse'")


def add(left: Storage, right: Storage) -> Storage:
    """The sum, which stays row_sparse if both are."""
    if (
        isinstance(left, SparseTensor)
        and isinstance(right, SparseTensor)
        and left.indptr is right.indptr is None
    ):
        rows, position = torch.cat([left.indices, right.indices]).unique(return_inverse=True)
        values = left.values.new_zeros((len(rows), *left.shape[1:]))
        values.index_add_(0, position, torch.cat([left.values, right.values]))
        return SparseTensor(left.stype, left.shape, values, rows)
    return dense(left) + dense(right)
