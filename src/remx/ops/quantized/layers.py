"""Layers on bytes. Each has the attributes and shapes of its float namesake."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.quantized import Ranged
from remx.ops.nn.batch_norm import batch_norm
from remx.ops.nn.convolution import convolution
from remx.ops.nn.dense import fully_connected
from remx.ops.nn.pooling import pooling
from remx.ops.nn.recurrent import rnn
from remx.ops.nn.window import is_channels_last
from remx.ops.quantized.family import attributes_of, is_calibrated, like_data, quantized_op, typed
from remx.registry import Attrs, DType, Op, ShapeSlot, require, same_shape

_BIAS = dict.fromkeys(("bias", "min_bias", "max_bias"), "no_bias")
_PRODUCT = typed(lambda *_: dtypes.int32, weight=dtypes.int8, bias=dtypes.int8)
_STATISTICS: dict[str, Any] = dict.fromkeys(("gamma", "beta", "moving_mean", "moving_var"), dtypes.float32)
_RECURRENT = dict.fromkeys(("parameters", "state", "state_cell"), dtypes.float32)


def _product_layer(base: Op, *names: str) -> Op:
    def compute(
        data: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        min_data: Tensor,
        max_data: Tensor,
        min_weight: Tensor,
        max_weight: Tensor,
        min_bias: Tensor | None,
        max_bias: Tensor | None,
        **attrs: Any,
    ) -> Ranged:
        sums = base(*quantized.summable(data, weight), None, **attrs).double()
        # Here MXNet counts 127 or 255 steps to the end of a range, without the half.
        unit = quantized.reach(min_data, max_data) / torch.iinfo(data.dtype).max
        unit = unit * quantized.reach(min_weight, max_weight) / 127
        if bias is not None and min_bias is not None and max_bias is not None:
            real = bias.reshape(-1) * quantized.reach(min_bias, max_bias) / 127
            spatial = 0 if is_channels_last(attrs.get("layout")) else len(attrs.get("kernel", ()))
            sums += (real * quantized.per_unit(1, unit)).round().reshape(-1, *[1] * spatial)
        extent = unit * quantized.STEPS[dtypes.int32]
        return quantized.rounded(sums, dtypes.int32), -extent, extent

    compute.__doc__ = (
        f"`{base.name}` of bytes with an int8 weight and bias: exact int32 sums, and their range."
    )
    declare = quantized_op(*names, dtypes=_PRODUCT, shapes=base.shape_rule, omit=_BIAS)
    return declare(attributes_of(base)(compute))


_product_layer(convolution, "_contrib_quantized_conv", "_npx_quantized_conv")
_product_layer(fully_connected, "_contrib_quantized_fully_connected", "_npx_quantized_fully_connected")


def _pooled(attrs: Attrs, types: Sequence[DType | None]) -> DType | None:
    require(attrs.pool_type in ("max", "avg"), f"pool_type must be max or avg, but is {attrs.pool_type}")
    return types[0]


@quantized_op(
    "_contrib_quantized_pooling", "_npx_quantized_pooling", dtypes=typed(_pooled), shapes=pooling.shape_rule
)
@attributes_of(pooling)
def quantized_pooling(data: Tensor, min_data: Tensor, max_data: Tensor, **attrs: Any) -> Ranged:
    """Max or average `Pooling` of bytes, which keep their range."""
    return quantized.rounded(pooling(data.float(), **attrs), data.dtype), min_data, max_data


@quantized_op("_contrib_quantized_act", "_npx_quantized_act", dtypes=typed(like_data), shapes=same_shape)
def quantized_act(data: Tensor, min_data: Tensor, max_data: Tensor, *, act_type: Literal["relu"]) -> Ranged:
    """ReLU of bytes, which keep their range. No other activation can."""
    return data.clamp(min=0), min_data, max_data


def _normalized(attrs: Attrs, types: Sequence[DType | None]) -> DType:
    require(not attrs.output_mean_var, "output_mean_var is not supported")
    is_calibrated(attrs)
    return dtypes.int8


@quantized_op(
    "_contrib_quantized_batch_norm", dtypes=typed(_normalized, **_STATISTICS), shapes=batch_norm.shape_rule
)
@attributes_of(batch_norm)
def quantized_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    min_data: Tensor,
    max_data: Tensor,
    **attrs: Any,
) -> Ranged:
    """`BatchNorm` of bytes with the stored statistics, as int8 in the calibrated range or else its own."""
    real = quantized.to_real(data, min_data, max_data)
    real = batch_norm(real, gamma, beta, moving_mean, moving_var, **attrs, training=False)[0]
    ends = quantized.range_of(real, attrs["min_calib_range"], attrs["max_calib_range"])
    return quantized.to_integers(real, dtypes.int8, *ends)


def _recurrent_shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    require(attrs.mode == "lstm", f"mode must be lstm, but is {attrs.mode}")
    require(not attrs.use_sequence_length, "use_sequence_length is not supported")
    assert rnn.shape_rule is not None
    rnn.shape_rule(inputs, outputs, attrs)


@quantized_op(
    "_contrib_quantized_rnn",
    dtypes=typed(lambda *_: dtypes.float32, [dtypes.uint8], **_RECURRENT),
    shapes=_recurrent_shapes,
    outputs=rnn.outputs,
)
@attributes_of(rnn)
def quantized_rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor,
    data_scale: Tensor,
    data_shift: Tensor,
    **attrs: Any,
) -> Any:
    """An LSTM over what `quantize_asym` gave. The weights, the states and the results are float32."""
    real = (data - data_shift) / data_scale
    return rnn(real, parameters, state, state_cell, None, **attrs, training=False, generator=None)
