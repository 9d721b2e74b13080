"""Making arrays, and saving and loading them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet._functions import mixed_kinds
from mxnet.ndarray.ndarray import NDArray, restored, stored
from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.state import state
from remx.formats import params
from remx.formats.stored import Stored
from remx.runtime import conversion
from remx.runtime.array import Array
from remx.runtime.invoke import copy_to

__all__ = ["array", "empty", "full", "load", "load_frombuffer", "ones", "save", "waitall", "zeros"]


def _dtype(dtype: Any) -> dtypes.DType:
    return dtypes.float32 if dtype is None else dtypes.parse(dtype)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """A new array with these values. It is float32 unless `dtype` is given or the source is an NDArray."""
    if isinstance(source_array, NDArray):
        target = dtypes.parse(source_array if dtype is None else dtype)
        return copy_to(source_array.detach(), ctx or contexts.current(), NDArray, target)
    made = conversion.from_values(NDArray, source_array, _dtype(dtype), ctx)
    return made if made.ndim or state.np_shape else made[None]


def full(
    shape: Any, val: float, ctx: Context | None = None, dtype: Any = np.float32, out: Any = None
) -> NDArray:
    """An array in which every element is `val`."""
    made = conversion.filled(NDArray, tuple(map(int, np.atleast_1d(shape))), val, _dtype(dtype), ctx)
    return made if out is None else made.copyto(out)


def zeros(shape: Any, ctx: Context | None = None, dtype: Any = None, out: Any = None) -> NDArray:
    return full(shape, 0, ctx, dtype, out)


def ones(shape: Any, ctx: Context | None = None, dtype: Any = None, out: Any = None) -> NDArray:
    return full(shape, 1, ctx, dtype, out)


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    return zeros(shape, ctx, dtype)


def waitall() -> None:
    """Wait until every device has finished its work."""
    contexts.synchronize()


def _save(kind: type[NDArray], fname: Any, data: Any) -> None:
    if not isinstance(data, Array | list | dict):
        raise ValueError(f"save: expected an array, a list or a dict, but got {type(data).__name__}")
    names = list(data) if isinstance(data, dict) else []
    arrays = [data] if isinstance(data, Array) else list(data.values() if isinstance(data, dict) else data)
    if not all(isinstance(item, Array) for item in arrays) or not all(isinstance(key, str) for key in names):
        raise TypeError("save: only arrays can be saved, and only under names that are strings")
    if any(item._numpy is not kind._numpy for item in arrays):
        raise mixed_kinds("save", kind._numpy)
    params.save(fname, list(map(stored, arrays)), names, kind._numpy or state.np_shape)


def save(fname: Any, data: NDArray | Sequence[NDArray] | Mapping[str, NDArray]) -> None:
    """Write an array, a list of arrays or a dict of them in MXNet's .params format."""
    _save(NDArray, fname, data)


def _unpacked(kind: type[NDArray], entries: Sequence[Stored], names: Sequence[str]) -> Any:
    arrays = [restored(kind, entry) for entry in entries]
    return dict(zip(names, arrays)) if names else arrays


def load(fname: Any) -> Any:
    """The list or dict of arrays in a .params file."""
    return _unpacked(NDArray, *params.load(fname))


def load_frombuffer(buf: bytes) -> Any:
    """`load` for the contents of a file."""
    if not isinstance(buf, bytes | bytearray | memoryview):
        raise TypeError(f"load_frombuffer: expected bytes, but got {type(buf).__name__}")
    return _unpacked(NDArray, *params.loads(buf))
