"""What the tape has recorded, as a symbolic graph."""

import itertools

from remx.core.errors import MXNetError, require
from remx.graph.symbolic import Node, Output
from remx.runtime import tape
from remx.runtime.array import Array
from remx.runtime.tracer import attribute_text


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
                "get_symbol: the history holds a step that is no operator, such as indexing, a copy, "
                "a hybridized block or Python code"
            )
        op, attrs = entry.call
        node = Node(op, f"node_{number}", attribute_text(op, attrs), map(output, entry.parents))
        known.update(((entry, result.position), result) for result in node.outputs)
    return output(head)
