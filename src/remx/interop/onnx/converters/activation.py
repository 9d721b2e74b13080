"""Softmax, dropout, and activations with an ONNX node of their own, which runtimes can fuse."""

from __future__ import annotations

import math

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.formulas import aligned
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value
from remx.ops.pointwise.activation import leaky_relu
from remx.registry import Attrs


@converts("softrelu")
def _softplus(g: Builder, data: Value, attrs: Attrs) -> Value:
    return g("Softplus", data.cast(dtypes.widened(data.dtype)))  # ONNX Runtime's float16 kernel overflows


@converts("Activation", keeps_half=True)
def _(g: Builder, data: Value, attrs: Attrs) -> Value | None:
    if attrs.act_type == "softrelu":
        return _softplus(g, data, attrs)
    return g("Relu", data) if attrs.act_type == "relu" else None


@converts("relu", keeps_half=True)
def _(g: Builder, data: Value, attrs: Attrs) -> Value | None:
    return g("Relu", data) if data.dtype.is_floating_point else None


@converts("clip", keeps_half=True)
def _(g: Builder, data: Value, attrs: Attrs) -> Value | None:
    plain = data.dtype.is_floating_point and attrs.a_min <= attrs.a_max
    return g("Clip", data, attrs.a_min, attrs.a_max) if plain else None


@converts("LeakyReLU", keeps_half=True)
def _(g: Builder, data: Value, gamma: Value, attrs: Attrs) -> Value | None:
    if attrs.act_type == "prelu":
        if 1 < gamma.ndim < data.ndim and None in data.known_dims[1:]:
            raise Unsupported("dynamic sizes that decide which axes gamma spans")
        return g("PRelu", *aligned(leaky_relu, attrs, [data, gamma]))
    if attrs.act_type == "rrelu":
        return g("LeakyRelu", data, alpha=(attrs.lower_bound + attrs.upper_bound) / 2)
    node = {"leaky": "LeakyRelu", "elu": "Elu"}.get(attrs.act_type)
    return g(node, data, alpha=float(attrs.slope)) if node else None


@converts("Dropout", keeps_half=True)
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if attrs.mode == "always" and attrs.p > 0:
        raise Unsupported("mode='always'")
    return data


def _shares(g: Builder, op: str, data: Value, attrs: Attrs, kept: Value | None = None) -> Value:
    """`op` over the elements that are `kept`. The others get no weight, even in a row that keeps none."""
    rows = data.cast(dtypes.float64) if getattr(attrs, "dtype", None) is dtypes.float64 else data
    rows = rows if rows.ndim else rows.unsqueeze(0)
    axis, temperature = attrs.axis % rows.ndim, attrs.temperature or 1
    if kept is not None:
        rows = g.where(kept, rows, -math.copysign(math.inf, temperature))
    if 0 < temperature < 1:  # dividing first could overflow
        rows = rows - rows.reduce("Max", [axis])
    result = g(op, rows if temperature == 1 else rows / temperature, axis=axis)
    if kept is not None:
        result = g.where(kept, result, 0 if op == "Softmax" else -math.inf)
    return result if data.ndim else result.squeeze(0)


@converts("softmax")
def _(g: Builder, data: Value, length: Value | None, attrs: Attrs) -> Value:
    if length is None:
        return _shares(g, "Softmax", data, attrs)
    sizes = data.shape or [1]
    axis, limit = attrs.axis % len(sizes), length.cast(dtypes.int64)
    steps = g.arange(sizes[axis]).unsqueeze(*range(1, len(sizes) - axis))
    return _shares(g, "Softmax", data, attrs, steps < (limit.unsqueeze(axis) if data.ndim > 1 else limit))


@converts("masked_softmax")
def _(g: Builder, data: Value, mask: Value, attrs: Attrs) -> Value:
    return _shares(g, "Softmax", data, attrs, mask.cast(dtypes.boolean))


@converts("masked_log_softmax")
def _(g: Builder, data: Value, mask: Value, attrs: Attrs) -> Value:
    return _shares(g, "LogSoftmax", data, attrs, mask.cast(dtypes.boolean))


converts("log_softmax")(lambda g, data, attrs: _shares(g, "LogSoftmax", data, attrs))
converts("softmin")(lambda g, data, attrs: _shares(g, "Softmax", -data, attrs))


@converts("SoftmaxActivation")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if not data.ndim:
        return g("Softmax", data.unsqueeze(0)).squeeze(0)
    return g("Softmax", data, axis=1 if attrs.mode == "channel" else -1)


@converts("softmax_cross_entropy")
def _(g: Builder, data: Value, label: Value, attrs: Attrs) -> Value:
    chosen = g("GatherElements", g("LogSoftmax", data), label.cast(dtypes.int64).unsqueeze(1), axis=1)
    return -chosen.reduce("Sum", [0], keepdims=False)
