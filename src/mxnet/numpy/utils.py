"""NumPy's dtypes and constants, under their names in `mx.np`."""

import builtins

from numpy import bool_, e, float16, float32, float64, inf, int8, int32, int64, nan, newaxis, pi, uint8

__all__ = [
    "NAN", "NINF", "NZERO", "PINF", "PZERO", "NaN", "bool", "bool_", "e", "float16", "float32", "float64",
    "inf", "int8", "int32", "int64", "nan", "newaxis", "pi", "uint8",
]  # fmt: skip

bool = builtins.bool
NAN = NaN = nan
PINF, NINF, PZERO, NZERO = inf, -inf, 0.0, -0.0
