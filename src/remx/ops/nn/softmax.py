"""Softmax and its relatives."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.shortcuts import Shortcuts
from remx.registry import (
    FLOATS,
    Attrs,
    DType,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    normalize_axis,
    op,
    require,
    same,
)

ResultType: TypeAlias = DType | None


def _types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    outputs[0].unify(attrs.dtype or inputs[0])
    for slot in (inputs[0], outputs[0]):
        slot.require(FLOATS)
    for length in inputs[1:]:
        length.unify(length.dtype or dtypes.int32)


def _shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    data, *lengths = inputs
    require(attrs.temperature != 0, "temperature must not be 0")
    require(lengths or not attrs.use_length, "use_length is supported by softmax alone")
    data.unify(outputs[0])
    if data.dims is not None:
        axis = normalize_axis(attrs.axis, len(data.dims) or 1)
        for length in lengths:
            if length.dims != () or len(data.dims) > 1:
                length.unify(data.dims[:axis] + data.dims[axis + 1 :] or (1,))


_TYPES = TypeRule(FLOATS, _types)


def _logits(data: Tensor, axis: int, temperature: float | None, dtype: ResultType) -> Tensor:
    if dtype is dtypes.float64:
        data = data.double()
    if temperature is None or temperature == 1 or not data.numel():
        return data
    if abs(temperature) < 1:  # dividing first could overflow
        data = data - (torch.amax if temperature > 0 else torch.amin)(data.detach(), axis, keepdim=True)
    return data / temperature


def _shares(logits: Tensor, axis: int, *, log: bool = False) -> Tensor:
    """The softmax of `logits`, or its logarithm."""
    if axis in (-1, logits.ndim - 1) and (result := Shortcuts.softmax(logits, log=log)) is not None:
        return result
    return logits.log_softmax(axis) if log else logits.softmax(axis)


@op(
    "softmax",
    "_npx_softmax",
    dtypes=_TYPES,
    shapes=_shapes,
    omit={"length": lambda attrs: not attrs.use_length},
)
def softmax(
    data: Tensor,
    length: Tensor | None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: ResultType = None,
    use_length: bool | None = False,
) -> Tensor:
    """exp(x / temperature), divided by its sum along `axis`.

    With `use_length`, `length` has the shape of `data` without `axis`. Only that many leading elements of
    each row take part, and the others give 0.
    """
    if length is None:
        return _shares(_logits(data, axis, temperature, dtype), axis)
    rows = torch.atleast_1d(data).movedim(axis, -1)
    beyond = torch.arange(rows.shape[-1], device=data.device) >= length.long().reshape(*rows.shape[:-1], 1)
    lowest = -math.copysign(math.inf, temperature or 1)
    result = _shares(_logits(rows.masked_fill(beyond, lowest), -1, temperature, dtype), -1)
    return result.masked_fill(beyond, 0).movedim(-1, axis).reshape(data.shape)


@op("log_softmax", "_npx_log_softmax", dtypes=_TYPES, shapes=_shapes)
def log_softmax(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: ResultType = None,
    use_length: bool | None = False,
) -> Tensor:
    """The logarithm of `softmax`, finite even where that rounds to 0."""
    return _shares(_logits(data, axis, temperature, dtype), axis, log=True)


@op("softmin", dtypes=_TYPES, shapes=_shapes)
def softmin(
    data: Tensor,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: ResultType = None,
    use_length: bool | None = False,
) -> Tensor:
    """`softmax` of -data."""
    return _shares(_logits(-data, axis, temperature, dtype), axis)


@op("SoftmaxActivation", dtypes=same(FLOATS))
def softmax_activation(data: Tensor, *, mode: Literal["channel", "instance"] = "instance") -> Tensor:
    """Softmax over the last axis (`instance`), or over axis 1 at every position (`channel`)."""
    return _shares(data, 1 if mode == "channel" else -1)


@softmax_activation.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify(out)
    if attrs.mode == "channel" and data.ndim is not None:
        require(data.ndim >= 2, f"data has shape {data.dims}, with no channel axis")
