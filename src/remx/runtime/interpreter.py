"""The plain twin of the compiler: a symbolic graph run one eager operator at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from remx.core.context import current
from remx.core.errors import MXNetError, blame
from remx.graph.symbolic import Node, Output, nodes_of, variables_of
from remx.registry import Attrs
from remx.runtime.array import A, Array
from remx.runtime.invoke import copy_to, invoke

_UNNAMED_INPUT = ("Activation", "SoftmaxActivation")  # to MXNet's monitors
# Called after each operator with the node, its inputs and its outputs.
Observer = Callable[[Node, Sequence[Array], Sequence[Array]], None]


class Interpreter:
    def __init__(self, heads: Sequence[Output]) -> None:
        self.heads = tuple(heads)
        self.nodes = nodes_of(heads)
        self.variables = variables_of(self.nodes)
        self.has_sources = any(node.op is not None and not node.inputs for node in self.nodes)
        last_reader = {source: node for node in self.nodes for source in node.inputs if source not in heads}
        self._steps = [
            (
                node,
                node.op,
                node.outputs,
                {source for source in node.inputs if last_reader.get(source) is node},
            )
            for node in self.nodes
            if node.op is not None
        ]

    def __call__(
        self,
        inputs: Sequence[Array],
        kind: type[A],
        observer: Observer | None = None,
        completed: Mapping[Node, Attrs] | None = None,
    ) -> list[A]:
        """The heads' values for `inputs`, one per variable. It records if the thread is recording.

        `completed` replaces the attributes of nodes such as `zeros(shape=(0, 8))`, which inference fills in.
        """
        values: dict[Output, Any] = dict(zip(map(Output, self.variables), inputs))
        with inputs[0]._context if inputs else current():
            for node, op, outputs, finished in self._steps:
                arguments = [values[source] for source in node.inputs]
                try:
                    results = invoke(
                        op, arguments, (completed or {}).get(node, node.attrs), kind, in_graph=True
                    )
                except MXNetError as error:
                    raise blame(f"in {node.name!r}", error) from error
                if observer is not None:
                    observer(node, arguments, results)
                values.update(zip(outputs, results))
                for source in finished:
                    del values[source]
        returned: list[A] = []
        for position, head in enumerate(self.heads):
            value = values[head]
            shared = head.node.op is None or head in self.heads[:position]
            returned.append(copy_to(value, value._context, kind) if shared else value)
        return returned


def named_values(node: Node, inputs: Sequence[Array], outputs: Sequence[Array]) -> list[tuple[str, Array]]:
    """What an observer was given, under the names by which monitors know them."""
    assert node.op is not None
    declared = ["input0"] if node.op.name in _UNNAMED_INPUT else node.op.input_names(node.attrs)
    names = [f"{node.name}_{name}" for name in declared]
    return [*zip(names, inputs), *zip((output.name for output in node.outputs), outputs)]
