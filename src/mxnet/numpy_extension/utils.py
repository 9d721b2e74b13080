"""Saving and loading `mx.np` arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxnet.ndarray._array import stored
from mxnet.ndarray.utils import _save, _unpacked
from mxnet.numpy.multiarray import ndarray
from remx.core import api
from remx.core.errors import InvalidTypeError, InvalidValueError
from remx.formats import npy, params
from remx.runtime.array import Array

__all__ = ["load", "save", "savez"]


def save(file: Any, arr: ndarray | Sequence[ndarray] | Mapping[str, ndarray]) -> None:
    """Write an array, a list of arrays or a dict of them in MXNet's .params format.

    Under 2.0's API a lone array is written as a .npy file.
    """
    if api.LEVEL == 2 and isinstance(arr, ndarray):
        npy.save_npy(file, stored(arr))
    else:
        _save(ndarray, file, arr)


def savez(file: Any, /, *args: Array, **kwds: Array) -> None:
    """Write a zip of .npy files, which NumPy reads too. Unnamed arrays are called `arr_0`, `arr_1`, ..."""
    numbered = {f"arr_{position}": array for position, array in enumerate(args)}
    if repeated := numbered.keys() & kwds.keys():
        raise InvalidValueError(f"savez: the name {repeated.pop()} is also that of an unnamed array")
    arrays = numbered | kwds
    if not all(isinstance(array, Array) for array in arrays.values()):
        raise InvalidTypeError("savez: only arrays can be saved")
    npy.save_zip(file, {name: stored(array) for name, array in arrays.items()})


def load(file: Any) -> Any:
    """The list or dict of arrays in a .params or .npz file, or the array in a .npy file."""
    entries, names = params.load(file)
    arrays = _unpacked(ndarray, entries, names)
    return arrays[0] if names is None else arrays
