"""Questions about dtypes. Each takes a dtype, or an array in place of its dtype."""

import functools
from typing import Any

import numpy as np
from numpy import dtype, promote_types

from remx.core import dtypes
from remx.ops.numpy.promotion import common

__all__ = ["can_cast", "dtype", "finfo", "iinfo", "promote_types", "result_type"]


def _of(value: Any) -> np.dtype:
    return dtypes.to_numpy(dtypes.parse(value))


def finfo(dtype: Any) -> np.finfo:
    """The limits of a float type: `bits`, `eps`, `max`, `min`, `smallest_normal` and more."""
    return np.finfo(_of(dtype))


def iinfo(dtype: Any) -> np.iinfo:
    """The limits of an integer type: `bits`, `max` and `min`."""
    return np.iinfo(_of(dtype))


def can_cast(from_: Any, to: Any) -> bool:
    """Whether NumPy counts the cast as safe."""
    return bool(np.can_cast(_of(from_), _of(to)))


def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    """The dtype in which these meet in `mx.np` arithmetic, where any float wins over any integer."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: at least one array or dtype is needed")
    return dtypes.to_numpy(functools.reduce(common, map(dtypes.parse, arrays_and_dtypes)))
