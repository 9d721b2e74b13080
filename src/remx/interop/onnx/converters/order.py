"""Sorting and extremes. Where NaN ranks is left to the runtime."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value
from remx.registry import Attrs


def _comparable(data: Value) -> Value:
    """In a dtype that runtimes can rank."""
    if data.dtype.is_floating_point:
        return data.cast(dtypes.widened(data.dtype))
    return data if data.dtype.itemsize >= 4 else data.cast(dtypes.int32)


def ranking(data: Value, axis: int, count: Size, largest: bool = True) -> list[Value]:
    """The `count` largest or smallest values and their positions. Among equals the first comes first."""
    sizes: list[Any] = list(data.known_dims)
    sizes[axis] = count
    results = data.builder.several("TopK", 2, _comparable(data), [count], axis=axis, largest=int(largest))
    return [result.sized(sizes) for result in results]


def _lines(data: Value, axis: int | None) -> tuple[Value, int]:
    return (data.reshape([-1]), 0) if axis is None or not data.ndim else (data, axis)


def _extreme(op: str) -> Callable[[Builder, Value, Attrs], Value]:
    def convert(g: Builder, data: Value, attrs: Attrs) -> Value:
        given, keepdims = getattr(attrs, "axis", 1), getattr(attrs, "keepdims", False)
        lines, axis = _lines(data, given)
        places = g(op, _comparable(lines), axis=axis, keepdims=int(keepdims))
        return places.reshape([1] * data.ndim) if keepdims and (given is None or not data.ndim) else places

    return convert


converts("argmax", "argmax_channel", "_npi_argmax")(_extreme("ArgMax"))
converts("argmin", "_npi_argmin")(_extreme("ArgMin"))


def _sorted(data: Value, attrs: Attrs) -> list[Value]:
    lines, axis = _lines(data, attrs.axis)
    return ranking(lines, axis, lines.size(axis), not attrs.is_ascend)


converts("sort")(lambda g, data, attrs: _sorted(data, attrs)[0])
converts("argsort")(lambda g, data, attrs: _sorted(data, attrs)[1])


@converts("topk")
def _(g: Builder, data: Value, attrs: Attrs) -> Value | list[Value]:
    lines, axis = _lines(data, attrs.axis)
    values, places = ranking(lines, axis, attrs.k if attrs.k > 0 else lines.size(axis), not attrs.is_ascend)
    if attrs.ret_typ == "mask":
        zeros, ones = g.full(lines.shape, 0, values.dtype), g.full(places.shape, 1, values.dtype)
        return g("ScatterElements", zeros, places, ones, axis=axis).reshape(data.shape)
    return {"value": [values], "indices": [places], "both": [values, places]}[attrs.ret_typ]
