"""Padding. ONNX's own modes cannot wrap, or reflect more than once, so all but the constant one gather."""

from __future__ import annotations

from remx.interop.onnx.builder import Builder
from remx.interop.onnx.converters.index import positions
from remx.interop.onnx.converters.reduce import wide
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value
from remx.ops.axes import replaced
from remx.ops.numpy.pad import widths_by_axis
from remx.registry import Attrs


def _sources(places: Value, size: Size, mode: str) -> Value:
    """For `places` in and around an axis of `size`, the positions whose items they hold."""
    if mode in ("edge", "wrap"):
        return positions(places, size, "clip" if mode == "edge" else "wrap")
    mirror = places.builder.scalar(2 * size - (2 if mode == "reflect" else 1))  # twice its position
    phase = places % (mirror.maximum(1) if mode == "reflect" else mirror + 1)
    return phase.minimum(mirror - phase)


def _extended(data: Value, axis: int, before: int, after: int, mode: str) -> Value:
    g, size = data.builder, data.size(axis)
    if mode not in ("maximum", "minimum"):
        return data.take(axis, _sources(g.arange(size + before + after) - before, size, mode))
    extreme = wide(data).reduce(mode[:3].title(), [axis]).cast(data.dtype)
    first, last = ([extreme.expand(replaced(data.shape, {axis: n}))] if n else [] for n in (before, after))
    return g.concat([*first, data, *last], axis)


@converts("_npi_pad")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    widths = widths_by_axis(attrs.pad_width, data.ndim)
    if attrs.mode == "constant":
        before, after = ([pair[side] for pair in widths] for side in (0, 1))
        return data.pad(before, after, attrs.constant_value or attrs.constant_values)
    for axis, (first, last) in enumerate(widths):
        if first or last:
            data = _extended(data, axis, first, last, attrs.mode)
    return data
