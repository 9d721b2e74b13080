"""Storage types over a symbolic graph: of every value, and of its gradient."""

from collections.abc import Mapping, Sequence

from remx.core.errors import blame
from remx.graph.symbolic import Node, Output
from remx.registry.signature import FAILURES
from remx.registry.storage import DENSE, choose, gradient_stypes


def infer_stypes(nodes: Sequence[Node], variables: Mapping[Output, str]) -> dict[Output, str]:
    """The storage type of every output, from those of all variables."""
    known = dict(variables)
    for node in nodes:
        if node.op is not None:
            try:
                known.update(
                    zip(node.outputs, choose(node.op, [known[x] for x in node.inputs], node.attrs)[1])
                )
            except FAILURES as error:
                raise blame(repr(node), error) from error
    return known


def infer_gradient_stypes(
    nodes: Sequence[Node], heads: Sequence[Output], variables: Mapping[Output, str]
) -> dict[Output, str]:
    """The storage type of every gradient. A head's is the head's own, and a sum of unlike ones is dense."""
    values = infer_stypes(nodes, variables)
    found = {head: values[head] for head in heads}
    for node in reversed(nodes):
        if node.op is not None:
            head, inputs = found.get(Output(node), DENSE), [values[x] for x in node.inputs]
            for source, stype in zip(node.inputs, gradient_stypes(node.op, head, inputs, node.attrs)):
                found[source] = stype if found.get(source, stype) == stype else DENSE
    return found
