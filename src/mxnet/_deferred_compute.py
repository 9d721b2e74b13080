"""Building a graph by computing on arrays, which is how `hybridize()` traces `forward` under `REMX_API=2`.

>>> x = mx.np.ones(3)
>>> set_variable(x, mx.sym.var("x"))
>>> with context():
...     y = x + 1
>>> get_symbol(y).list_inputs()
['x']

MXNet put the computation off until a value was read. Here it happens at once.
"""

import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from mxnet.attribute import AttrScope
from mxnet.base import MXNetError, _as_list
from mxnet.symbol.register import annotations, single_output
from mxnet.symbol.symbol import Symbol
from remx.core.state import state as _state
from remx.core.state import switched
from remx.runtime.tracer import Trace


class ScopedTrace(Trace):
    """Its nodes get the attributes of the enclosing `AttrScope`, as symbols do."""

    def annotations(self) -> Mapping[str, str]:
        return annotations(AttrScope.current.get(None))


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.trace: Trace = ScopedTrace()


_own = _PerThread()


def _trace() -> Trace:
    return _state.trace or _own.trace


def is_deferred_compute() -> bool:
    """Whether this thread's calls on arrays are being traced."""
    return _state.trace is not None


def set_deferred_compute(state: bool) -> bool:
    """Start or stop tracing on this thread. Returns the old setting."""
    before = is_deferred_compute()
    _own.trace = _trace()
    _state.trace = _own.trace if state else None
    return before


def context(state: bool = True) -> AbstractContextManager[None]:
    """A `with` block whose calls on arrays are traced, or are not."""
    return switched(trace=_trace() if state else None)


def set_variable(arrays: Any, variables: Any) -> None:
    """Let each array stand for a variable in the graphs that are traced from it."""
    for array, variable in zip(_as_list(arrays), _as_list(variables), strict=True):
        output = single_output(variable, "set_variable")
        if output.node.op is not None:
            raise MXNetError(f"set_variable: expected a variable, but got {output.node!r}")
        _trace().bind(array, output)


def get_symbol(output_arrays: Any, *, sym_cls: type[Symbol] = Symbol) -> Symbol:
    """The graph that computes `output_arrays` from the variables."""
    return sym_cls([_trace().output_of(array, "get_symbol") for array in _as_list(output_arrays)])


def clear(arrays: Any) -> None:
    """Forget what the arrays stand for."""
    for array in _as_list(arrays):
        _trace().forget(array)
