"""Sums and products of two arrays of bytes."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.quantized import Ranged, reach, to_real
from remx.ops.nn.attention import self_attention_scores, self_attention_values
from remx.ops.product import batch_dot
from remx.ops.quantized.family import (
    attributes_of,
    float_or_ranged,
    is_calibrated,
    product_dtype,
    quantized_op,
    typed,
)
from remx.registry import Attrs, DType, Op, same_shape


def _sum_dtype(attrs: Attrs, types: Sequence[DType | None]) -> DType | None:
    if not is_calibrated(attrs):
        return dtypes.int32
    return dtypes.int8 if dtypes.int8 in types else None if None in types else dtypes.uint8


@quantized_op(
    "_contrib_quantized_elemwise_add",
    "_npx_quantized_elemwise_add",
    dtypes=typed(_sum_dtype),
    shapes=same_shape,
)
def quantized_elemwise_add(
    lhs: Tensor,
    rhs: Tensor,
    lhs_min: Tensor,
    lhs_max: Tensor,
    rhs_min: Tensor,
    rhs_max: Tensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Ranged:
    """lhs + rhs: bytes in the calibrated range, or else int32 in a range that holds any sum."""
    real = to_real(lhs, lhs_min, lhs_max) + to_real(rhs, rhs_min, rhs_max)
    if min_calib_range is None:
        extent = reach(lhs_min, lhs_max) + reach(rhs_min, rhs_max)
        return quantized.to_integers(real, dtypes.int32, -extent, extent)
    dtype = dtypes.int8 if lhs.dtype.is_signed or rhs.dtype.is_signed else dtypes.uint8
    return quantized.to_integers(real, dtype, *quantized.range_of(real, min_calib_range, max_calib_range))


def _product(real: Tensor, is_float: bool, low: float | None, high: float | None) -> Sequence[Tensor]:
    if is_float:
        return (real,)
    if low is None:
        return quantized.to_wide_integers(real)
    return quantized.to_integers(real, dtypes.int8, *quantized.range_of(real, low, high))


@quantized_op(
    "_contrib_quantized_elemwise_mul",
    "_npx_quantized_elemwise_mul",
    dtypes=typed(product_dtype),
    shapes=same_shape,
    outputs=float_or_ranged,
)
def quantized_elemwise_mul(
    lhs: Tensor,
    rhs: Tensor,
    lhs_min: Tensor,
    lhs_max: Tensor,
    rhs_min: Tensor,
    rhs_max: Tensor,
    *,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    enable_float_output: bool = False,
) -> Sequence[Tensor]:
    """lhs * rhs: float32 if asked for, int8 in the calibrated range, or else int32 in its own."""
    real = to_real(lhs, lhs_min, lhs_max) * to_real(rhs, rhs_min, rhs_max)
    return _product(real, enable_float_output, min_calib_range, max_calib_range)


def _optionally_quantized(base: Op, *names: str) -> Op:
    """An operator that is `base` on float32, and with `quantized` takes the ranges of its inputs too."""
    operands = base.schema.inputs
    ranges = [f"{end}_{name}" for name in operands for end in ("min", "max")]

    def compute(
        *data: Tensor,
        quantized: bool = False,
        enable_float_output: bool = False,
        min_calib_range: float | None = None,
        max_calib_range: float | None = None,
        **attrs: Any,
    ) -> Sequence[Tensor]:
        count = len(operands)
        reals = map(to_real, data, data[count::2], data[count + 1 :: 2]) if quantized else data
        real = base(*reals, **{name: attrs[name] for name in base.schema.attributes})
        return _product(real, enable_float_output or not quantized, min_calib_range, max_calib_range)

    compute.__doc__ = f"`{base.name}`, of bytes if `quantized`. The result is as in `quantized_elemwise_mul`."
    declare = quantized_op(
        *names,
        dtypes=typed(product_dtype),
        shapes=base.shape_rule,
        inputs=lambda attrs: [*operands, *ranges * attrs.quantized],
        outputs=float_or_ranged,
    )
    return declare(attributes_of(base)(compute))


_optionally_quantized(self_attention_scores, "_sg_mkldnn_selfatt_qk")
_optionally_quantized(self_attention_values, "_sg_mkldnn_selfatt_valatt")
_optionally_quantized(batch_dot, "_sg_onednn_batch_dot")
