"""Sharing the memory of `mx.np` arrays with NumPy and with other frameworks."""

from typing import Any

import numpy as np

from mxnet.ndarray import _exchange
from mxnet.ndarray._exchange import to_dlpack_for_read, to_dlpack_for_write
from mxnet.numpy import multiarray

__all__ = ["from_dlpack", "from_numpy", "to_dlpack_for_read", "to_dlpack_for_write"]


def from_numpy(ndarray: np.ndarray, zero_copy: bool = True) -> Any:
    """An array in the dtype of `ndarray` that takes over its memory, which NumPy may then only read."""
    return _exchange.from_numpy(ndarray, zero_copy, multiarray.ndarray)


def from_dlpack(dlpack: Any) -> multiarray.ndarray:
    """An array on the memory behind a DLPack capsule, or behind any object with `__dlpack__`."""
    return multiarray.from_dlpack(dlpack)
