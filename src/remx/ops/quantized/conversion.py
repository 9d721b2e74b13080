"""Between float32 and integers."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.quantized import BYTES, Ranged
from remx.ops.quantized.family import is_calibrated, quantized_op, typed
from remx.registry import Attrs, DType, ShapeSlot, same_shape

OutType = Literal["auto", "int8", "uint8"]


def _byte(out_type: str, low: float | None) -> DType:
    if out_type == "auto":
        return dtypes.uint8 if low is not None and low >= 0 else dtypes.int8
    return dtypes.parse(out_type)


def _chosen(attrs: Attrs, types: Sequence[DType | None]) -> DType:
    if types[0] is not None and types[0] in BYTES:
        return types[0]
    return _byte(attrs.out_type, attrs.min_calib_range if is_calibrated(attrs) else None)


def _scale_and_shift(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    same_shape(inputs, outputs[:1], attrs)
    for slot in outputs[1:]:
        slot.unify((1,))


@quantized_op(
    "_contrib_quantize",
    "_npx_contrib_quantize",
    dtypes=typed(lambda attrs, _: dtypes.parse(attrs.out_type), [dtypes.float32]),
    shapes=same_shape,
)
def quantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["int8", "uint8"] = "uint8"
) -> Ranged:
    """`data` as bytes, and their range. The end of the range that is farther from zero becomes 127 or 255."""
    dtype = dtypes.parse(out_type)
    factor = quantized.per_unit(torch.iinfo(dtype).max, quantized.reach(min_range, max_range))
    low, high = quantized.symmetric(min_range, max_range) if dtype is dtypes.int8 else (min_range, max_range)
    return quantized.rounded(data * factor[0], dtype), low, high


@quantized_op(
    "_contrib_quantize_v2",
    "_npx_contrib_quantize_v2",
    dtypes=typed(_chosen, [dtypes.float32, *BYTES]),
    shapes=same_shape,
)
def quantize_v2(
    data: Tensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Ranged:
    """`data` as bytes, and their range: the calibrated one, or else that of `data` itself.

    "auto" is uint8 if the calibrated range has nothing negative. Bytes pass through unchanged.
    """
    if data.dtype in BYTES:
        top = quantized.STEPS[data.dtype]
        whole = (-top * data.dtype.is_signed, top)
        calibrated = whole if min_calib_range is None else (min_calib_range, max_calib_range)
        return data, *quantized.range_of(data.new_empty(0, dtype=dtypes.float32), *calibrated)
    dtype = _byte(out_type, min_calib_range)
    ends = quantized.range_of(data, min_calib_range, max_calib_range)
    return quantized.to_integers(data, dtype, *(quantized.symmetric(*ends) if dtype.is_signed else ends))


@quantized_op(
    "_contrib_quantize_asym",
    dtypes=typed(lambda *_: dtypes.uint8, [dtypes.float32]),
    shapes=_scale_and_shift,
    outputs=("output", "scale", "shift"),
)
def quantize_asym(
    data: Tensor, *, min_calib_range: float | None = None, max_calib_range: float | None = None
) -> Ranged:
    """data * scale + shift as uint8, which spreads the range over 0 to 255; then the scale and the shift."""
    low, high = quantized.range_of(data, min_calib_range, max_calib_range)
    scale = torch.where(high > low, 255 / (high - low), 1)
    shift = 255 - high * scale
    return quantized.rounded(data * scale + shift, dtypes.uint8), scale, shift


@quantized_op("_contrib_dequantize", dtypes=typed(lambda *_: dtypes.float32), shapes=same_shape, outputs=None)
def dequantize(
    data: Tensor, min_range: Tensor, max_range: Tensor, *, out_type: Literal["float32"] = "float32"
) -> Tensor:
    """The real values of bytes with the given range."""
    return quantized.to_real(data, min_range, max_range)


@quantized_op(
    "_contrib_requantize", "_npx_requantize", dtypes=typed(_chosen, [dtypes.int32]), shapes=same_shape
)
def requantize(
    data: Tensor,
    min_range: Tensor,
    max_range: Tensor,
    *,
    out_type: OutType = "int8",
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Ranged:
    """int32 sums as bytes, and their range: the calibrated one, or else that of the values themselves."""
    real, dtype = quantized.to_real(data, min_range, max_range), _byte(out_type, min_calib_range)
    low, high = quantized.symmetric(*quantized.range_of(real, min_calib_range, max_calib_range))
    return quantized.to_integers(real, dtype, low if dtype.is_signed else torch.zeros_like(low), high)
