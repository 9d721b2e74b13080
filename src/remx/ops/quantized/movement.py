"""Operators that rearrange, select or join bytes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.quantized import Ranged
from remx.ops.index.take import embedding
from remx.ops.numpy import shape as numpy_shape
from remx.ops.quantized.family import attributes_of, like_data, quantized_op, typed
from remx.ops.shape.join import concat
from remx.ops.shape.reshape import flatten, reshape
from remx.ops.shape.transpose import transpose
from remx.registry import NUMBERS, Attrs, DType, Op, Positive


def _rearranging(base: Op, *names: str) -> Op:
    def compute(data: Tensor, min_data: Tensor, max_data: Tensor, **attrs: Any) -> Ranged:
        return base(data, **attrs), min_data, max_data

    compute.__doc__ = f"`{base.compute.__name__}` of bytes, which keep their range."
    return quantized_op(*names, dtypes=typed(like_data), shapes=base.shape_rule)(attributes_of(base)(compute))


_rearranging(flatten, "_contrib_quantized_flatten", "_npx_quantized_flatten")
_rearranging(reshape, "_contrib_quantized_reshape", "quantized_reshape")
_rearranging(transpose, "_contrib_quantized_transpose", "quantized_transpose")
_rearranging(numpy_shape.coded_reshape, "_npx_quantized_reshape")
_rearranging(numpy_shape.transpose, "_npx_quantized_transpose")


@quantized_op(
    "_contrib_quantized_embedding",
    "_npx_quantized_embedding",
    dtypes=typed(lambda *_: dtypes.int8, NUMBERS, weight=dtypes.int8),
    shapes=embedding.shape_rule,
)
@attributes_of(embedding)
def quantized_embedding(
    data: Tensor, weight: Tensor, min_weight: Tensor, max_weight: Tensor, **attrs: Any
) -> Ranged:
    """`Embedding` from an int8 table, whose range the rows keep."""
    return embedding(data, weight, **attrs), min_weight, max_weight


def _parts(attrs: Attrs) -> list[str]:
    names = [f"arg{position}" for position in range(attrs.num_args)]
    return [*names, *(f"{name}_{end}" for name in names for end in ("min", "max"))]


def _joined(attrs: Attrs, types: Sequence[DType | None]) -> DType | None:
    parts = types[: attrs.num_args]
    return dtypes.int8 if dtypes.int8 in parts else None if None in parts else dtypes.uint8


@quantized_op("_contrib_quantized_concat", dtypes=typed(_joined), shapes=concat.shape_rule, inputs=_parts)
def quantized_concat(*data: Tensor, num_args: Positive, dim: int = 1) -> Ranged:
    """`concat` of `num_args` arrays of bytes, in a range that holds them all.

    The arrays come first, and then the low and high end of each. The result is int8 if any of them is.
    """
    parts, lows, highs = data[:num_args], data[num_args::2], data[num_args + 1 :: 2]
    real = torch.cat(list(map(quantized.to_real, parts, lows, highs)), dim)
    dtype = dtypes.int8 if any(part.dtype.is_signed for part in parts) else dtypes.uint8
    low, high = torch.stack(lows).amin(0).clamp(max=0), torch.stack(highs).amax(0).clamp(min=0)
    return quantized.to_integers(real, dtype, low, high)
