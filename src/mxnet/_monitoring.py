"""Showing an executor's values and gradients to a monitor, under the names that MXNet gave them."""

from collections.abc import Callable, Container, Sequence

from mxnet.ndarray.ndarray import NDArray
from remx.core.sparse import private_copy
from remx.graph.symbolic import Node
from remx.registry.pullback import Gradients, Pullback
from remx.runtime import conversion, tape
from remx.runtime.array import Array, wrap
from remx.runtime.interpreter import Observer, named_values

Callback = Callable[[bytes, NDArray], None]


def observer_for(callback: Callback, monitor_all: bool) -> Observer:
    """What the interpreter calls after each operator."""

    def observer(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        sources = node.inputs if monitor_all else ()
        for position, (name, array) in enumerate(named_values(node, inputs[: len(sources)], outputs)):
            view = wrap(NDArray, array._tensor, array._context)
            if position < len(sources) and sources[position].node.op is None:
                callback(sources[position].name.encode(), view)
            callback(name.encode(), view)
        _watch_gradients(callback, node, inputs, outputs)

    return observer


def _watch_gradients(
    callback: Callback, node: Node, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """Have the call report its gradients, if it is one entry of the tape. A loop or a branch is not."""
    source = tape.source_of(outputs[0]) if outputs else None
    if not isinstance(source, tuple):
        return
    entry, parents = source[0], list(map(tape.source_of, inputs))
    if entry.pullback is None or entry.parents != parents or not _reaches_a_variable(parents):
        return
    assert node.op is not None
    states = node.op.state_positions(node.attrs)
    shown = {position: array for position, array in enumerate(inputs) if position not in states}
    entry.pullback = _Reporting(entry.pullback, callback, node.name, shown)


def _reaches_a_variable(sources: Sequence[tape.Source | None]) -> bool:
    """Whether some gradient that was asked for lies behind `sources`. The tape holds the other calls too."""
    waiting, seen = list(sources), set()
    while waiting:
        source = waiting.pop()
        if isinstance(source, tape.Variable):
            return True
        if source is not None and (entry := source[0]) not in seen:
            if isinstance(entry.pullback, _Reporting):
                return True
            seen.add(entry)
            waiting += entry.parents
    return False


class _Reporting(Pullback):
    """Shows the gradients of `inputs`, by position. One that is not computed shows as zeros."""

    def __init__(self, inner: Pullback, callback: Callback, name: str, inputs: dict[int, Array]) -> None:
        self.inner, self.callback, self.name, self.inputs = inner, callback, name, inputs

    def __call__(self, gradients: Gradients) -> Gradients:
        found = self.inner(gradients)
        for position, array in self.inputs.items():
            if (gradient := found[position]) is None:
                shown = conversion.zeros_like(array)._tensor
            else:
                shown = private_copy(gradient, array._tensor)
            name = f"{self.name}_backward_output{position if len(self.inputs) > 1 else ''}"
            self.callback(name.encode(), wrap(NDArray, shown, array._context))
        return found

    def reaches(self, outputs: Sequence[bool]) -> Container[int] | None:
        return self.inner.reaches(outputs)
