"""Sliding windows: convolution and pooling."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from remx.core import dtypes
from remx.interop.onnx.builder import Builder, Unsupported
from remx.interop.onnx.translation import converts
from remx.interop.onnx.value import Value
from remx.ops.nn.convolution import cropping
from remx.ops.nn.pooling import pooling_window
from remx.ops.nn.window import Window, is_channels_last, make_window
from remx.registry import Attrs


def _channels_first(data: Value, attrs: Attrs) -> Value:
    return data.move(-1, 1) if is_channels_last(getattr(attrs, "layout", None)) else data


def _in_layout(data: Value, attrs: Attrs) -> Value:
    return data.move(1, -1) if is_channels_last(getattr(attrs, "layout", None)) else data


def _geometry(window: Window) -> dict[str, Any]:
    return {
        "kernel_shape": window.kernel,
        "strides": window.stride,
        "dilations": window.dilate,
        "pads": window.pad * 2,
    }


@converts("Convolution", "Convolution_v1", keeps_half=True)
def _(g: Builder, data: Value, weight: Value, bias: Value | None, attrs: Attrs) -> Value:
    geometry = _geometry(make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate))
    inputs = [_channels_first(data, attrs), _channels_first(weight, attrs), *filter(None, [bias])]
    return _in_layout(g("Conv", *inputs, group=attrs.num_group, **geometry), attrs)


@converts("Deconvolution", keeps_half=True)
def _(g: Builder, data: Value, weight: Value, bias: Value | None, attrs: Attrs) -> Value:
    inputs = [_channels_first(data, attrs), _channels_first(weight, attrs), *filter(None, [bias])]
    sizes: Any = inputs[0].known_dims[2:]
    if any(attrs.target_shape) and None in sizes:
        raise Unsupported("a target_shape for dynamic sizes")
    window = make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate)
    window, adj = cropping(window, attrs.adj, attrs.target_shape, sizes)
    result = g("ConvTranspose", *inputs, group=attrs.num_group, output_padding=adj, **_geometry(window))
    return _in_layout(result, attrs)


def _overhang(data: Value, window: Window, convention: str) -> list[int]:
    """The further padding at the far ends with which rounding down counts the convention's windows."""
    extra = []
    for size, kernel, stride, pad in zip(data.known_dims[2:], window.kernel, window.stride, window.pad):
        if convention == "full":
            extra.append(stride - 1 if size is None else (kernel - size - 2 * pad) % stride)
        else:
            extra.append(kernel - 1 if convention == "same" else 0)
    return extra


def _pool_windows(g: Builder, data: Value, window: Window, kind: str, attrs: Attrs) -> Value:
    extra = _overhang(data, window, attrs.pooling_convention)
    after = [pad + more for pad, more in zip(window.pad, extra)]
    steps = {"kernel_shape": window.kernel, "strides": window.stride}
    within = all(pad < kernel for pad, kernel in zip(after, window.kernel))  # ONNX pads no further
    with_pad = getattr(attrs, "count_include_pad", None) is not False
    if kind == "max" and within:
        return g("MaxPool", data, pads=[*window.pad, *after], **steps)
    if kind == "max":
        return g("MaxPool", data.pad(window.pad, after, np.finfo(dtypes.to_numpy(data.dtype)).min), **steps)
    if kind == "avg" and within and not (with_pad and any(extra)):
        return g("AveragePool", data, pads=[*window.pad, *after], count_include_pad=int(with_pad), **steps)
    mean, area = g("AveragePool", data.pad(window.pad, after), **steps), math.prod(window.kernel)
    if kind != "avg":
        return mean * area
    counted = g.full([1, 1, *data.shape[2:]], 1, data.dtype).pad(window.pad, window.pad, with_pad)
    return mean / g("AveragePool", counted.pad([0] * window.rank, extra), **steps).maximum(1 / area)


def _pool(g: Builder, data: Value, window: Window, kind: str, attrs: Attrs) -> Value:
    if not attrs.global_pool:
        return _pool_windows(g, data, window, kind, attrs)
    if kind in ("max", "avg"):
        return g("GlobalMaxPool" if kind == "max" else "GlobalAveragePool", data)
    return data.reduce("Sum", range(2, data.ndim))


@converts("Pooling")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    data = _channels_first(data, attrs)
    power = attrs.p_value if attrs.pool_type == "lp" else 1
    window = pooling_window(attrs.kernel, attrs.stride, attrs.pad)
    result = _pool(g, g("Pow", data, power) if power > 1 else data, window, attrs.pool_type, attrs)
    if power > 1:
        result = g("Sign", result) * g("Pow", g("Abs", result), 1 / power)
    return _in_layout(result, attrs)


@converts("Pooling_v1")
def _(g: Builder, data: Value, attrs: Attrs) -> Value:
    window = pooling_window(attrs.kernel, attrs.stride, attrs.pad)
    if attrs.global_pool:
        return _pool(g, data, window, attrs.pool_type, attrs)
    kind = "max" if attrs.pool_type == "max" else "sum"
    result = _pool(
        g, data.pad(window.pad, window.pad), make_window(window.kernel, window.stride), kind, attrs
    )
    return result / math.prod(window.kernel) if attrs.pool_type == "avg" else result
