"""The operators that MXNet's oneDNN backend writes for fused layers, in float32 or quantized.

This is their plain form. `graph/passes/integers.py` gives the quantized ones to kernels, with the same bits.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.context import CPU
from remx.graph.fused import CONVOLUTION, DENSE, FIRST_OPERATORS, STATISTICS, FusedLayer
from remx.graph.symbolic import Node
from remx.ops.quantized.family import float_or_ranged, quantized_op
from remx.registry import Attrs, Op, ShapeSlot, TypeRule, TypeSlot
from remx.registry.signature import signature_of


def _apply(node: Node, *inputs: Tensor) -> Tensor:
    assert node.op is not None
    return signature_of(node.op, node.attrs, inputs, np_shape=True).run(node.attrs, inputs, CPU, False)[0]


def _real_result(layer: FusedLayer, given: dict[str, Tensor]) -> Tensor:
    data, product = given["data"], layer.product
    assert product.op is not None
    if layer.attrs.quantized:
        weight, steps, bias = layer.integer_parameters(given)
        sums = product.op(*quantized.summable(data, weight), None, **vars(product.attrs))
        steps = steps * quantized.step(data.dtype, given["min_data"], given["max_data"])
        per_channel = (-1, *[1] * (weight.ndim - 2))
        real = sums.float() * steps.reshape(per_channel) + bias.reshape(per_channel)
    else:
        real = product.op(data, *layer.real_parameters(given), **vars(product.attrs))
    for node in layer.steps:
        if len(node.inputs) == 1:
            real = _apply(node, real)
        elif given["sum"].is_floating_point():
            real = real + given["sum"]
        else:
            real = real + quantized.to_real(given["sum"], given["min_sum"], given["max_sum"])
    return real


def _declare(name: str, alias: str) -> Op:
    def compute(
        *data: Tensor,
        quantized: bool = False,
        enable_float_output: bool = False,
        channel_wise_quantize: bool = False,
        min_calib_range: float | None = None,
        max_calib_range: float | None = None,
        **described: Any,  # the subgraph, and flags such as `with_bn` that only repeat what it holds
    ) -> Sequence[Tensor]:
        attrs = Attrs(
            quantized=quantized,
            enable_float_output=enable_float_output,
            channel_wise_quantize=channel_wise_quantize,
            min_calib_range=min_calib_range,
            max_calib_range=max_calib_range,
            **described,
        )
        layer = FusedLayer.of(name, attrs)
        return layer.stored(_real_result(layer, dict(zip(layer.input_names, data))))

    def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        product, (out,) = FusedLayer.of(name, attrs).product, outputs
        assert product.op is not None and product.op.shape_rule is not None
        product.op.shape_rule(inputs[: len(product.inputs)], outputs, product.attrs)
        for slot in inputs[len(product.inputs) :]:
            slot.unify(out if slot.name == "sum" else (inputs[1][0],))

    def types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
        layer = FusedLayer.of(name, attrs)
        for slot in (*inputs, *outputs[1:]):
            if attrs.quantized and slot.name in ("data", "sum"):
                slot.require(quantized.BYTES)
            else:
                is_bytes = layer.stores_bytes and slot.name in ("weight", "bias")
                slot.unify(dtypes.int8 if is_bytes else dtypes.float32)
        outputs[0].unify(layer.dtype)

    compute.__doc__ = (
        f"`{FIRST_OPERATORS[name]}` and the layers after it in the node's subgraph, for inference."
    )
    return quantized_op(
        name,
        alias,
        dtypes=TypeRule((dtypes.float32, *quantized.BYTES), types),
        shapes=shapes,
        inputs=lambda attrs: FusedLayer.of(name, attrs).input_names,
        outputs=float_or_ranged,
        state=lambda attrs: STATISTICS[2:] if FusedLayer.of(name, attrs).norm else (),
        updates_state=False,
    )(compute)


_declare(CONVOLUTION, "_sg_onednn_conv")
_declare(DENSE, "_sg_onednn_fully_connected")
