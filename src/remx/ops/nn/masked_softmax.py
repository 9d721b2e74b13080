"""Softmax over the elements that a mask picks."""

import math
from collections.abc import Sequence

from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import broadcast, describe
from remx.ops.nn.softmax import log_softmax, softmax
from remx.registry import FLOATS, Attrs, ShapeSlot, TypeRule, TypeSlot, normalize_axis, op, require


def _types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    data, mask = inputs
    outputs[0].unify(data)
    data.require(FLOATS)
    mask.unify(mask.dtype or dtypes.boolean)


def _shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    data, mask = inputs
    require(attrs.temperature != 0, "temperature must not be 0")
    data.unify(outputs[0])
    if data.known is not None:
        normalize_axis(attrs.axis, len(data.known) or 1)
        require(
            mask.known is None or broadcast(mask.known, data.known) == data.known,
            f"mask of shape {describe(mask.dims)} cannot be broadcast to data of shape {data.known}",
        )


def _hidden(data: Tensor, dropped: Tensor, axis: int, temperature: float | None) -> Tensor:
    """`data` with no weight on what is `dropped`. A row dropped whole stays finite, to keep out NaN."""
    dropped = dropped.expand(data.shape)
    lowest = -math.copysign(math.inf, temperature or 1)
    return data.masked_fill(dropped, lowest).masked_fill(dropped.all(axis, keepdim=True), 0)


@op("masked_softmax", "_npx_masked_softmax", dtypes=TypeRule(FLOATS, _types), shapes=_shapes)
def masked_softmax(
    data: Tensor, mask: Tensor, *, axis: int = -1, temperature: float | None = None, normalize: bool = True
) -> Tensor:
    """`softmax` over the elements where `mask` is true; the others give 0. `mask` broadcasts to `data`.

    The largest element is always subtracted first, whatever `normalize` says.
    """
    dropped = mask.logical_not()
    shares: Tensor = softmax(
        _hidden(data, dropped, axis, temperature), None, axis=axis, temperature=temperature
    )
    return shares.masked_fill(dropped, 0)


@op("masked_log_softmax", "_npx_masked_log_softmax", dtypes=TypeRule(FLOATS, _types), shapes=_shapes)
def masked_log_softmax(
    data: Tensor, mask: Tensor, *, axis: int = -1, temperature: float | None = None, normalize: bool = True
) -> Tensor:
    """The logarithm of `masked_softmax`: -inf where `mask` is false."""
    dropped = mask.logical_not()
    logs: Tensor = log_softmax(_hidden(data, dropped, axis, temperature), axis=axis, temperature=temperature)
    return logs.masked_fill(dropped, -math.inf)
