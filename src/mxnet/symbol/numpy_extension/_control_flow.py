"""Loops and branches on the symbols of `mx.np` arrays."""

from collections.abc import Callable
from typing import Any

from mxnet.base import _as_list
from mxnet.symbol import _control_flow
from mxnet.symbol._control_flow import foreach, while_loop

__all__ = ["cond", "foreach", "while_loop"]


def cond(
    pred: Callable[..., Any],
    then_func: Callable[..., Any],
    else_func: Callable[..., Any],
    inputs: Any,
    name: str = "cond",
) -> Any:
    """What `then_func(*inputs)` builds if `pred(*inputs)` is not zero, or else `else_func(*inputs)`."""
    given = _as_list(inputs)
    return _control_flow.cond(pred(*given), lambda: then_func(*given), lambda: else_func(*given), name)
