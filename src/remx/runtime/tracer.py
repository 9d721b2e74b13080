"""Tracing: calls on arrays run as usual, and also build the graph that would repeat them."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from remx.core import context as contexts
from remx.core.errors import MXNetError
from remx.core.generators import generator
from remx.core.sparse import Storage
from remx.core.state import switched
from remx.graph.symbolic import Node, Output, rebuilt
from remx.registry import Attrs, Op
from remx.registry.attributes import to_text
from remx.runtime.array import A, Array, wrap


def attribute_text(op: Op, attrs: Attrs) -> dict[str, str]:
    """The attributes of a call that differ from their defaults, as a node holds them."""
    defaults = op.schema.defaults
    return {
        key: to_text(value)
        for key, value in vars(attrs).items()
        if key not in defaults or value != defaults[key]
    }


class Trace:
    """Knows which output of a graph each array stands for. It sees the calls made while it is `state.trace`.

    It goes by the tensor, so the classic and the NumPy-style view of an array are one value.
    """

    def __init__(self) -> None:
        self._outputs = WeakIdKeyDictionary()
        self._count = 0

    def annotations(self) -> Mapping[str, str]:
        """What to put on each new node beside its attributes."""
        return {}

    def meet(self, array: Array) -> None:
        """A last chance to `bind` an array that is about to be read."""

    def bind(self, array: Array, output: Output) -> None:
        self._outputs[array._tensor] = output

    def forget(self, array: Array) -> None:
        self._outputs.pop(array._tensor, None)

    def find(self, array: Array) -> Output | None:
        if array._tensor not in self._outputs:
            self.meet(array)
        return self._outputs.get(array._tensor)

    def output_of(self, array: Array, subject: str) -> Output:
        if (output := self.find(array)) is None:
            raise MXNetError(
                f"{subject}: an array of shape {tuple(array._tensor.shape)} cannot be traced, since it is no "
                "input, no parameter, and no operator's result. Pass it in, or make it a gluon.Constant"
            )
        return output

    def standing_for(self, array: A, output: Output) -> A:
        """A new view of `array`, bound to `output`. What `array` itself stands for does not change."""
        view = wrap(type(array), _alias(array._tensor), array._context, array._source)
        self.bind(view, output)
        return view

    def call(self, op: Op, inputs: Sequence[Array], attrs: Attrs, run: Callable[[], list[A]]) -> list[A]:
        """The results of `run`, which is a call of `op`, bound to the outputs of a new node."""
        sources = [self.output_of(array, op.name) for array in inputs]
        with switched(trace=None):
            results = self.compute(run, inputs) if op.random else run()
        text = attribute_text(op, attrs)
        text.pop("ctx", None)  # a graph runs wherever its inputs are
        node = Node(op, f"node_{self._count}", text | dict(self.annotations()), sources)
        self._count += 1
        return list(map(self.standing_for, results, node.outputs))

    def call_graph(
        self,
        heads: Sequence[Output],
        variables: Sequence[Node],
        inputs: Sequence[Array],
        run: Callable[[], list[A]],
    ) -> list[A]:
        """As `call`, where `run` runs a whole graph with `inputs` for its `variables`."""
        sources = {node: self.output_of(array, node.name) for node, array in zip(variables, inputs)}
        with switched(trace=None):
            results = self.compute(run, inputs)
        return list(map(self.standing_for, results, rebuilt(heads, sources)))

    def compute(self, run: Callable[[], Any], inputs: Sequence[Array]) -> Any:
        """Run something that may draw random numbers."""
        return run()

    def require_writable(self, target: Array) -> None:
        if self.find(target) is not None:
            raise MXNetError(
                "Inplace operations (+=, -=, x[:]=, etc) are not supported on an array that is being traced. "
                "Compute a new one, as in x = x + 1 or with where"
            )

    def assign(self, target: Array, value: Array) -> None:
        """Note that `target`, which is outside the graph so far, is being filled with `value`."""
        self.require_writable(target)
        if (output := self.find(value)) is not None:
            self.bind(target, output)


class Rehearsal(Trace):
    """A trace whose values are thrown away, so it leaves the random generators as they were."""

    def compute(self, run: Callable[[], Any], inputs: Sequence[Array]) -> Any:
        stream = generator(inputs[0]._context if inputs else contexts.current())
        before = stream.get_state()
        try:
            return run()
        finally:
            stream.set_state(before)


def _alias(tensor: Storage) -> Storage:
    return tensor.detach() if isinstance(tensor, Tensor) else copy(tensor)
