"""BERT written directly as ONNX, in the patterns that the runtimes' transformer fusions look for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx  # type: ignore[import-not-found]
from onnx import TensorProto, helper, numpy_helper

from benchmarks.networks.catalog import EPSILON, HEADS, LAYERS, UNITS

_PROJECTIONS = ("query", "key", "value")


class _Graph:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is not a name is a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def dense(self, x: str, name: str) -> str:
        product = self.add("MatMul", x, self.weights[f"{name}_weight"].T)
        return self.add("Add", product, self.weights[f"{name}_bias"])

    def norm(self, x: str, name: str) -> str:
        gamma, beta = self.weights[f"{name}_gamma"], self.weights[f"{name}_beta"]
        return self.add("LayerNormalization", x, gamma, beta, axis=-1, epsilon=EPSILON)

    def gelu(self, x: str) -> str:
        erf = self.add("Erf", self.add("Div", x, np.float32(2**0.5)))
        return self.add("Mul", self.add("Mul", x, self.add("Add", erf, np.float32(1))), np.float32(0.5))

    def attention(self, x: str, layer: str, shape: tuple[int, ...]) -> str:
        def by_head(name: str, order: list[int]) -> str:
            split = self.add("Reshape", self.dense(x, f"{layer}_{name}"), [*shape, HEADS, UNITS // HEADS])
            return self.add("Transpose", split, perm=order)

        scores = self.add("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        shares = self.add("Softmax", self.add("Div", scores, np.float32((UNITS // HEADS) ** 0.5)), axis=-1)
        context = self.add("MatMul", shares, by_head("value", [0, 2, 1, 3]))
        return self.add("Reshape", self.add("Transpose", context, perm=[0, 2, 1, 3]), [*shape, UNITS])

    def fused_attention(self, x: str, layer: str) -> str:
        """ONNX Runtime's own operator, which its transformer optimizer would put in."""
        weight = np.concatenate([self.weights[f"{layer}_{name}_weight"] for name in _PROJECTIONS]).T
        bias = np.concatenate([self.weights[f"{layer}_{name}_bias"] for name in _PROJECTIONS])
        return self.add("Attention", x, weight, bias, num_heads=HEADS, domain="com.microsoft")


def build(weights: Mapping[str, np.ndarray], shape: tuple[int, ...], *, fused: bool) -> onnx.ModelProto:
    graph = _Graph(weights)
    words = graph.add("Gather", weights["words_weight"], graph.add("Cast", "data", to=TensorProto.INT64))
    x = graph.norm(graph.add("Add", words, weights["positions"][:, : shape[1]]), "norm")
    for layer in (f"layer{number}" for number in range(LAYERS)):
        context = graph.fused_attention(x, layer) if fused else graph.attention(x, layer, shape)
        x = graph.norm(graph.add("Add", graph.dense(context, f"{layer}_merge"), x), f"{layer}_attention_norm")
        hidden = graph.gelu(graph.dense(x, f"{layer}_expand"))
        x = graph.norm(graph.add("Add", graph.dense(hidden, f"{layer}_contract"), x), f"{layer}_output_norm")
    return helper.make_model(
        helper.make_graph(
            graph.nodes,
            "bert",
            [helper.make_tensor_value_info("data", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(x, TensorProto.FLOAT, (*shape, UNITS))],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 17)] + fused * [helper.make_opsetid("com.microsoft", 1)],
    )
