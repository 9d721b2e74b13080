"""Normalizations. A graph is exported for prediction, so batch normalization uses its stored statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value
from remx.registry import Attrs


def _per_channel(vector: Value, ndim: int, axis: int = 1) -> Value:
    return vector.unsqueeze(*range(1, ndim - axis))


def _batch_norm(g: Builder, data: Value, *rest: Any) -> list[Value]:
    gamma, beta, mean, variance, attrs = rest
    gamma = g.full(gamma.shape, 1, gamma.dtype) if attrs.fix_gamma else gamma
    axis = getattr(attrs, "axis", 1) % data.ndim
    rows = data.move(axis, 1) if data.ndim > 1 else data.unsqueeze(0)
    result = g("BatchNormalization", rows, gamma, beta, mean, variance, epsilon=attrs.eps)
    # The older operators, which have no axis, give the variance itself.
    spread = 1 / g("Sqrt", variance + attrs.eps) if hasattr(attrs, "axis") else variance
    return [result.move(1, axis) if data.ndim > 1 else result.squeeze(0), mean, spread]


converts("BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm")(_batch_norm)


@converts("_contrib_BatchNormWithReLU")
def _(g: Builder, *arguments: Any) -> list[Value]:
    result, *statistics = _batch_norm(g, *arguments)
    return [g("Relu", result), *statistics]


def _standardized(g: Builder, data: Value, axes: Sequence[int], eps: float) -> tuple[Value, Value, Value]:
    """The result, the mean and the deviation."""
    mean = data.reduce("Mean", axes)
    centred = data - mean
    deviation = g("Sqrt", (centred * centred).reduce("Mean", axes) + eps)
    return centred / deviation, mean, deviation


@converts("LayerNorm")
def _(g: Builder, data: Value, gamma: Value, beta: Value, attrs: Attrs) -> Value | list[Value]:
    axis = attrs.axis % data.ndim
    if axis == data.ndim - 1 and not attrs.output_mean_var:
        return g("LayerNormalization", data, gamma, beta, epsilon=attrs.eps)
    result, *statistics = _standardized(g, data, [axis], attrs.eps)
    return [result * _per_channel(gamma, data.ndim, axis) + _per_channel(beta, data.ndim, axis), *statistics]


@converts("GroupNorm")
def _(g: Builder, data: Value, gamma: Value, beta: Value, attrs: Attrs) -> list[Value]:
    batch = data.size(0)
    result, *statistics = _standardized(g, data.reshape([batch, attrs.num_groups, -1]), [2], attrs.eps)
    result = result.reshape([batch, gamma.size(0), -1]) * gamma.unsqueeze(1) + beta.unsqueeze(1)
    return [result.reshape(data.shape), *(item.squeeze(2) for item in statistics)]


@converts("InstanceNorm")
def _(g: Builder, data: Value, gamma: Value, beta: Value, attrs: Attrs) -> Value:
    return g("InstanceNormalization", data, gamma, beta, epsilon=attrs.eps)


@converts("L2Normalization")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[attrs.mode]
    return data / g("Sqrt", (data * data).reduce("Sum", axes) + attrs.eps)


@converts("LRN")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return g(
        "LRN",
        data,
        alpha=float(attrs.alpha),
        beta=float(attrs.beta),
        bias=float(attrs.knorm),
        size=attrs.nsize,
    )


@converts("_image_to_tensor")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    return data.move(-1, -3).cast(dtypes.float32) / 255


@converts("_image_normalize")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    if not data.dtype.is_floating_point:
        raise Unsupported("integer pixels")
    mean, std = (g.constant(np.reshape(item, (-1, 1, 1)), data.dtype) for item in (attrs.mean, attrs.std))
    return (data - mean) / std
