"""NumPy's indexing: slices, new axes, index arrays and masks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from remx.core import dtypes
from remx.core.errors import require
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.converters.index import assigned
from remx.interop.onnx.translation import as_operator, converts
from remx.interop.onnx.value import Value
from remx.ops.numpy.indexing import parse_key
from remx.registry import Attrs


def _is_mask(item: Any) -> bool:
    return isinstance(item, Value) and item.dtype is dtypes.boolean


def _width(item: Any) -> int:
    """How many axes of the array this part of a key stands for."""
    return 0 if item is None or item is Ellipsis else item.ndim if _is_mask(item) else 1


def _coordinates(g: Builder, item: Value | int) -> list[Value]:
    """One array of positions for each axis that `item` indexes."""
    if isinstance(item, int):
        return [g.constant(item)]
    if not _is_mask(item):
        return [item.cast(dtypes.int64)]
    found = as_operator("_npx_nonzero", g, item)
    return [found.take(1, axis) for axis in range(item.ndim or 1)]


def _gathered(data: Value, places: dict[int, Value], adjacent: bool) -> Value:
    """The items at `places`, by axis. Their axes replace the indexed ones if `adjacent`, or else go first."""
    g, first = data.builder, min(places)
    if len(places) == 1:
        return data.take(first, places[first])
    zeros = sum(x * 0 for x in places.values())  # in the shape that they broadcast to
    coordinates = g.stack([x + zeros for x in places.values()], -1)
    others = [axis for axis in range(data.ndim) if axis not in places]
    items = g("GatherND", data.transpose([*places, *others]), coordinates)
    count, leading = coordinates.ndim - 1, first if adjacent else 0
    return items.transpose(
        [*range(count, count + leading), *range(count), *range(count + leading, items.ndim)]
    )


def _indexed(data: Value, key: Sequence[Any]) -> Value:
    spare = data.ndim - sum(map(_width, key))
    require(spare >= 0, f"too many indices for an array of {data.ndim} axes")
    # Beside an index array, an integer counts as one too.
    gathers = (Value, int) if any(isinstance(item, Value) for item in key) else ()
    places: dict[int, Value] = {}
    axis = 0
    for item in key:
        if item is None or (_is_mask(item) and not item.ndim):
            data = data.unsqueeze(axis)
        if isinstance(item, gathers):
            found = _coordinates(data.builder, item)
            places.update(enumerate(found, axis))
            axis += len(found)
        elif isinstance(item, int):
            data = data.take(axis, item)
        elif isinstance(item, slice):
            data = data.cut(axis, item.start, item.stop, item.step)
            axis += 1
        else:
            axis += 1 if item is None else spare
    turns = [turn for turn, item in enumerate(key) if isinstance(item, gathers)]
    return _gathered(data, places, turns[-1] - turns[0] < len(turns)) if turns else data


@converts("_npi_index", "_npi_masked_index")
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    return _indexed(data[0], parse_key(attrs.key, data[1:]))


converts("_npi_advanced_indexing")(lambda g, data, indices, attrs: _indexed(data, [indices]))


@converts("_npi_boolean_mask_assign_scalar")
def _(g: Builder, data: Value, mask: Value, attrs: Attrs) -> Value:
    chosen = mask.cast(dtypes.boolean).unsqueeze(*range(mask.ndim, data.ndim - attrs.start_axis))
    return g.where(chosen, attrs.value, data)


@converts("_npi_boolean_mask_assign_tensor")
def _(g: Builder, data: Value, mask: Value, value: Value, attrs: Attrs) -> Value:
    key = [*[slice(None)] * attrs.start_axis, mask.cast(dtypes.boolean)]
    return assigned(data, lambda places: _indexed(places, key), value)
