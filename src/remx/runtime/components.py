"""Sparse arrays from the components that a user gives, which need not be in order or even valid."""

import weakref
from typing import Any

import torch
from torch import Tensor

from remx.core import context as contexts
from remx.core import sparse
from remx.core.context import Context
from remx.core.dtypes import DType, int64
from remx.core.errors import MXNetError
from remx.core.shapes import Shape
from remx.core.sparse import SparseTensor
from remx.runtime import conversion
from remx.runtime.array import Array, wrap

_given_out_of_order: "weakref.WeakSet[SparseTensor]" = weakref.WeakSet()


class _Malformed:
    """Stands for components that describe no array.

    MXNet builds such an array and leaves the complaint to `check_format`. Here any other use complains too.
    """

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __getattr__(self, name: str) -> Any:
        raise MXNetError(self.reason)


def _tensor(values: Any, dtype: DType, device: torch.device) -> Tensor:
    if isinstance(values, Array):
        return sparse.dense(values._tensor).to(device, dtype, copy=True)
    return conversion.to_tensor(values, dtype, device)


def _fault(array: SparseTensor) -> str | None:
    count, indptr = len(array.indices), array.indptr
    if array.values.shape != (count, *(array.shape[1:] if indptr is None else ())):
        return f"data has shape {tuple(array.values.shape)}, for {count} indices"
    if indptr is not None:
        if len(indptr) != array.shape[0] + 1:
            return f"indptr has {len(indptr)} items, but needs one more than there are rows"
        if indptr[0] != 0 or indptr[-1] != count or (indptr.diff() < 0).any():
            return f"indptr must rise from 0 to the number of indices, {count}"
    limit = array.shape[indptr is not None]
    if count and not 0 <= array.indices.min() <= array.indices.max() < limit:
        return f"indices must be from 0 to {limit - 1}"
    return None


def assemble(
    stype: str, shape: Shape, dtype: DType, context: Context, data: Any, indices: Any, indptr: Any = None
) -> Any:
    """A sparse array on copies of its components. Indices are sorted, and repeated ones' values added."""
    sparse.require_storable(stype, shape)
    device = contexts.torch_device(context)
    pointers = None if indptr is None else _tensor(indptr, int64, device)
    made = SparseTensor(stype, shape, _tensor(data, dtype, device), _tensor(indices, int64, device), pointers)
    if (fault := _fault(made)) is not None:
        malformed: Any = _Malformed(f"the {stype} array of shape {shape} is malformed: {fault}")
        return wrap(Array._sparse_classes[stype], malformed, context)
    if ((keys := made.keys()).diff() <= 0).any():
        made = sparse.summed(stype, shape, keys, made.values)
        _given_out_of_order.add(made)
    return wrap(Array, made, context)


def check_format(array: Array, full: bool) -> None:
    """Raise `MXNetError` if `array` was made from components that break its format."""
    stype = array._tensor.stype
    if full and array._tensor in _given_out_of_order:
        raise MXNetError(f"the {stype} array was given indices that do not rise strictly")


def empty(stype: str, shape: Shape, dtype: DType, context: Context) -> Any:
    return wrap(Array, sparse.zeros(stype, shape, dtype, contexts.torch_device(context)), context)


def component(kind: type[Array], array: Array, name: str) -> Any:
    """A copy of the "values", "indices" or "indptr" of a sparse array."""
    return wrap(kind, getattr(array._tensor, name).clone(), array._context)
