"""Matrix products, the fully connected layer and attention."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from remx.core import dtypes
from remx.interop.onnx.builder import Builder
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value
from remx.registry import Attrs


def _transposed(matrices: Value, wanted: bool = True) -> Value:
    return matrices.move(-1, -2) if wanted else matrices


def _scaled(data: Value, factor: float) -> Value:
    return data if factor == 1 else data * factor


@converts("FullyConnected", keeps_half=True)
def _(g: Builder, data: Value, weight: Value, bias: Value | None, attrs: Attrs) -> Value:
    rows = g("Flatten", data) if attrs.flatten and data.ndim != 2 else data
    biases = [] if bias is None else [bias.reshape([attrs.num_hidden])]
    if rows.ndim == 2:
        return g("Gemm", rows, weight, *biases, transB=1)
    return sum(biases, rows @ _transposed(weight))


def contracted(left: Value, right: Value) -> Value:
    """The sum over the last axis of `left` and the first of `right`."""
    if right.ndim <= 2:
        return left @ right
    return (left @ right.reshape([right.size(0), -1])).reshape([*left.shape[:-1], *right.shape[1:]])


@converts("dot", keeps_half=True)
def _(g: Builder, lhs: Value, rhs: Value, attrs: Attrs) -> Value:
    return contracted(
        lhs.move(0, -1) if attrs.transpose_a else lhs, rhs.move(-1, 0) if attrs.transpose_b else rhs
    )


@converts("_np_dot", keeps_half=True)
def _(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    return contracted(a, b.move(-2, 0) if b.ndim > 2 else b) if a.ndim and b.ndim else a * b


converts("_npi_matmul", keeps_half=True)(lambda g, a, b, attrs: a @ b)


@converts("batch_dot", keeps_half=True)
def _(g: Builder, lhs: Value, rhs: Value, attrs: Attrs) -> Value:
    return _transposed(lhs, attrs.transpose_a) @ _transposed(rhs, attrs.transpose_b)


@converts("_linalg_gemm2")
def _gemm2(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    left, right = a.move(attrs.axis, -2), b.move(attrs.axis, -2)
    result = _transposed(left, attrs.transpose_a) @ _transposed(right, attrs.transpose_b)
    return _scaled(result, attrs.alpha).move(-2, attrs.axis)


@converts("_linalg_gemm")
def _(g: Builder, a: Value, b: Value, c: Value, attrs: Attrs) -> Value:
    result = _gemm2(g, a, b, attrs)
    return result + _scaled(c, attrs.beta) if attrs.beta else result


@converts("_linalg_syrk")
def _(g: Builder, a: Value, attrs: Attrs) -> Value:
    return _scaled(_transposed(a, attrs.transpose) @ _transposed(a, not attrs.transpose), attrs.alpha)


@converts("_linalg_trmm")
def _(g: Builder, a: Value, b: Value, attrs: Attrs) -> Value:
    factor = _transposed(g("Trilu", a, upper=int(not attrs.lower)), attrs.transpose)
    return _scaled(b @ factor if attrs.rightside else factor @ b, attrs.alpha)


converts("_linalg_det")(lambda g, a, attrs: g("Det", a))


@converts("khatri_rao")
def _(g: Builder, args: Sequence[Value], attrs: Attrs) -> Value:
    return reduce(lambda left, right: (left.unsqueeze(1) * right).reshape([-1, right.size(1)]), args)


@converts("_contrib_div_sqrt_dim")
def _over_root_of_width(g: Builder, data: Value, attrs: Attrs) -> Value:
    data = data if data.dtype.is_floating_point else data.cast(dtypes.float64)
    return data / g("Sqrt", g.scalar(data.size(-1), data.dtype))


def _part(projections: Value, heads: int, parts: int, part: int) -> Value:
    """The queries, keys or values, as (batch * heads, time, width)."""
    time, batch, features = projections.shape
    split = projections.reshape([time, batch * heads, parts, features // (heads * parts)])
    return split.take(2, part).move(0, 1)


def _mixed(attention: Value, values: Value, heads: int) -> Value:
    mixed = (attention @ values).move(0, 1)
    return mixed.reshape([mixed.size(0), -1, heads * mixed.size(2)])


@converts("_contrib_interleaved_matmul_selfatt_qk")
def _(g: Builder, projections: Value, attrs: Attrs) -> Value:
    queries, keys = (_part(projections, attrs.heads, 3, part) for part in (0, 1))
    return _over_root_of_width(g, queries, attrs) @ _transposed(keys)


@converts("_contrib_interleaved_matmul_selfatt_valatt")
def _(g: Builder, projections: Value, attention: Value, attrs: Attrs) -> Value:
    return _mixed(attention, _part(projections, attrs.heads, 3, 2), attrs.heads)


@converts("_contrib_interleaved_matmul_encdec_qk")
def _(g: Builder, queries: Value, keys_values: Value, attrs: Attrs) -> Value:
    scaled = _over_root_of_width(g, _part(queries, attrs.heads, 1, 0), attrs)
    return scaled @ _transposed(_part(keys_values, attrs.heads, 2, 0))


@converts("_contrib_interleaved_matmul_encdec_valatt")
def _(g: Builder, keys_values: Value, attention: Value, attrs: Attrs) -> Value:
    return _mixed(attention, _part(keys_values, attrs.heads, 2, 1), attrs.heads)
