"""Which of NumPy's functions go to `mx.np` when they are given its arrays."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from mxnet.numpy import _protocols

T = TypeVar("T")

_NUMPY_ARRAY_FUNCTION_LIST = [name for name in _protocols.FUNCTIONS if name.partition(".")[0] in vars(np)]
_NUMPY_ARRAY_UFUNC_LIST = _protocols.UFUNCS


def with_array_function_protocol(func: Callable[..., T]) -> Callable[..., T]:
    """`func` itself. MXNet skipped it under a NumPy without `__array_function__`, which is too old here."""
    return func


def with_array_ufunc_protocol(func: Callable[..., T]) -> Callable[..., T]:
    """`func` itself. MXNet skipped it under a NumPy without `__array_ufunc__`, which is too old here."""
    return func
