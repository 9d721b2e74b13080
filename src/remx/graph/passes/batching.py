"""Passes that do at once what a loop over time did step by step."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from remx.core import dtypes
from remx.graph.emit import Emitter
from remx.graph.operations import Call, DropoutMask
from remx.graph.typed import Builder, Graph, Node, Value, rewrite

# A step with this many rows or elements is efficient alone, and joining would only cost memory.
_MOST_ROWS = 256
_LARGEST_MASK = 1 << 16


def hoist_projections(graph: Graph) -> Graph:
    """FullyConnected layers that share their weights, and do not feed each other, become one."""
    shared: defaultdict[tuple[Value, ...], list[Value]] = defaultdict(list)
    for node in graph.nodes:
        if isinstance(node.operation, Call) and node.operation.signature.name == "FullyConnected":
            (x, *parameters), (y,) = node.inputs, node.outputs
            if x.dtype is dtypes.float32 and x.size and y.size // y.shape[-1] <= _MOST_ROWS:
                shared[tuple(parameters)].append(y)
    for results in shared.values():
        if len(results) > 2:
            graph = _joined(graph, set(results))
    return graph


def _joined(graph: Graph, results: set[Value]) -> Graph:
    """`graph` with the layers that give `results` as one, after what they need and before what needs them."""
    before, layers, after = Builder(), list[Node](), list[Node]()
    later = set(results)
    for node in graph.nodes:
        waits = not later.isdisjoint(node.inputs)
        if node.outputs and node.outputs[0] in results:
            if waits:
                return graph
            layers.append(node)
        elif waits or (node.operation.has_effects and any(other.operation.has_effects for other in after)):
            later.update(node.outputs)  # random numbers are drawn in the same order as ever
            after.append(node)
        else:
            before.add(node)
    emit, (_, weight, *bias) = Emitter(before, layers[0].name), layers[0].inputs
    hidden, features = weight.shape
    rows = [emit.reshape(node.inputs[0], (node.inputs[0].size // features, features)) for node in layers]
    whole = emit.call(
        "FullyConnected", emit.concat(rows, 0), weight, *bias, num_hidden=hidden, no_bias=not bias
    )
    parts = emit.split(whole, [x.shape[0] for x in rows], 0)
    new = {node.outputs[0]: emit.reshape(part, node.outputs[0].shape) for node, part in zip(layers, parts)}
    rest = (replace(node, inputs=tuple(new.get(value, value) for value in node.inputs)) for node in after)
    return Graph(graph.inputs, (*before.nodes, *rest), tuple(new.get(x, x) for x in graph.outputs))


def join_masks(graph: Graph) -> Graph:
    """Consecutive small dropout masks are drawn in one call, which gives the same numbers."""
    runs: list[list[Node]] = []
    rate = None
    for node in graph.nodes:
        mask = node.operation
        # One random word serves two elements, so an odd mask leaves half of one unused.
        if isinstance(mask, DropoutMask) and node.outputs[0].size in range(2, _LARGEST_MASK + 1, 2):
            if mask.p != rate:
                runs.append([])
            runs[-1].append(node)
            rate = mask.p
        elif mask.has_effects:
            rate = None
    firsts = {run[0].outputs[0]: run for run in runs if len(run) > 1}
    parts: dict[Value, Value] = {}

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        if not isinstance(node.operation, DropoutMask):
            return None
        emit, (result,) = Emitter(builder, node.name), node.outputs
        if result in firsts:
            masks = [member.outputs[0] for member in firsts[result]]
            shape = (sum(mask.size for mask in masks),)
            whole = emit(replace(node.operation, shape=shape), [], shape)
            parts.update(zip(masks, emit.split(whole, [mask.size for mask in masks], 0)))
        return [emit.reshape(parts[result], result.shape)] if result in parts else None

    return rewrite(graph, rule) if firsts else graph
