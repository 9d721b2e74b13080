"""MXNet 2.0's makers of the DLPack functions. `mx.nd` and `mx.npx` have them ready made."""

import enum
import functools
from collections.abc import Callable
from typing import Any

from mxnet.ndarray import NDArray, _exchange
from remx.runtime import conversion

__all__ = [
    "DLDeviceType", "ndarray_from_dlpack", "ndarray_from_numpy", "ndarray_to_dlpack_for_read",
    "ndarray_to_dlpack_for_write",
]  # fmt: skip


class DLDeviceType(enum.IntEnum):
    """DLPack's numbers for devices, which `__dlpack_device__` gives."""

    DLCPU = 1
    DLGPU = 2
    DLCPUPINNED = 3
    DLOPENCL = 4
    DLVULKAN = 7
    DLMETAL = 8
    DLVPI = 9
    DLROCM = 10
    DLEXTDEV = 12


def ndarray_from_dlpack(array_cls: type[NDArray]) -> Callable[[Any], NDArray]:
    """`nd.from_dlpack`, giving arrays of `array_cls`."""
    return functools.partial(conversion.from_dlpack, array_cls)


def ndarray_from_numpy(array_cls: type[NDArray], array_create_fn: Callable[..., Any]) -> Callable[..., Any]:
    """`nd.from_numpy`, giving arrays of `array_cls`. A copy is made by `array_create_fn(values, dtype=)`."""

    def from_numpy(ndarray: Any, zero_copy: bool = True) -> Any:
        if zero_copy:
            return _exchange.from_numpy(ndarray, array_cls=array_cls)
        return array_create_fn(ndarray, dtype=ndarray.dtype)

    return from_numpy


def ndarray_to_dlpack_for_read() -> Callable[[NDArray], Any]:
    """`nd.to_dlpack_for_read`."""
    return _exchange.to_dlpack_for_read


def ndarray_to_dlpack_for_write() -> Callable[[NDArray], Any]:
    """`nd.to_dlpack_for_write`."""
    return _exchange.to_dlpack_for_write
