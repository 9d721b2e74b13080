"""Element types. The engine speaks `torch.dtype`; NumPy's types, names and file codes exist at its edges."""

from typing import Any

import numpy as np
import torch

from remx.core.errors import InvalidTypeError

DType = torch.dtype

float16, float32, float64, bfloat16 = torch.float16, torch.float32, torch.float64, torch.bfloat16
uint8, int8, int32, int64, boolean = torch.uint8, torch.int8, torch.int32, torch.int64, torch.bool

FLOATS = (float32, float64, float16)
INTEGERS = (int32, int64, int8, uint8)
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, boolean)

# NumPy has no bfloat16; MXNet spells it as a record of one 16-bit field.
NUMPY_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

# The position of a name is its code in files and in the `__dtype__` annotation.
_NAMES = (
    "float32", "float64", "float16", "uint8", "int32", "int8", "int64",
    "bool", "int16", "uint16", "uint32", "uint64", "bfloat16",
)  # fmt: skip
_BY_CODE: dict[int, DType] = {code: getattr(torch, name) for code, name in enumerate(_NAMES)}
_CODES = {dtype: code for code, dtype in _BY_CODE.items()}
_NUMPY = {
    dtype: NUMPY_BFLOAT16 if dtype is bfloat16 else np.dtype(_NAMES[code]) for dtype, code in _CODES.items()
}
_BY_NUMPY = {numpy: dtype for dtype, numpy in _NUMPY.items()}


def parse(value: Any) -> DType:
    """The dtype that `value` names: a string, a Python or NumPy type, or anything with a `dtype`."""
    if isinstance(value, DType):
        return value
    if isinstance(value, str) and value == "bfloat16":
        return bfloat16
    if not isinstance(value, type | np.dtype | str) and hasattr(value, "dtype"):
        return parse(value.dtype)
    try:
        if value is not None:
            return _BY_NUMPY[np.dtype(value).newbyteorder("=")]
    except (KeyError, TypeError, ValueError, SyntaxError):
        pass
    raise InvalidTypeError(f"{value!r} is not a supported dtype; expected one of {', '.join(_NAMES)}")


def to_numpy(dtype: DType) -> np.dtype:
    return _NUMPY[dtype]


def scalar_type(dtype: DType) -> Any:
    """What `NDArray.dtype` gives: the class, such as `numpy.float32`."""
    return NUMPY_BFLOAT16 if dtype is bfloat16 else _NUMPY[dtype].type


def name(dtype: DType) -> str:
    return _NAMES[_CODES[dtype]]


def code(dtype: DType) -> int:
    return _CODES[dtype]


def from_code(number: int) -> DType:
    if number not in _BY_CODE:
        raise InvalidTypeError(f"unknown dtype code {number}")
    return _BY_CODE[number]


def widened(dtype: DType) -> DType:
    """The type that arithmetic on `dtype` is carried out in."""
    return float32 if dtype is float16 or dtype is bfloat16 else dtype


def has_native_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself. Elsewhere oneDNN emulates that, slower than float32."""
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def promoted(left: DType, right: DType) -> DType:
    """The result type of `mx.np` arithmetic: a float wins over any integer, otherwise NumPy's rule."""
    if left.is_floating_point != right.is_floating_point:
        return left if left.is_floating_point else right
    return torch.promote_types(left, right)
