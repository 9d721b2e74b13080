"""NumPy's dtypes and constants, under their names in `mx.np`."""

import builtins
from typing import Any

import numpy as np
from numpy import e, inf, nan, newaxis, pi

from remx.core import api

__all__ = [
    "NAN", "NINF", "NZERO", "PINF", "PZERO", "NaN", "bool", "bool_", "boolean_dtypes", "e", "float16",
    "float32", "float64", "floating_dtypes", "inf", "int8", "int16", "int32", "int64", "integer_dtypes",
    "nan", "newaxis", "numeric_dtypes", "pi", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip


def _named(*names: str) -> list[Any]:
    return [np.dtype(name) if api.DTYPE_OBJECTS else np.dtype(name).type for name in names]


integer_dtypes = _named("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
floating_dtypes = _named("float16", "float32", "float64")
numeric_dtypes = integer_dtypes + floating_dtypes
boolean_dtypes = _named("bool")

int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, float32, float64 = numeric_dtypes
(bool_,) = boolean_dtypes
bool: Any = bool_ if api.DTYPE_OBJECTS else builtins.bool

NAN = NaN = nan
PINF, NINF, PZERO, NZERO = inf, -inf, 0.0, -0.0
