"""Merges `Map`s with each other, and into the contractions before and after them."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from remx.core import dtypes
from remx.graph.constants import Constant, derived
from remx.graph.operations import Contraction, Conv, Map, MatMul
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.scalar import expr
from remx.scalar.expr import Expr

# Beyond this many nodes a region runs out of registers, and compiles slowly.
_LARGEST_REGION = 32


def composed(
    nodes: Sequence[Node], results: Sequence[Value], first: Sequence[Value] = ()
) -> tuple[tuple[Expr, ...], list[Value]]:
    """The formulas of `results` through the `Map`s in `nodes`, and what they read, from `first` on."""
    known = {value: expr.variable(position) for position, value in enumerate(first)}
    inputs = list(first)
    for node in nodes:
        assert isinstance(node.operation, Map)
        used = node.operation.used
        for value in (node.inputs[position] for position in used):
            if value not in known:
                known[value] = expr.variable(len(inputs))
                inputs.append(value)
        exprs = expr.substitute(
            node.operation.exprs, {position: known[node.inputs[position]] for position in used}
        )
        for output, formula in zip(node.outputs, exprs):
            # Fused or not, a float16 result is rounded, and may overflow, before the next node sees it.
            known[output] = expr.apply("round_half", formula) if output.dtype is dtypes.float16 else formula
    return expr.substitute([known[value] for value in results], {}), inputs


def _escaping(nodes: Sequence[Node], uses: Counter[Value]) -> list[Value]:
    """The outputs of `nodes` that something else reads."""
    inside = Counter(value for node in nodes for value in node.inputs)
    return [value for node in nodes for value in node.outputs if uses[value] > inside[value]]


def _name(nodes: Sequence[Node]) -> str:
    return "+".join(dict.fromkeys(node.name for node in nodes))


def fuse_regions(graph: Graph) -> Graph:
    """Connected `Map`s of one shape become one. A region grows until a node outside it needs its result."""
    uses, builder = graph.uses(), Builder()
    regions: dict[Value, list[Node]] = {}  # the unfinished ones, by each of their values
    # The steps of an unrolled loop are regions of one pattern: the fused `Map`, and which values it reads.
    patterns: dict[tuple[object, ...], tuple[Map, list[int]]] = {}

    def finish(region: list[Node]) -> None:
        for node in region:
            del regions[node.outputs[0]]
        if outputs := _escaping(region, uses):
            touched = [*(value for node in region for value in (*node.inputs, *node.outputs)), *outputs]
            first = {value: position for position, value in reversed(list(enumerate(touched)))}
            pattern = (
                *((str(x.operation), len(x.inputs), x.outputs[0].dtype) for x in region),
                outputs[0].shape,
            )
            if (key := (*pattern, *map(first.get, touched))) not in patterns:
                exprs, inputs = composed(region, outputs)
                fused = Map(exprs, outputs[0].shape, tuple(value.dtype for value in outputs))
                patterns[key] = fused, [first[value] for value in inputs]
            fused, reads = patterns[key]
            builder.add(Node(_name(region), fused, tuple(touched[i] for i in reads), tuple(outputs)))

    for node in graph.nodes:
        merged: list[Node] = []
        for value in node.inputs:
            region = regions.get(value)
            if region is None or region is merged:
                continue
            fits = isinstance(node.operation, Map) and value.shape == node.operation.shape
            if fits and len(merged) + len(region) < _LARGEST_REGION:
                merged += region
                regions.update((member.outputs[0], merged) for member in region)
            else:
                finish(region)
        if isinstance(node.operation, Map):
            merged.append(node)
            regions[node.outputs[0]] = merged
        else:
            builder.add(node)
    while regions:
        finish(next(iter(regions.values())))
    return replace(graph, nodes=tuple(builder.nodes))


def _per_channel(value: Value, full: Value, axis: int) -> Constant | None:
    """`value` as a vector along `axis` of `full`, if it is a constant that varies along no other."""
    shape = (1,) * (len(full.shape) - len(value.shape)) + value.shape
    if value.constant is None or value.dtype is not dtypes.float32 or value.size != shape[axis]:
        return None
    channels = full.shape[axis]
    return derived(
        ("per channel", channels), lambda tensor: tensor.reshape(-1).expand(channels), value.constant
    )


def is_per_channel(value: Value, full: Value, axis: int) -> bool:
    """Whether `value` has one number for each position along `axis` of `full`."""
    shape = (1,) * (len(full.shape) - len(value.shape)) + value.shape
    return value.size == shape[axis] == full.shape[axis]


def _suits_epilogue(extra: Value, anchor: Node, layer: Contraction) -> bool:
    """Whether the kernel can read `extra`: as large as its result, or one number for each channel."""
    (result,) = anchor.outputs
    if isinstance(layer, MatMul) and len(anchor.inputs[1].shape) > 2:
        return False
    if is_per_channel(extra, result, layer.channel_axis):
        return True
    return extra.shape == result.shape or _per_channel(extra, result, layer.channel_axis) is not None


def fuse_epilogues(graph: Graph) -> Graph:
    """A contraction takes over the `Map`s after it, as far as they leave a single result."""
    uses = graph.uses()
    nodes: list[Node | None] = list(graph.nodes)
    readers = defaultdict(list)
    for position, node in enumerate(graph.nodes):
        for value in node.inputs:
            readers[value].append(position)

    def following(anchor: Node, layer: Contraction) -> list[int]:
        """The positions of the longest such run of `Map`s."""
        (result,) = anchor.outputs
        inside, best = {result}, 0
        taken: list[int] = []
        waiting = sorted(readers[result])
        while waiting and len(taken) < _LARGEST_REGION:
            position = heapq.heappop(waiting)
            if position in taken:
                continue
            node = nodes[position]
            if node is None or not isinstance(node.operation, Map):
                break
            extras = [value for value in node.inputs if value not in inside]
            if any(value.dtype is not dtypes.float32 for value in (*extras, *node.outputs)):
                break
            if not all(_suits_epilogue(x, anchor, layer) for x in extras):
                break
            taken.append(position)
            inside.add(node.outputs[0])
            for reader in readers[node.outputs[0]]:
                heapq.heappush(waiting, reader)
            if _escaping([anchor, *(graph.nodes[i] for i in taken)], uses) == list(node.outputs):
                best = len(taken)
        return taken[:best]

    # Backwards, so that of two convolutions that are summed, the later one does the sum.
    for position, anchor in reversed(list(enumerate(graph.nodes))):
        layer = anchor.operation
        if not isinstance(layer, Contraction) or not (taken := following(anchor, layer)):
            continue
        maps = [graph.nodes[i] for i in taken]
        (formula,), (result, *extras) = composed(maps, maps[-1].outputs, anchor.outputs)
        for i, x in enumerate(extras):
            if (vector := _per_channel(x, result, layer.channel_axis)) is not None:
                extras[i] = Value((result.shape[layer.channel_axis],), x.dtype, vector)
        for i in (position, *taken):
            nodes[i] = None
        inputs = (*anchor.inputs, *extras)
        nodes[taken[-1]] = Node(
            _name([anchor, *maps]), replace(layer, epilogue=formula), inputs, maps[-1].outputs
        )
    return replace(graph, nodes=tuple(node for node in nodes if node is not None))


def fuse_prologues(graph: Graph) -> Graph:
    """A 1x1 convolution takes over a per-channel `Map` before it, as in DenseNet and ResNet v2."""
    uses = graph.uses()

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        conv = node.operation
        if not isinstance(conv, Conv) or (conv.kernel, conv.pad, conv.groups) != ((1, 1), (0, 0), 1):
            return None
        if conv.holds_bfloat16:  # its kernel takes none
            return None
        x = node.inputs[0]
        before = builder.producers.get(x)
        if before is None or not isinstance(before.operation, Map) or before.outputs != (x,) or uses[x] > 1:
            return None
        sources = [value for value in before.inputs if value.constant is None]
        if [(value.shape, value.dtype) for value in sources] != [(x.shape, x.dtype)]:
            return None
        (formula,), (source, *rest) = composed([before], [x], sources)
        vectors = [vector for value in rest if (vector := _per_channel(value, x, 1)) is not None]
        if len(vectors) < len(rest):
            return None
        fused = replace(conv, prologue=formula, vectors=tuple(vectors))
        return builder.add(Node(_name([before, node]), fused, (source, *node.inputs[1:]), node.outputs))

    return rewrite(graph, rule)
