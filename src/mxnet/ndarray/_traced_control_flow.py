"""Loops and branches on arrays while they are traced. They become operators, as they do on symbols."""

from collections.abc import Callable
from typing import Any

from mxnet._shared.nesting import leaves, shaped_like
from mxnet.ndarray import _control_flow as eager
from mxnet.ndarray._array import NDArray
from mxnet.symbol import _control_flow as symbolic
from mxnet.symbol.symbol import Symbol
from remx.core.state import state, switched
from remx.runtime import conversion


def _symbols(nested: Any) -> Any:
    if nested is None:
        return None
    if isinstance(nested, list | tuple):
        return list(map(_symbols, nested))
    (array,) = leaves(nested, NDArray, "The values of traced control flow")
    return Symbol([state.trace.output_of(array, "control flow")])


def _arrays(values: Any, symbols: Any) -> Any:
    """Views of the nested `values` that stand for the nested `symbols`."""
    pairs = zip(leaves(values, NDArray, "values"), leaves(symbols, Symbol, "symbols"), strict=True)
    return shaped_like(
        symbols, (state.trace.standing_for(array, symbol._heads[0]) for array, symbol in pairs)
    )


def _untraced(function: Callable[..., Any], *args: Any) -> Any:
    trace = state.trace
    with switched(trace=None):
        return trace.compute(lambda: function(*args), ())


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any) -> Any:
    values = _untraced(eager.foreach, body, data, init_states)
    first = _untraced(lambda: [array[0] for array in leaves(data, NDArray, "foreach: data")])

    def step(items: Any, states: Any) -> Any:
        return _symbols(body(_arrays(first, items), _arrays(init_states, states)))

    return tuple(_arrays(values, symbolic.foreach(step, _symbols(data), _symbols(init_states))))


def while_loop(cond: Callable[..., Any], func: Callable[..., Any], loop_vars: Any, limit: int) -> Any:
    stacked, last = _untraced(eager.while_loop, cond, func, loop_vars, limit)
    results: list[Any] = []

    def on_symbols(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*symbols: Any) -> Any:
            results.append(function(*_arrays(loop_vars, symbols)))
            return _symbols(results[-1])

        return call

    graph = symbolic.while_loop(on_symbols(cond), on_symbols(func), _symbols(loop_vars), limit)
    if not leaves(stacked, NDArray, "while_loop: the outputs"):  # no step was taken with these values
        stacked = [
            conversion.filled(type(item), (limit, *item.shape), 0, item._tensor.dtype, item.context)
            for item in leaves([] if results[-1][0] is None else results[-1][0], NDArray, "the outputs")
        ]
    return tuple(_arrays((stacked, last), graph))


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    values = _untraced(eager.cond, pred, then_func, else_func)
    graph = symbolic.cond(_symbols(pred), lambda: _symbols(then_func()), lambda: _symbols(else_func()))
    return _arrays(values, graph)
