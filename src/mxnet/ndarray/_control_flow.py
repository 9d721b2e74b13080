"""Loops and branches on arrays. Their twins for symbols let a `HybridBlock` use them too."""

from collections.abc import Callable, Sequence
from typing import Any

from mxnet._shared.nesting import iteration_limit, leaves, require_count, shaped_like, step_result
from mxnet.base import _as_list
from mxnet.ndarray._array import NDArray
from remx.core.state import state
from remx.runtime.control import steps

__all__ = ["cond", "foreach", "while_loop"]


def _traced() -> Any:
    from mxnet.ndarray import _traced_control_flow  # it needs symbols, which need this module

    return _traced_control_flow


def _stacked(name: str, results: Sequence[Any], length: int) -> Any:
    if not results:
        return []
    rows = [leaves(result, NDArray, f"{name}: the outputs") for result in results]
    for row in rows:
        require_count(f"{name}: the outputs of a later step", len(row), len(rows[0]))
    return shaped_like(results[0], [steps.stack(name, column, length) for column in zip(*rows)])


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any) -> tuple[Any, Any]:
    """Call `body(data[i], states) -> (outputs, states)` for each `i`.

    Returns the stacked outputs and the last states. Each of `data`, the states and the outputs may be an
    array or nested lists of arrays.

    >>> step = lambda x, total: (total + x, total + x)
    >>> sums, last = mx.nd.contrib.foreach(step, mx.nd.array([[1], [2], [3]]), mx.nd.zeros(1))
    >>> sums.asnumpy().ravel()
    array([1., 3., 6.], dtype=float32)
    """
    if state.trace is not None:
        return _traced().foreach(body, data, init_states)
    sequences = leaves(data, NDArray, "foreach: data")
    leaves(init_states, NDArray, "foreach: init_states")
    length = steps.step_count("foreach", sequences)
    states, results = init_states, []
    for items in zip(*map(steps.unstack, sequences)):
        outputs, states = step_result(body(shaped_like(data, items), states), "foreach: body")
        results.append(outputs)
    return _stacked("foreach", results, length), states


def while_loop(
    cond: Callable[..., Any], func: Callable[..., Any], loop_vars: Any, max_iterations: Any = None
) -> tuple[Any, Any]:
    """Call `func(*loop_vars) -> (outputs, loop_vars)` while `cond(*loop_vars)`, up to `max_iterations`.

    Returns the outputs, stacked and padded with zeros to `max_iterations` rows, and the last `loop_vars`.
    If no step is taken the outputs are `[]`.
    """
    limit = iteration_limit(max_iterations)
    if state.trace is not None:
        return _traced().while_loop(cond, func, loop_vars, limit)
    count = len(leaves(loop_vars, NDArray, "while_loop: loop_vars"))
    if not count:
        raise ValueError("while_loop: loop_vars must hold at least one array")
    current, results = loop_vars, list[Any]()
    while len(results) < limit and steps.truth("while_loop", cond(*_as_list(current))):
        outputs, states = step_result(func(*_as_list(current)), "while_loop: func")
        new = leaves(states, NDArray, "while_loop: the new loop_vars")
        require_count("while_loop: the new loop_vars", len(new), count)
        current = shaped_like(loop_vars, new)
        results.append(outputs)
    return _stacked("while_loop", results, limit), current


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    """`then_func()` if the one element of `pred` is not zero, and otherwise `else_func()`."""
    if state.trace is not None and isinstance(pred, NDArray):
        return _traced().cond(pred, then_func, else_func)
    return then_func() if steps.truth("cond", pred) else else_func()
