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


def _shares(g: Builder, op: str, data: Value, attrs: Attrs, length: Value | None = None) -> Value:
    rows = data.cast(dtypes.float64) if attrs.dtype is dtypes.float64 else data
    rows = rows if rows.ndim else rows.unsqueeze(0)
    axis = attrs.axis % rows.ndim
    if attrs.temperature not in (None, 1):
        if 0 < attrs.temperature < 1 and length is None:  # dividing first could overflow
            rows = rows - rows.reduce("Max", [axis])
        rows = rows / attrs.temperature
    if length is None:
        result = g(op, rows, axis=axis)
    else:
        steps = g.arange(rows.size(axis)).unsqueeze(*range(1, rows.ndim - axis))
        limit = length.cast(dtypes.int64)
        inside = steps < (limit.unsqueeze(axis) if rows.ndim > 1 else limit)
        result = g.where(inside, g(op, g.where(inside, rows, -math.inf), axis=axis), 0)
    return result if data.ndim else result.squeeze(0)


@converts("softmax")
def _(g: Builder, data: Value, length: Value | None, attrs: Attrs) -> Value:
    return _shares(g, "Softmax", data, attrs, length)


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
