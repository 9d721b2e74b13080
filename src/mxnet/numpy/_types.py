"""Questions about dtypes. Each takes a dtype, or an array in place of its dtype."""

import functools
from typing import Any

import numpy as np
from numpy import dtype, promote_types

from remx.core import dtypes
from remx.ops.numpy.promotion import common

__all__ = ["can_cast", "dtype", "finfo", "iinfo", "promote_types", "result_type"]
_KINDS = {"b": 0, "u": 1, "i": 1, "f": 2}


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
    numbers = [item for item in arrays_and_dtypes if type(item) in (bool, int, float)]
    others = [item for item in arrays_and_dtypes if type(item) not in (bool, int, float)]
    if not others:
        raise ValueError("result_type: at least one array or dtype is needed")
    found = dtypes.to_numpy(functools.reduce(common, map(dtypes.parse, others)))
    # A Python number counts only if it is of a higher kind.
    wide = np.result_type(bool, *map(type, numbers))
    return wide if _KINDS[wide.kind] > _KINDS.get(found.kind, _KINDS["f"]) else found
