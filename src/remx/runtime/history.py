"""What the tape has recorded, as a symbolic graph."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from remx.core.errors import MXNetError, require
from remx.graph.symbolic import Graph, Node, Output, nodes_of, rebuilt, variables_of
from remx.registry import lookup
from remx.registry.pullback import Zero
from remx.runtime import tape
from remx.runtime.array import Array
from remx.runtime.tracer import attribute_text


@dataclass(frozen=True)
class GraphCall:
    """A call of a whole graph. In a history it is one `_CachedOp` node, or with `inline` its own nodes."""

    heads: Graph
    inline: bool

    def note(self, inputs: Sequence[Array], outputs: Sequence[Array], whole: bool) -> None:
        """Mark the step just recorded, if it is the `whole` graph. Any output may then start backward."""
        from remx.runtime.compiled import CompiledPullback  # loaded by the call, and not with this module

        source = outputs[0]._source
        if whole and type(source) is tuple and isinstance(source[0].pullback, CompiledPullback):
            source[0].call = self
        elif (loose := [x for x in outputs if x._source is None]) and any(map(tape.source_of, inputs)):
            tape.attach(Zero(len(inputs)), inputs, loose)

    def outputs(self, name: str, inputs: Sequence[Output]) -> Graph:
        if self.inline:
            return rebuilt(self.heads, dict(zip(variables_of(nodes_of(self.heads)), inputs)))
        return Node(lookup("_CachedOp"), name, {}, inputs, [self.heads]).outputs


def graph_of(array: Array) -> Output:
    """The operators that `array` was recorded from. Variables are named varN, and constants nullN."""
    head = tape.source_of(array)
    require(head is not None, "get_symbol: the array has no recorded history, or backward has used it up")
    entries: set[tape.Entry] = set()
    pending = [head]
    while pending:
        source = pending.pop()
        if isinstance(source, tuple) and source[0] not in entries:
            entries.add(source[0])
            pending += source[0].parents

    numbers = itertools.count()
    known: dict[tape.Source, Output] = {}

    def output(source: tape.Source | None) -> Output:
        if source is None:
            return Output(Node(None, f"null{next(numbers)}", {}))
        if source not in known:
            prefix = "var" if isinstance(source, tape.Variable) else "null"
            known[source] = Output(Node(None, f"{prefix}{next(numbers)}", {}))
        return known[source]

    live = sorted((entry for entry in entries if entry.pullback is not None), key=lambda entry: entry.time)
    for number, entry in enumerate(live):
        if entry.call is None:
            raise MXNetError(
                "get_symbol: the history holds a step that is no operator, such as indexing, a copy "
                "or Python code"
            )
        name, inputs = f"node_{number}", list(map(output, entry.parents))
        if isinstance(entry.call, GraphCall):
            results = entry.call.outputs(name, inputs)
        else:
            results = Node(entry.call[0], name, attribute_text(*entry.call), inputs).outputs
        known.update(((entry, position), result) for position, result in enumerate(results))
    return output(head)
