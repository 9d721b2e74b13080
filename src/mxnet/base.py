"""The exceptions and small helpers that MXNet programs import from here."""

import ctypes
import os
import platform
from collections.abc import Callable
from typing import Any

import numpy as np

from remx.core import api
from remx.core.errors import MXNetError

__version__ = api.VERSION  # the API level; `remx.__version__` is the release

string_types = (str,)
integer_types = (int, np.int32, np.int64)
numeric_types = (float, int, np.generic)
mx_real_t = np.float32
NDArrayHandle = ctypes.c_void_p
error_types: dict[str, type[BaseException]] = {}


class _NullType:
    """The default of an argument that is passed on only if it is given."""

    def __repr__(self) -> str:
        return "_Null"

    def __reduce__(self) -> str:
        return "_Null"


_Null: Any = _NullType()


class _Unavailable(MXNetError):
    _receiver = ""

    def __init__(self, function: Callable[..., Any], alias: str | None, *args: Any) -> None:
        self.function = function.__name__
        self.alias = alias
        spelled = f" (the operator {alias})" if alias else ""
        super().__init__(f"{self.function}{spelled} is not available for {self._receiver}")


class NotImplementedForSymbol(_Unavailable):
    """Something that needs values was asked of a symbol."""

    _receiver = "a Symbol, which has no values; only for an NDArray"


class NotSupportedForSparseNDArray(_Unavailable):
    """Something that needs dense storage was asked of a sparse array."""

    _receiver = "a sparse array; convert it with tostype('default')"


class classproperty:
    """A property of the class itself."""

    def __init__(self, func: Any) -> None:
        self._getter = getattr(func, "__func__", func)

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._getter(owner)


def py_str(x: bytes | str) -> str:
    """A name as text, in whichever form a callback was given it."""
    return x if isinstance(x, str) else x.decode()


def register_error(func_name: Any = None, cls: Any = None) -> Any:
    """Enter an exception class in `error_types`. As a decorator it works with or without a name."""
    if callable(func_name):
        func_name, cls = None, func_name

    def enter(error: type[BaseException]) -> type[BaseException]:
        error_types[func_name or error.__name__] = error
        return error

    return enter if cls is None else enter(cls)


def with_metaclass(meta: Any, *bases: type) -> Any:
    """A base class through which a class gets the metaclass `meta` and derives from `bases`."""
    return meta("WithMetaclass", bases, {"__slots__": ()})


def _as_list(obj: Any) -> Any:
    return obj if isinstance(obj, list | tuple) else [obj]


def data_dir_default() -> str:
    if platform.system() == "Windows":
        return os.path.join(os.environ.get("APPDATA", "~"), "mxnet")
    return os.path.expanduser(os.path.join("~", ".mxnet"))


def data_dir() -> str:
    """Where models and data sets are kept: `MXNET_HOME` if it is set."""
    return os.environ.get("MXNET_HOME") or data_dir_default()
