"""Sparse storage, held as plain component tensors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidValueError, MXNetError, require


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

    def keys(self) -> Tensor:
        """One rising number per stored item: its row, or for csr its place in the flattened matrix."""
        return self.indices if self.indptr is None else self.rows() * self.shape[1] + self.indices

    def holding(self, values: Tensor) -> Self:
        """Other values in the same places."""
        return replace(self, values=values)

    def to(self, device: torch.device, dtype: torch.dtype, copy: bool = False) -> Self:
        return replace(
            self,
            values=self.values.to(device, dtype, copy=copy),
            indices=self.indices.to(device, copy=copy),
            indptr=None if self.indptr is None else self.indptr.to(device, copy=copy),
        )

    def to_dense(self) -> Tensor:
        try:
            full = self.values.new_zeros(self.shape)
        except RuntimeError as error:
            raise MXNetError(
                f"cannot make a {self.stype} array of shape {self.shape} dense: {error}"
            ) from None
        (full if self.indptr is None else full.view(-1)).index_copy_(0, self.keys(), self.values)
        return full


Storage: TypeAlias = Tensor | SparseTensor


def dense(value: Storage) -> Tensor:
    return value.to_dense() if isinstance(value, SparseTensor) else value


def values_of(value: Storage) -> Tensor:
    """The stored values: all of them, for a dense tensor."""
    return value.values if isinstance(value, SparseTensor) else value


def private_copy(value: Storage, like: Storage) -> Storage:
    """A contiguous copy with the device and dtype of `like`, which a user's code may write to."""
    copy = value.to(like.device, like.dtype, copy=True)
    return copy if isinstance(copy, SparseTensor) else copy.contiguous()


def stype_of(value: Storage) -> str:
    return value.stype if isinstance(value, SparseTensor) else "default"


def require_storable(stype: str, shape: tuple[int, ...]) -> None:
    if stype not in ("csr", "row_sparse"):
        raise InvalidValueError(f"unknown storage type {stype!r}; expected 'default', 'csr' or 'row_sparse'")
    if stype == "csr":
        if len(shape) != 2:
            raise InvalidValueError(f"a csr array has two axes, not shape {shape}")
        require(math.prod(shape) < 2**63, f"a csr array of shape {shape} has too many elements to number")
    require(len(shape) > 0, "a row_sparse array needs at least one axis")
    require(min(shape) >= 0, f"the shape {shape} has a negative size")


def zeros(stype: str, shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> SparseTensor:
    """A sparse array that stores nothing."""
    require_storable(stype, shape)
    values = torch.zeros(0 if stype == "csr" else (0, *shape[1:]), dtype=dtype, device=device)
    return from_keys(stype, shape, torch.zeros(0, dtype=torch.int64, device=device), values)


def offsets(counts: Tensor) -> Tensor:
    """Where each of a series of runs of these lengths begins, and where the last ends."""
    return torch.nn.functional.pad(counts.cumsum(0), (1, 0))


def from_keys(stype: str, shape: tuple[int, ...], keys: Tensor, values: Tensor) -> SparseTensor:
    """The inverse of `SparseTensor.keys`."""
    if stype != "csr":
        return SparseTensor(stype, shape, values, keys)
    indptr = torch.searchsorted(keys, torch.arange(shape[0] + 1, device=keys.device) * shape[1])
    return SparseTensor(stype, shape, values, keys % max(shape[1], 1), indptr)


def summed(stype: str, shape: tuple[int, ...], keys: Tensor, values: Tensor) -> SparseTensor:
    """As `from_keys`, for keys in any order. Values with one key are added."""
    distinct, places = keys.unique(return_inverse=True)
    wide = values.to(dtypes.widened(values.dtype))
    totals = wide.new_zeros((len(distinct), *values.shape[1:]))
    if totals.is_cpu:
        totals.index_add_(0, places, wide)
    else:  # where `index_add_` would add in a different order every time
        totals.index_put_((places,), wide, accumulate=True)
    return from_keys(stype, shape, distinct, totals.to(values.dtype))


def convert(value: Storage, stype: str) -> Storage:
    """`value` in the storage type `stype`; itself if it is already."""
    if stype_of(value) == stype:
        return value
    if stype == "default":
        return dense(value)
    shape = tuple(value.shape)
    require_storable(stype, shape)
    if isinstance(value, SparseTensor) and value.indptr is not None:
        rows, places = value.rows().unique_consecutive(return_inverse=True)
        block = value.values.new_zeros((len(rows), shape[1]))
        return SparseTensor(stype, shape, block.index_put_((places, value.indices), value.values), rows)
    block = values_of(value)
    if stype == "row_sparse":
        lines = block.unsqueeze(-1).flatten(1)
        # Several times quicker than `any`, which converts every element.
        used = lines.amax(1).logical_or(lines.amin(1)) if lines.shape[1] else lines.any(1)
        kept = used.nonzero()[:, 0]
        return SparseTensor(stype, shape, block.index_select(0, kept), kept)
    rows, columns = block.nonzero().t().contiguous()
    values = block[rows, columns]
    rows = value.indices[rows] if isinstance(value, SparseTensor) else rows
    return SparseTensor(stype, shape, values, columns, offsets(torch.bincount(rows, minlength=shape[0])))


def merged(parts: Sequence[SparseTensor]) -> tuple[Tensor, Sequence[Tensor]]:
    """The keys that any of `parts` has, and for each part the places of its own among them."""
    keys = torch.cat([part.keys() for part in parts])
    # NumPy's stable sort finds the sorted runs and only merges them.
    order = torch.from_numpy(keys.numpy().argsort(kind="stable")) if keys.is_cpu else keys.argsort()
    distinct, ranks = keys.index_select(0, order).unique_consecutive(return_inverse=True)
    places = torch.empty_like(order).scatter_(0, order, ranks)
    return distinct, places.split([len(part.indices) for part in parts])


def add(*terms: Storage) -> Storage:
    """The sum, which stays sparse if all terms have one sparse storage type."""
    parts = [term for term in terms if isinstance(term, SparseTensor)]
    if len(parts) == len(terms) and len({part.stype for part in parts}) == 1:
        first = parts[0]
        keys, places = merged(parts)
        wide = dtypes.widened(first.dtype)
        # Looking rows up is quicker than adding them in. A key that a part lacks finds a row of zeros.
        zero, totals = first.values.new_zeros((1, *first.values.shape[1:]), dtype=wide), None
        for part, own in zip(parts, places):
            rows = torch.full_like(keys, len(own)).scatter_(0, own, torch.arange(len(own), device=own.device))
            found = torch.cat([part.values.to(wide), zero]).index_select(0, rows)
            totals = found if totals is None else totals.add_(found)
        assert totals is not None
        return from_keys(first.stype, first.shape, keys, totals.to(first.dtype))
    return sum(map(dense, terms[1:]), dense(terms[0]))
