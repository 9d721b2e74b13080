"""Sharing memory with NumPy and with other frameworks."""

from typing import Any

import numpy as np

from mxnet.ndarray._array import NDArray
from remx.core import dtypes
from remx.core.context import CPU
from remx.runtime import conversion

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True, array_cls: type[NDArray] = NDArray) -> NDArray:
    """An array in the dtype of `ndarray` that takes over its memory, which NumPy may then only read."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, but got {type(ndarray).__name__}")
    if not zero_copy:
        return conversion.from_values(array_cls, ndarray, dtypes.parse(ndarray.dtype), CPU)
    shared = conversion.share_numpy(array_cls, ndarray)
    ndarray.flags.writeable = False
    return shared


def from_dlpack(dlpack: Any) -> NDArray:
    """An array on the memory behind a DLPack capsule, or behind any object with `__dlpack__`."""
    return conversion.from_dlpack(NDArray, dlpack)


def to_dlpack_for_read(data: NDArray) -> Any:
    """A DLPack capsule on the memory of `data`, for a consumer that only reads."""
    return data.to_dlpack_for_read()


def to_dlpack_for_write(data: NDArray) -> Any:
    """A DLPack capsule on the memory of `data`, for a consumer that may write."""
    return data.to_dlpack_for_write()
