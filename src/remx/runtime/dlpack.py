"""What a DLPack capsule says about its memory, read before torch gets it.

torch aborts the process on a negative stride, and ignores the flag that marks memory as read-only.
"""

import ctypes
from typing import Any, NamedTuple

_READ_ONLY = 1


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Memory(NamedTuple):
    runs_backwards: bool = False
    is_read_only: bool = False


def memory_of(source: Any) -> Memory:
    """That of a capsule, which stays unspent, or of an object with `__dlpack__`. torch refuses all else."""
    capsule = source
    if hasattr(source, "__dlpack__"):
        try:
            capsule = source.__dlpack__(max_version=(1, 0))
        except TypeError:  # a library from before DLPack had versions
            capsule = source.__dlpack__()
    if _is_named(capsule, b"dltensor"):
        return Memory(_runs_backwards(_Tensor.from_address(_address(capsule, b"dltensor"))))
    if _is_named(capsule, b"dltensor_versioned"):
        header = _Versioned.from_address(_address(capsule, b"dltensor_versioned"))
        if header.major <= 1:
            return Memory(_runs_backwards(header.tensor), bool(header.flags & _READ_ONLY))
    return Memory()


def _runs_backwards(tensor: _Tensor) -> bool:
    axes = range(tensor.ndim if tensor.strides else 0)
    return any(tensor.strides[axis] < 0 and tensor.shape[axis] > 1 for axis in axes)
