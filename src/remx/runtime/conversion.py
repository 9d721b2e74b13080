"""Moving values between arrays, NumPy and DLPack."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from remx.core import context as contexts
from remx.core import dtypes, sparse
from remx.core.context import Context
from remx.core.errors import InvalidTypeError, InvalidValueError, blame
from remx.core.shapes import Shape
from remx.runtime.array import A, Array, dense_class, wrap


def to_numpy(array: Array) -> np.ndarray:
    """A copy of the values."""
    tensor = sparse.dense(array._tensor).cpu()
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
        raise blame(
            f"cannot make a {dtypes.name(dtype)} array from {type(values).__name__}", error
        ) from error
    return tensor.to(device, dtype)


def _cast(values: Any, dtype: np.dtype) -> np.ndarray:
    if values is None:
        raise TypeError("None is not a number")
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            return np.array(values, dtype, order="C")
        except OverflowError:  # NumPy 2 refuses a Python integer that does not fit; NumPy 1 wrapped it
            return np.array(values, np.int64, order="C").astype(dtype)


def from_values(kind: type[A], values: Any, dtype: dtypes.DType, context: Context | None) -> A:
    context = contexts.current() if context is None else contexts.parse(context)
    return wrap(kind, to_tensor(values, dtype, contexts.torch_device(context)), context)


def share_numpy(kind: type[A], values: np.ndarray) -> A:
    """An array on the memory of a NumPy array."""
    if not values.flags.c_contiguous:
        raise InvalidValueError("from_numpy: only a C-contiguous array can be shared without a copy")
    dtypes.parse(values.dtype)
    return wrap(
        kind, torch.from_dlpack(values) if values.flags.writeable else torch.tensor(values), contexts.CPU
    )


def to_dlpack(array: Array) -> Any:
    return torch.utils.dlpack.to_dlpack(array._tensor)


def from_dlpack(kind: type[A], source: Any) -> A:
    """An array on the memory behind a DLPack capsule, or an object with `__dlpack__`."""
    try:
        tensor = torch.from_dlpack(source)
    except (RuntimeError, TypeError, BufferError) as error:
        raise InvalidTypeError(f"from_dlpack: {error}") from error
    dtypes.parse(tensor.dtype)
    if not tensor.is_contiguous():
        raise InvalidValueError("from_dlpack: only a C-contiguous tensor can be shared")
    return wrap(kind, tensor, contexts.of_tensor(tensor))


def filled(kind: type[A], shape: Shape, value: float, dtype: dtypes.DType, context: Context | None) -> A:
    context = contexts.current() if context is None else contexts.parse(context)
    device = contexts.torch_device(context)
    try:
        tensor = torch.empty(shape, dtype=dtype, device=device).fill_(to_tensor(value, dtype, device))
    except RuntimeError as error:
        raise blame(f"cannot make an array of shape {shape}", error) from error
    return wrap(kind, tensor, context)


def zeros_like(array: Array, stype: str | None = None) -> Array:
    """Zeros that could be the gradient of `array`, in its storage type unless `stype` names another."""
    tensor = array._tensor
    stype = stype or sparse.stype_of(tensor)
    if stype != "default":
        return wrap(
            Array, sparse.zeros(stype, tuple(tensor.shape), tensor.dtype, tensor.device), array._context
        )
    return filled(dense_class(array), tensor.shape, 0, tensor.dtype, array._context)
