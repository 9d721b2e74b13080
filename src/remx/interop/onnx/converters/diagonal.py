"""Diagonals and triangles, classic and of `mx.np`. Diagonal `k` lies that far above the main one."""

from __future__ import annotations

from remx.core.shapes import distinct_axes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.converters.reduce import wide
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Size, Value, product
from remx.registry import Attrs


def _diagonals(data: Value, k: int, axis1: int = -2, axis2: int = -1) -> Value:
    """The diagonals of the matrices that two axes span, along a new last axis."""
    g, axes = data.builder, distinct_axes((axis1, axis2), data.ndim)
    matrices = data.transpose([*(axis for axis in range(data.ndim) if axis not in axes), *axes])
    matrices = matrices.cut(-2, max(-k, 0), None, 1).cut(-1, max(k, 0), None, 1)
    *batch, rows, columns = matrices.shape
    length: Size
    if isinstance(rows, int) and isinstance(columns, int):
        length = min(rows, columns)
    else:
        length = g.sizes([rows]).minimum(g.sizes([columns]))
    places = g.arange(length) * g.scalar(columns + 1)
    return matrices.reshape([*batch, product([rows, columns])]).take(-1, places)


def _embedded(vectors: Value, k: int) -> Value:
    """Square matrices of zeros, with the last axis of `vectors` on the diagonal `k`."""
    g, columns = vectors.builder, vectors.pad([max(k, 0)], [max(-k, 0)])
    steps = g.arange(columns.size(-1))
    return g.where(steps.equals(steps.unsqueeze(1) + k), columns.unsqueeze(-2), 0)


@converts("diag", "_np_diag")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if data.ndim == 1:
        return _embedded(data, attrs.k)
    return _diagonals(data, attrs.k, getattr(attrs, "axis1", 0), getattr(attrs, "axis2", 1))


converts("_np_diagflat")(lambda g, data, attrs: _embedded(data.reshape([-1]), attrs.k))
converts("_np_diagonal")(lambda g, data, attrs: _diagonals(data, attrs.offset, attrs.axis1, attrs.axis2))
converts("_linalg_makediag")(lambda g, a, attrs: _embedded(a, attrs.offset))
converts("_linalg_extractdiag")(lambda g, a, attrs: _diagonals(a, attrs.offset))


@converts("_np_trace")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    terms = wide(_diagonals(data, attrs.offset, attrs.axis1, attrs.axis2))
    if terms.known_dims[-1] == 0:
        return g.full(terms.shape[:-1], 0, terms.dtype)
    return terms.reduce("Sum", [-1], keepdims=False)


def _triangle(g: Builder, data: Value, k: int, upper: bool) -> Value:
    matrices = data.expand(data.shape * 2) if data.ndim == 1 else data
    return g("Trilu", wide(matrices), g.scalar(k), upper=int(upper))


converts("_npi_tril")(lambda g, data, attrs: _triangle(g, data, attrs.k, upper=False))
converts("_npi_triu")(lambda g, data, attrs: _triangle(g, data, attrs.k, upper=True))
