"""Spreads, weighted means and norms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.converters.reduce import numpy_axes, wide
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value, alike, product
from remx.ops.numpy.norm import FLAT, FROBENIUS, NUCLEAR, norm_axes
from remx.registry import Attrs


def _count(data: Value, axes: Sequence[int]) -> Value:
    return data.builder.scalar(product(map(data.size, axes)), data.dtype)


@converts("_npi_var")
def _variance(g: Builder, a: Value, attrs: Attrs) -> Value:
    values, axes = wide(a, attrs.dtype or dtypes.float32), numpy_axes(a, attrs)
    values = values if values.dtype.is_floating_point else values.cast(dtypes.float64)
    deviations = values - values.reduce("Mean", axes)
    squares = deviations * deviations
    if not attrs.ddof:
        return squares.reduce("Mean", axes, attrs.keepdims)
    return squares.reduce("Sum", axes, attrs.keepdims) / (_count(values, axes) - attrs.ddof).maximum(0)


converts("_npi_std")(lambda g, a, attrs: g("Sqrt", _variance(g, a, attrs)))


@converts("_npi_average")
def _(g: Builder, a: Value, weights: Value | None, attrs: Attrs) -> list[Value]:
    values, axes = wide(a, dtypes.float32), numpy_axes(a, attrs)
    if weights is None:
        mean = values.reduce("Mean", axes, keepdims=False)
        return [mean, _count(values, axes).expand(mean.shape)][: 1 + attrs.returned]
    if weights.ndim < a.ndim:
        weights = weights.unsqueeze(*range(1, a.ndim - axes[0])).expand(a.shape)
    values, weights = alike([values, wide(weights, dtypes.float32)])
    total, weight = (terms.reduce("Sum", axes, keepdims=False) for terms in (values * weights, weights))
    return [total / weight, weight][: 1 + attrs.returned]


def _vector_norm(x: Value, order: float, axes: Sequence[int]) -> Value:
    g = x.builder
    if order == 0:
        return x.cast(dtypes.boolean).cast(x.dtype).reduce("Sum", axes)
    if order in (1, 2) and axes:
        return x.reduce(f"L{order:.0f}", axes)
    if math.isinf(order) or not axes:
        return g("Abs", x).reduce("Max" if order > 0 else "Min", axes)
    # In float64, where the powers of a float32 neither overflow nor vanish.
    return g("Pow", g("Pow", g("Abs", x.cast(dtypes.float64)), order).reduce("Sum", axes), 1 / order)


@converts("_npi_norm")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    x, axes = wide(data, dtypes.float32), norm_axes(data.ndim, attrs.axis, attrs.flag)
    if len(axes) != 2 or attrs.flag in (FLAT, FROBENIUS):
        result = _vector_norm(x, 2 if attrs.flag == FROBENIUS else attrs.ord, axes)
    elif attrs.flag == NUCLEAR or abs(attrs.ord) not in (1, math.inf):
        raise Unsupported("a matrix norm of singular values")
    else:
        summed, compared = axes if abs(attrs.ord) == 1 else axes[::-1]
        result = x.reduce("L1", [summed]).reduce("Max" if attrs.ord > 0 else "Min", [compared])
    return result if attrs.keepdims else result.squeeze(*axes)
