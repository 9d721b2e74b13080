"""A symbolic graph, ready to be called: what `hybridize()` and `bind` run."""

from collections.abc import Collection, Sequence

from remx.core.errors import MXNetError
from remx.core.state import state
from remx.graph.inference import complete_sources
from remx.graph.symbolic import Output
from remx.runtime.array import A, Array
from remx.runtime.interpreter import Interpreter, Observer


class Program:
    def __init__(self, heads: Sequence[Output], constants: Collection[str] | None = ()) -> None:
        self.interpreter = Interpreter(heads)
        self.observer: Observer | None = None

    def __call__(self, inputs: Sequence[Array], kind: type[A]) -> list[A]:
        interpreter = self.interpreter
        if len(inputs) != len(interpreter.variables):
            raise MXNetError(f"the graph has {len(interpreter.variables)} inputs, but got {len(inputs)}")
        shapes = [tuple(array._tensor.shape) for array in inputs]
        types = [array._tensor.dtype for array in inputs]
        completed = complete_sources(interpreter.nodes, shapes, types, kind._numpy or state.np_shape)
        return interpreter(inputs, kind, self.observer, completed)
