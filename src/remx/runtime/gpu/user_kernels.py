"""Kernels that the user writes in CUDA C: the engine behind `mx.rtc`."""

import ctypes
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import InvalidTypeError, InvalidValueError, MXNetError, blame
from remx.kernels.cuda import driver, nvrtc
from remx.kernels.kernel import KernelError
from remx.runtime.array import Array

_DTYPES = {
    "float": "float32", "double": "float64", "__half": "float16", "uint8_t": "uint8", "int": "int32",
    "int32_t": "int32", "int8_t": "int8", "char": "int8", "int64_t": "int64",
}  # fmt: skip
_PARAMETER = re.compile(r"\s*(const\s+)?(\w+)\b\s*(\*)?\s*(?:\w+)?\s*")
_WITHOUT_A_GPU = 80  # the compute capability that the source is checked for


@dataclass(frozen=True)
class Parameter:
    dtype: str
    is_array: bool
    is_const: bool


def parse_signature(signature: str) -> list[Parameter]:
    """The parameters in text such as `const float *x, float *y, int count`."""
    parameters = []
    for text in signature.split(",") if signature.strip() else ():
        if (match := _PARAMETER.fullmatch(text)) is None or match[2] == "const":
            raise InvalidValueError(
                f"get_kernel: {text.strip()!r} is not of the form [const] type [*] [name]"
            )
        if match[2] not in _DTYPES:
            raise InvalidTypeError(f"get_kernel: the type {match[2]} is none of {', '.join(_DTYPES)}")
        parameters.append(Parameter(_DTYPES[match[2]], bool(match[3]), bool(match[1])))
    return parameters


class UserModule:
    """Source that is compiled at once, to report its errors, and loaded on each GPU that launches it."""

    def __init__(self, source: str, options: Sequence[str], exports: Sequence[str]) -> None:
        self._source, self._options, self._exports = source, options, exports
        self._loaded: dict[int, driver.Module] = {}
        here = contexts.current()
        device = here.device_id if contexts.is_gpu(here) else 0
        try:
            capability = (
                contexts.compute_capability(device) if device < contexts.gpu_count() else _WITHOUT_A_GPU
            )
            nvrtc.compile(source, capability, options, exports)
        except KernelError as error:
            raise blame("CudaModule", error) from error

    def launch(
        self,
        name: str,
        parameters: Sequence[Parameter],
        values: Sequence[Any],
        context: Context,
        grid: Sequence[int],
        block: Sequence[int],
        shared: int,
    ) -> None:
        try:
            if not contexts.is_gpu(context):
                raise InvalidValueError(f"it can be launched only on a GPU, not on {context}")
            if len(values) != len(parameters):
                raise InvalidValueError(f"it takes {len(parameters)} arguments, but got {len(values)}")
            if not 0 <= shared < 1 << 31:
                raise InvalidValueError(f"shared_mem must be a number of bytes, not {shared}")
            sizes = _dimensions("grid_dims", grid), _dimensions("block_dims", block)
            device = contexts.torch_device(context)
            arguments = [_argument(i, *pair, device) for i, pair in enumerate(zip(parameters, values))]
            if (number := context.device_id) not in self._loaded:
                self._loaded[number] = driver.Module(self._source, number, self._options, self._exports)
            self._loaded[number].launch(name, arguments, *sizes, shared)
        except (KernelError, MXNetError) as error:
            raise blame(f"the kernel {name}", error) from error
        for parameter, value in zip(parameters, values):
            if parameter.is_array and not parameter.is_const:
                torch.autograd.graph.increment_version(value._tensor)


def _dimensions(name: str, sizes: Sequence[int]) -> driver.Dimensions:
    if len(sizes) != 3 or not all(isinstance(x, numbers.Integral) and 0 < int(x) < 1 << 31 for x in sizes):
        raise InvalidValueError(f"{name} must be three positive integers, not {sizes}")
    return int(sizes[0]), int(sizes[1]), int(sizes[2])


def _argument(position: int, parameter: Parameter, value: Any, device: torch.device) -> Any:
    subject, dtype = f"argument {position}", parameter.dtype
    if not parameter.is_array:
        if not isinstance(value, numbers.Real):
            raise InvalidTypeError(f"{subject} must be a number, not {type(value).__name__}")
        number = np.array(value).astype(dtype)
        # ctypes has no float16, whose bits are passed as an integer.
        return np.ctypeslib.as_ctypes(number.view("uint16") if dtype == "float16" else number)
    if not isinstance(value, Array) or value._sparse:
        raise InvalidTypeError(f"{subject} must be a dense array, not {type(value).__name__}")
    if (found := dtypes.name(value._tensor.dtype)) != dtype:
        raise InvalidTypeError(f"{subject} must be {dtype}, but is {found}")
    if value._tensor.device != device:
        raise InvalidValueError(f"{subject} is on {value._context}, not on the GPU that runs the kernel")
    return ctypes.c_void_p(value._tensor.data_ptr())
