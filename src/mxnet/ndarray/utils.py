"""Saving and loading arrays, and making them in any storage type."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxnet._functions import mixed_kinds
from mxnet.ndarray._array import NDArray, restored, stored
from mxnet.ndarray._creation import array, empty, full, ones, zeros
from remx.core import context as contexts
from remx.core.state import state
from remx.formats import params
from remx.formats.loading import without_collection
from remx.formats.stored import Stored
from remx.runtime.array import Array

__all__ = ["array", "empty", "full", "load", "load_frombuffer", "ones", "save", "waitall", "zeros"]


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


@without_collection()
def _unpacked(kind: type[NDArray], entries: Sequence[Stored], names: Sequence[str] | None) -> Any:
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
