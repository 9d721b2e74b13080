"""`CachedOp`: a symbol as a function of arrays."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

from mxnet.ndarray.ndarray import NDArray
from remx.core.state import state
from remx.runtime.array import Array, wrap
from remx.runtime.history import GraphCall
from remx.runtime.interpreter import named_values
from remx.runtime.invoke import assign


class CachedOp:
    """Runs `sym` on arrays given in the order of `sym.list_inputs()`, compiled for each kind of input.

    `constants` names the inputs that seldom change, which inference folds and prepacks. MXNet's `flags` chose
    between ways to plan memory; there is one way here, so only `inline_limit` has an effect, on what
    `autograd.get_symbol` shows.
    """

    def __init__(self, sym: Any, flags: Iterable[Any] = (), constants: Collection[str] = ()) -> None:
        from remx.runtime.program import Program  # the compiler, which eager programs need not load

        self.program = Program(sym._heads, constants)
        self._kind: type[Array] = sym._array_class or NDArray
        operators = len(self.program.interpreter.nodes) - len(self.program.interpreter.variables)
        self._step = GraphCall(sym._heads, inline=operators <= int(dict(flags).get("inline_limit", 2)))

    def __call__(self, *args: Array, out: Any = None) -> Any:
        if state.trace is None:
            outputs = self.program(args, self._kind)
            if state.recording:
                self._step.note(args, outputs, whole=not self.program.is_split)
        else:
            graph, run = self.program.interpreter, partial(self.program, args, self._kind)
            outputs = state.trace.call_graph(graph.heads, graph.variables, args, run)
        if out is None:
            return outputs[0] if len(outputs) == 1 else outputs
        for target, value in zip([out] if isinstance(out, Array) else out, outputs, strict=True):
            assign(target, value)
        return out

    def _register_op_hook(self, callback: Callable[[str, str, Any], None], monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for every output, and with `monitor_all` every input."""

        def observer(node: Any, inputs: Any, outputs: Any) -> None:
            for name, array in named_values(node, inputs if monitor_all else (), outputs):
                callback(name, node.op.name, wrap(self._kind, array._tensor, array._context))

        self.program.observer = observer
