"""Moving axes, moving values along them, and differences between neighbours."""

from __future__ import annotations

from functools import reduce

import numpy as np

from remx.core import dtypes
from remx.core.shapes import distinct_axes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import as_operator, converts
from remx.interop.onnx.value import Value
from remx.ops.axes import stand_in
from remx.registry import Attrs


def _numbered(data: Value) -> np.ndarray:
    """An array whose sizes are the numbers of the axes, so that its shape tells where NumPy moves each."""
    return stand_in(tuple(range(data.ndim)))


@converts("_np_moveaxis")
def _(g: Builder, a: Value, attrs: Attrs) -> Value:
    return a.transpose(np.moveaxis(_numbered(a), attrs.source, attrs.destination).shape)


@converts("_npi_rollaxis")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.transpose(np.rollaxis(_numbered(data), attrs.axis, attrs.start).shape)


@converts("_npi_flip")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    axes = range(data.ndim) if attrs.axis is None else attrs.axis
    return reduce(Value.flip, distinct_axes(axes, data.ndim), data)


@converts("_npi_rot90")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    first, second = distinct_axes(attrs.axes, data.ndim)
    flipped = ((), (second,), (first, second), (first,))[attrs.k % 4]
    return reduce(Value.flip, flipped, data).transpose(np.rot90(_numbered(data), attrs.k, attrs.axes).shape)


def _rolled(data: Value, shift: int, axis: int) -> Value:
    g, size = data.builder, data.size(axis)
    return data.take(axis, (g.arange(size) - shift) % g.scalar(size))


@converts("_np_roll")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if attrs.axis is None:
        return _rolled(data.reshape([-1]), sum(attrs.shift), 0).reshape(data.shape)
    for shift, axis in np.broadcast(attrs.shift, attrs.axis):
        data = _rolled(data, int(shift), int(axis))
    return data


@converts("_npi_repeats")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    axis = attrs.axis if data.ndim else None
    if len(attrs.repeats) == 1:
        copies: Value = as_operator("repeat", g, data, repeats=attrs.repeats[0], axis=axis)
        return copies
    places = [place for place, count in enumerate(attrs.repeats) for _ in range(count)]
    return (data.reshape([-1]) if axis is None else data).take(axis or 0, places)


@converts("_npi_diff")
def _(g: Builder, a: Value, attrs: Attrs) -> Value:
    for _ in range(min(attrs.n, a.known_dims[attrs.axis] or attrs.n)):
        later, earlier = a.slice(attrs.axis, 1), a.slice(attrs.axis, 0, -1)
        a = g("Xor", later, earlier) if a.dtype is dtypes.boolean else later - earlier
    return a
