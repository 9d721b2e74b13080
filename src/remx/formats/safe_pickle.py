"""Unpickling that builds only data and known classes, because a pickle may otherwise call any function.

Set `REMX_TRUST_PICKLES=1` to load a file that names something else, if you trust where it came from.
"""

import codecs
import collections
import copyreg
import io
import os
import pickle
import sys
from typing import Any

import numpy as np

from remx.core.errors import MXNetError
from remx.formats import files

TRUST_VARIABLE = "REMX_TRUST_PICKLES"

_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}


def _plain_dtype(*arguments: Any) -> np.dtype:
    dtype = np.dtype(*arguments)
    if dtype.kind not in "biufcSU":
        raise pickle.UnpicklingError(f"NumPy data of type {dtype} is not allowed")
    return dtype


def _scalar(dtype: Any, data: bytes | str) -> Any:
    return np.frombuffer(data.encode("latin-1") if isinstance(data, str) else data, _plain_dtype(dtype))[0]


def _array_from_buffer(data: Any, dtype: Any, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, _plain_dtype(dtype)).reshape(shape, order=order)


_DATA: dict[tuple[str, str], Any] = {
    **{
        (kind.__module__, kind.__name__): kind
        for kind in (
            bytearray,
            bytes,
            complex,
            dict,
            float,
            frozenset,
            int,
            list,
            object,
            range,
            set,
            slice,
            tuple,
        )
    },
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("collections", "defaultdict"): collections.defaultdict,
    ("copyreg", "_reconstructor"): vars(copyreg)["_reconstructor"],
    ("_codecs", "encode"): lambda text, encoding: codecs.latin_1_encode(text)[0],
    **{("numpy", np.dtype(code).type.__name__): np.dtype(code).type for code in "?bBhHiIlLefd"},
    ("numpy", "dtype"): _plain_dtype,
    # The real class could be called to read raw bytes as object pointers; pickles only pass it along.
    ("numpy", "ndarray"): None,
    ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _array_from_buffer,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, bases: tuple[type, ...]) -> None:
        super().__init__(io.BytesIO(data), encoding="latin-1")
        self.bases = bases

    def find_class(self, module: str, name: str) -> Any:
        if os.environ.get(TRUST_VARIABLE) == "1":
            return super().find_class(module, name)
        key = (_RENAMED.get(module, module).replace("numpy._core", "numpy.core"), name)
        if key in _DATA:
            return _DATA[key]
        # Importing a module runs its code, so only those already loaded are searched.
        found: Any = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        if isinstance(found, type) and issubclass(found, self.bases):
            return found
        raise pickle.UnpicklingError(
            f"it names {module}.{name}, which is not an imported subclass of "
            f"{', '.join(base.__name__ for base in self.bases)}. "
            f"Import the class first or, if you trust the file to run code, set {TRUST_VARIABLE}=1"
        )


def loads(data: bytes, bases: tuple[type, ...], source: str) -> Any:
    """Unpickle plain data, NumPy values and instances of `bases` or subclasses. Errors name `source`."""
    try:
        return _Unpickler(data, bases).load()
    except Exception as error:
        # A damaged pickle can raise nearly any exception.
        foreign = files.describe_foreign(bytes(data[:256])) if isinstance(data, bytes | bytearray) else None
        raise MXNetError(f"cannot load {source}: {foreign or str(error) or type(error).__name__}") from error
