"""Output layers take a label and state a loss's gradient. Outside MXNet only their forward pass is wanted."""

from __future__ import annotations

from remx.graph.symbolic import Graph, Node, Output, nodes_of
from remx.registry import lookup

_FORWARD = {
    "LinearRegressionOutput": "_copy",
    "MAERegressionOutput": "_copy",
    "SVMOutput": "_copy",
    "MakeLoss": "_copy",
    "make_loss": "_copy",
    "IdentityAttachKLSparseReg": "_copy",
    "LogisticRegressionOutput": "sigmoid",
}
OUTPUT_LAYERS = ("SoftmaxOutput", *_FORWARD)


def _call(op: str, name: str, *inputs: Output, **text: str) -> Output:
    return Output(Node(lookup(op), name, text, inputs))


def _softmax(node: Node, data: Output) -> Output:
    if node.attrs.multi_output or node.attrs.preserve_shape:
        return _call("softmax", node.name, data, axis="1" if node.attrs.multi_output else "-1")
    rows = _call("softmax", f"{node.name}_softmax", _call("Flatten", f"{node.name}_rows", data))
    return _call("reshape_like", node.name, rows, data)


def without_output_layers(graph: Graph) -> Graph:
    """The graph with each output layer replaced by ordinary operators that compute the same."""
    new: dict[Output, Output] = {}
    for node in nodes_of(graph):
        inputs = [new[source] for source in node.inputs]
        if node.op is None:
            results = node.outputs
        elif node.op.name in _FORWARD:
            results = (_call(_FORWARD[node.op.name], node.name, inputs[0]),)
        elif node.op.name == "SoftmaxOutput":
            results = (_softmax(node, inputs[0]),)
        else:
            results = Node(node.op, node.name, node.text, inputs, node.subgraphs).outputs
        new.update(zip(node.outputs, results))
    return tuple(new[head] for head in graph)
