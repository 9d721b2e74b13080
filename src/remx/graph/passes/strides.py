"""Skips the pixels of a quantized layer that no later layer reads, as at the end of a ResNet's stage."""

from collections import defaultdict
from dataclasses import replace

from remx.graph.images import PoolWindow
from remx.graph.integers import IntegerPooling, IntegerProduct
from remx.graph.operations import Pair
from remx.graph.typed import Graph, Node, Value


def _sampling(reader: Node) -> Pair:
    """The stride at which `reader` takes single pixels of its data; (1, 1) if it may need any."""
    layer = reader.operation
    if not isinstance(layer, IntegerProduct):
        return 1, 1
    return layer.stride if (layer.kernel, layer.pad) == ((1, 1), (0, 0)) else (1, 1)


def hoist_strides(graph: Graph) -> Graph:
    """Where only 1x1 convolutions of one stride read a layer, that layer takes the stride."""
    nodes = list(graph.nodes)
    readers: dict[Value, list[int]] = defaultdict(list)
    samplers: dict[int, Node] = {}  # of residuals, by the position of the layer that adds them
    for position, node in reversed(list(enumerate(graph.nodes))):
        layer = node.operation
        if isinstance(layer, IntegerProduct) and (y := node.outputs[0]) not in graph.outputs:
            # A reader that also adds `y` needs its residual whole.
            strides = {(1, 1) if y in graph.nodes[i].inputs[1:] else _sampling(nodes[i]) for i in readers[y]}
            if len(strides) == 1 and (stride := strides.pop()) != (1, 1):
                sizes = (-(-size // step) for size, step in zip(y.shape[2:], stride))
                small, inputs = Value((*y.shape[:2], *sizes), y.dtype), list(node.inputs)
                if layer.has_residual:
                    every = IntegerPooling(PoolWindow("max", (1, 1), stride, (0, 0), True))
                    inputs[3] = Value(small.shape, inputs[3].dtype)
                    samplers[position] = Node(node.name, every, (node.inputs[3],), (inputs[3],))
                both = (layer.stride[0] * stride[0], layer.stride[1] * stride[1])
                nodes[position] = Node(node.name, replace(layer, stride=both), tuple(inputs), (small,))
                for reader in readers[y]:
                    nodes[reader] = _reading_all(nodes[reader], small)
        for value in node.inputs:
            readers[value].append(position)
    ordered = (node for position, own in enumerate(nodes) for node in (samplers.get(position), own) if node)
    return replace(graph, nodes=tuple(ordered))


def _reading_all(reader: Node, x: Value) -> Node:
    assert isinstance(reader.operation, IntegerProduct)
    return replace(reader, operation=replace(reader.operation, stride=(1, 1)), inputs=(x, *reader.inputs[1:]))
