"""Loads compiled code on a GPU and launches it on torch's stream, so that it is ordered with ATen's work."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from remx.core.context import compute_capability
from remx.kernels.cuda import nvrtc
from remx.kernels.kernel import KernelError

Dimensions = tuple[int, int, int]


class Module:
    """CUDA C, compiled for GPU number `device` and loaded there for the life of the process."""

    def __init__(
        self, source: str, device: int, options: Sequence[str] = (), exports: Sequence[str] = ()
    ) -> None:
        self._binary = nvrtc.compile(source, compute_capability(device), options, exports)
        self._device, self._handle = device, ctypes.c_void_p()
        self._functions: dict[str, ctypes.c_void_p] = {}
        with _on(device):
            _call("cuModuleLoadData", ctypes.byref(self._handle), self._binary.image)

    def launch(
        self, name: str, arguments: Sequence[Any], grid: Dimensions, block: Dimensions, shared: int = 0
    ) -> None:
        """Queue the kernel `name`. Each argument is a ctypes value of the type that the kernel declares."""
        addresses = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        stream = ctypes.c_void_p(torch.cuda.current_stream(self._device).cuda_stream)
        sizes = map(ctypes.c_uint, (*grid, *block, shared))
        with _on(self._device):
            _call("cuLaunchKernel", self._function(name), *sizes, stream, addresses, None)

    def _function(self, name: str) -> ctypes.c_void_p:
        if name not in self._functions:
            found, symbol = ctypes.c_void_p(), self._binary.symbols.get(name, name)
            _call("cuModuleGetFunction", ctypes.byref(found), self._handle, symbol.encode())
            self._functions[name] = found
        return self._functions[name]


@contextmanager
def _on(device: int) -> Iterator[None]:
    # A thread that has not yet called CUDA has no context, whatever torch's current device is.
    _call("cuCtxPushCurrent_v2", _primary_context(device))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))


@cache
def _primary_context(device: int) -> ctypes.c_void_p:
    """The context that torch's memory and streams belong to."""
    handle, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(handle), device)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), handle)
    return context


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        text = ctypes.c_char_p()
        _library().cuGetErrorString(status, ctypes.byref(text))
        raise KernelError(f"{name} failed: {text.value.decode() if text.value else f'error {status}'}")


@cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise KernelError(f"NVIDIA's driver cannot be loaded: {error}") from error
