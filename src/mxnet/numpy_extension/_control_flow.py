"""Loops and branches on `mx.np` arrays."""

from collections.abc import Callable
from typing import Any

from mxnet.base import _as_list
from mxnet.ndarray import _control_flow
from mxnet.ndarray._control_flow import foreach, while_loop

__all__ = ["cond", "foreach", "while_loop"]


def cond(
    pred: Callable[..., Any],
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any,
    name: str = "cond",
) -> Any:
    """`then_func(*inputs)` if the one element of `pred(*inputs)` is not zero, else `else_func(*inputs)`."""
    given = _as_list(inputs)
    return _control_flow.cond(pred(*given), lambda: then_func(*given), lambda: else_func(*given))
