"""From the name of a NumPy operator to the function that users call it by."""

import inspect
from collections.abc import Callable
from typing import Any

from mxnet import numpy, numpy_extension

_HOMES = {"_np_": numpy, "_npx_": numpy_extension}


def _get_builtin_op(op_name: str) -> Callable[..., Any] | None:
    """`mx.np.sum` for "_np_sum", with its `__signature__`. None for an operator that is not NumPy's."""
    for prefix, home in _HOMES.items():
        if op_name.startswith(prefix):
            function = getattr(home, op_name.removeprefix(prefix), None)
            if function is None:
                raise ValueError(f"{home.__name__} has no function for the operator {op_name}")
            function.__signature__ = inspect.signature(function)
            return function
    return None
