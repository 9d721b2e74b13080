"""Putting a policy's casts in: before an eager call, before a new node, or all through a graph."""

from collections.abc import Collection, Sequence
from typing import Any

from mxnet.contrib.amp._policy import LOSS_OUTPUTS, Casts, Policy
from remx.core import dtypes
from remx.core.dtypes import DType
from remx.graph.symbolic import Graph, Node, Output, nodes_of
from remx.registry import Attrs, Op, lookup
from remx.runtime.interception import Call
from remx.runtime.invoke import invoke

_CASTABLE = (dtypes.float32, dtypes.float16, dtypes.bfloat16)
_DENSE_STORAGE = ("0", "-1")


class Autocast:
    """What `amp.init` installs."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.met_loss_output = False

    def arrays(self, call: Call) -> list[Any]:
        op, inputs, attrs, alias, in_graph, proceed = call
        # A graph has its casts already, and a write must give the dtype of its target.
        if alias or in_graph or any(array._sparse for array in inputs):
            return proceed(inputs)
        self.met_loss_output |= op.name in LOSS_OUTPUTS
        positions, dtype = self.policy.casts(op, attrs, len(inputs))
        types = {i: inputs[i]._tensor.dtype for i in positions if inputs[i]._tensor.dtype in _CASTABLE}
        dtype = dtype or max(types.values(), key=lambda item: item.itemsize, default=None)
        cast = list(inputs)
        for position in (i for i, found in types.items() if found is not dtype):
            array = inputs[position]
            (cast[position],) = invoke(lookup("amp_cast"), [array], Attrs(dtype=dtype), type(array))
        return proceed(cast)

    def symbols(self, op: Op, attrs: Attrs, inputs: Sequence[Output]) -> list[Output]:
        self.met_loss_output |= op.name in LOSS_OUTPUTS
        return _with_casts(inputs, self.policy.casts(op, attrs, len(inputs)), {})


def converted(heads: Graph, policy: Policy, excluded: Collection[str]) -> Graph:
    """A copy of the graph with casts, in which all readers of a value share one cast of it."""
    new: dict[Output, Output] = {}
    made: dict[tuple[Output, DType], Output] = {}
    for node in nodes_of(heads):
        inputs = [new[source] for source in node.inputs]
        if node.op is not None:
            casts = policy.casts(node.op, node.attrs, len(inputs), node.name in excluded)
            inputs = _with_casts(inputs, casts, made)
        new.update(zip(node.outputs, Node(node.op, node.name, node.text, inputs, node.subgraphs).outputs))
    return tuple(new[head] for head in heads)


def _with_casts(
    inputs: Sequence[Output], casts: Casts, made: dict[tuple[Output, DType], Output]
) -> list[Output]:
    result = list(inputs)
    if any(source.node.text.get("__storage_type__", "0") not in _DENSE_STORAGE for source in inputs):
        return result
    if casts.dtype is not None:
        name = dtypes.name(casts.dtype)
        for position in casts.positions:
            source = inputs[position]
            if (source, casts.dtype) not in made:
                node = Node(lookup("amp_cast"), f"{source.name}_amp_cast_{name}", {"dtype": name}, [source])
                made[source, casts.dtype] = Output(node)
            result[position] = made[source, casts.dtype]
    elif len(sources := [inputs[position] for position in casts.positions]) > 1:
        text = {"num_outputs": str(len(sources))}
        node = Node(lookup("amp_multicast"), f"{sources[0].name}_amp_multicast", text, sources)
        for position, output in zip(casts.positions, node.outputs):
            result[position] = output
    return result


def only_read_as(heads: Graph, dtype: DType) -> list[Node]:
    """The variables that are used only through a cast to `dtype`, and so can be stored in it."""
    nodes = nodes_of(heads)
    read_otherwise = {head.node for head in heads}
    for node in nodes:
        if node.op is not lookup("amp_cast") or node.attrs.dtype is not dtype:
            read_otherwise.update(source.node for source in node.inputs)
    return [node for node in nodes if node.op is None and node not in read_otherwise]
