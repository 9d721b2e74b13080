"""Stacking and splitting."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import as_operator, converts
from remx.interop.onnx.value import Value, alike
from remx.ops.numpy.shape import with_axes
from remx.registry import Attrs


def _at_least(arrays: Sequence[Value], ndim: int) -> list[Value]:
    def lifted(x: Value) -> Value:
        marked = with_axes((None,) * x.ndim, ndim)
        return x.unsqueeze(*(axis for axis, size in enumerate(marked) if size == 1))

    return list(map(lifted, arrays))


def _stacked(g: Builder, data: Sequence[Value], ndim: int, axis: int) -> Value:
    parts = alike(_at_least(data, ndim))
    return g.concat(parts, min(axis, parts[0].ndim - 1))


converts("_np_atleast_1d")(lambda g, arrays, attrs: _at_least(arrays, 1))
converts("_np_atleast_2d")(lambda g, arrays, attrs: _at_least(arrays, 2))
converts("_np_atleast_3d")(lambda g, arrays, attrs: _at_least(arrays, 3))
converts("_npi_vstack")(lambda g, data, attrs: _stacked(g, data, 2, 0))
converts("_npi_hstack")(lambda g, data, attrs: _stacked(g, data, 1, 1))
converts("_npi_dstack")(lambda g, data, attrs: _stacked(g, data, 3, 2))


@converts("_npi_column_stack")
def _(g: Builder, data: Sequence[Value], attrs: Attrs) -> Value:
    return _stacked(g, [x.unsqueeze(1) if x.ndim == 1 else x for x in data], 2, 1)


def _split(g: Builder, data: Value, axis: int, attrs: Attrs) -> list[Value]:
    if not attrs.sections:  # the indices may go backwards or past the end, which Split refuses
        return [data.cut(axis, begin, end, 1) for begin, end in pairwise((*attrs.indices, None))]
    parts: list[Value] = as_operator("SliceChannel", g, data, num_outputs=attrs.sections, axis=axis)
    return parts


converts("_npi_split")(lambda g, data, attrs: _split(g, data, attrs.axis, attrs))
converts("_npi_hsplit")(lambda g, data, attrs: _split(g, data, min(1, data.ndim - 1), attrs))
converts("_npi_dsplit")(lambda g, data, attrs: _split(g, data, 2, attrs))
