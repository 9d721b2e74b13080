"""Moving values between arrays, NumPy and DLPack."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import context as contexts
from remx.core import dtypes, sparse
from remx.core.context import Context
from remx.core.errors import InvalidTypeError, InvalidValueError, blame
from remx.core.shapes import Shape
from remx.runtime import dlpack
from remx.runtime.array import A, Array, dense_class, wrap


class NotAnArrayError(InvalidTypeError, ValueError):
    """Values that form no array: a `TypeError` to `mx.nd`, and a `ValueError` to NumPy."""


_LAZY = 1 << 18  # bytes; the system hands out blocks this large as fresh zero pages
_ALIGNMENT = 64


def to_numpy(array: Array) -> np.ndarray:
    """A copy of the values."""
    try:
        tensor = sparse.dense(array._tensor).cpu()
    except RuntimeError as error:  # a GPU reports the failure of queued work to whoever waits next
        raise blame(f"reading an array on {array._context}", error) from error
    if tensor.dtype is dtypes.bfloat16:
        return tensor.view(torch.uint16).numpy().view(dtypes.NUMPY_BFLOAT16).copy()
    return tensor.numpy().copy()


def to_tensor(values: Any, dtype: dtypes.DType, device: torch.device) -> Tensor:
    """A new tensor from a number, a NumPy array, or nested sequences of them."""
    try:
        if isinstance(values, np.ndarray) and values.dtype == dtypes.NUMPY_BFLOAT16:
            tensor = torch.from_numpy(values.view(np.uint16).copy()).view(dtypes.bfloat16)
        else:
            staged = np.dtype("float32") if dtype is dtypes.bfloat16 else dtypes.to_numpy(dtype)
            tensor = torch.from_numpy(_cast(values, staged))
    except (TypeError, ValueError, OverflowError) as error:
        subject = f"cannot make a {dtypes.name(dtype)} array from {type(values).__name__}"
        raise NotAnArrayError(f"{subject}: {error}") from error
    try:
        return tensor.to(device, dtype)
    except RuntimeError as error:
        raise blame(f"cannot make an array of shape {tuple(tensor.shape)}", error) from error


def _cast(values: Any, dtype: np.dtype) -> np.ndarray:
    if (
        values is None
        or isinstance(values, str | bytes)
        or (isinstance(values, np.ndarray) and values.dtype.kind == "c")
    ):
        raise TypeError("expected real numbers")
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            return np.array(values, dtype, order="C")
        except OverflowError:  # NumPy 2 refuses a Python integer that does not fit; NumPy 1 wrapped it
            return np.array(values, np.int64, order="C").astype(dtype)


def from_values(kind: type[A], values: Any, dtype: dtypes.DType, context: Context | None) -> A:
    context = contexts.current() if context is None else contexts.parse(context)
    tensor = to_tensor(values, dtype, contexts.torch_device(context))
    return wrap(kind, contexts.pinned_for(context, tensor), context)


def share_numpy(kind: type[A], values: np.ndarray) -> A:
    """An array on the memory of a NumPy array, or on a copy if that memory cannot be written as it is."""
    if not values.flags.c_contiguous:
        raise InvalidValueError("from_numpy: only a C-contiguous array can be shared without a copy")
    dtype = dtypes.parse(values.dtype)
    if values.flags.writeable and values.flags.aligned and values.dtype.isnative and values.dtype.kind != "V":
        return wrap(kind, torch.from_numpy(values), contexts.CPU)
    return from_values(kind, values, dtype, contexts.CPU)


def exported(array: Array, for_writing: bool = False) -> Tensor:
    """The tensor of `array`, about to be lent to another library."""
    if array._sparse:
        raise InvalidValueError("DLPack cannot describe a sparse array; convert it with tostype('default')")
    if for_writing:  # compiled graphs tell by the version that the weights which they folded have changed
        torch.autograd.graph.increment_version(array._tensor)
    return array._tensor


def to_dlpack(array: Array, for_writing: bool = False) -> Any:
    return torch.utils.dlpack.to_dlpack(exported(array, for_writing))


def from_dlpack(kind: type[A], source: Any) -> A:
    """An array on the memory behind a DLPack capsule, or an object with `__dlpack__`.

    Memory that is read-only, or not aligned to its elements, is copied.
    """
    try:
        memory = dlpack.memory_of(source)
        tensor = None if memory.runs_backwards else torch.from_dlpack(source)
    except (RuntimeError, TypeError, BufferError, AttributeError) as error:
        raise InvalidTypeError(f"from_dlpack: {error}") from error
    if tensor is None or not tensor.is_contiguous():
        raise InvalidValueError("from_dlpack: only a C-contiguous tensor can be shared")
    dtypes.parse(tensor.dtype)
    if memory.is_read_only or tensor.data_ptr() % tensor.itemsize:
        tensor = tensor.clone()
    return wrap(kind, tensor.detach(), contexts.of_tensor(tensor))


def _untouched_zeros(size: int, dtype: dtypes.DType) -> Tensor:
    """Zeros that take no memory until they are used, as a gradient buffer never is in inference."""
    memory = torch.from_numpy(np.zeros(size + _ALIGNMENT, np.uint8))
    start = -memory.data_ptr() % _ALIGNMENT
    return memory[start : start + size].view(dtype)


def filled(
    kind: type[A],
    shape: Shape,
    value: float,
    dtype: dtypes.DType,
    context: Context | None,
    stype: str = "default",
) -> A:
    """An array in which every element is `value`, which must be 0 for a sparse one."""
    context = contexts.current() if context is None else contexts.parse(context)
    device = contexts.torch_device(context)
    if min(shape, default=0) < 0:
        raise InvalidValueError(f"cannot make an array of shape {shape}, which has a negative size")
    if stype != "default":
        ranks = {"csr": len(shape) == 2, "row_sparse": len(shape) > 0}
        if stype not in ranks:
            raise InvalidValueError(
                f"the storage type must be 'default', 'csr' or 'row_sparse', not {stype!r}"
            )
        if value != 0 or not ranks[stype]:
            raise InvalidValueError(
                f"a {stype} array cannot have the shape {shape} and be filled with {value}"
            )
        return wrap(kind, sparse.zeros(stype, tuple(shape), dtype, device), context)
    plain = type(value) is int and value in (0, 1)
    try:
        size = math.prod(shape) * dtype.itemsize
        if plain and value == 0 and context.device_type == "cpu" and size >= _LAZY:
            return wrap(kind, _untouched_zeros(size, dtype).view(shape), context)
        tensor = contexts.pinned_for(context, torch.empty(shape, dtype=dtype, device=device))
        tensor.fill_(value if plain else to_tensor(value, dtype, device))
    except (RuntimeError, MemoryError, ValueError) as error:
        raise blame(f"cannot make an array of shape {shape}", error) from error
    return wrap(kind, tensor, context)


def zeros_like(array: Array, stype: str | None = None) -> Array:
    """Zeros that could be the gradient of `array`, in its storage type unless `stype` names another."""
    tensor = array._tensor
    stype = stype or sparse.stype_of(tensor)
    return filled(dense_class(array), tuple(tensor.shape), 0, tensor.dtype, array._context, stype)


def leading(array: A, shape: Shape) -> A:
    """A view of the first elements of a dense array, in `shape`."""
    return wrap(type(array), array._tensor.view(-1)[: math.prod(shape)].view(shape), array._context)
