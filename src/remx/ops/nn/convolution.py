"""Convolution and its transpose."""

import math
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.ops.axes import require_filled
from remx.ops.nn.window import (
    Layout,
    Window,
    check_layout,
    check_window,
    from_layout,
    is_channels_last,
    join_axes,
    make_window,
    split_axes,
    to_layout,
)
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

Tuning: TypeAlias = Literal["fastest", "limited_workspace", "off"] | None


@op("Convolution", "_npx_convolution", dtypes=same(FLOATS), omit={"bias": "no_bias"}, native_bfloat16=True)
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    num_filter: Positive,
    num_group: Positive = 1,
    workspace: NonNegative = 1024,
    no_bias: bool = False,
    cudnn_tune: Tuning = None,
    cudnn_off: bool = False,
    layout: Layout = None,
) -> Tensor:
    """Slide `num_filter` filters over one, two or three spatial axes, without flipping them.

    `data` is (batch, channels, *spatial) and `weight` is (num_filter, channels / num_group, *kernel). In a
    layout that ends in C, the channels of both come last. Each spatial size becomes
    (size + 2 * pad - dilate * (kernel - 1) - 1) // stride + 1.
    """
    window = make_window(kernel, stride, pad, dilate)
    if num_group == 1 and not is_channels_last(layout) and _is_thin_product(data, weight, window):
        filters, pixels = weight.flatten(1).expand(len(data), -1, -1), data.flatten(2)
        result = torch.bmm(filters, pixels) if bias is None else torch.baddbmm(bias[:, None], filters, pixels)
        return result.unflatten(2, data.shape[2:])
    return _convolve(data, weight, bias, window, num_group, layout)


convolution_v1 = op("Convolution_v1", dtypes=same(FLOATS), omit={"bias": "no_bias"})(convolution.compute)


@op(
    "Deconvolution", "_npx_deconvolution", dtypes=same(FLOATS), omit={"bias": "no_bias"}, native_bfloat16=True
)
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: Ints,
    stride: Ints = (),
    dilate: Ints = (),
    pad: Ints = (),
    adj: Ints = (),
    target_shape: Ints = (),
    num_filter: Positive,
    num_group: Positive = 1,
    workspace: NonNegative = 512,
    no_bias: bool = True,
    cudnn_tune: Tuning = None,
    cudnn_off: bool = False,
    layout: Layout = None,
) -> Tensor:
    """The transpose of `Convolution`: every input position adds a scaled filter to the output.

    `weight` is (channels, num_filter / num_group, *kernel). Each spatial size becomes
    (size - 1) * stride + dilate * (kernel - 1) + 1 - 2 * pad + adj. A `target_shape` gives the output's
    spatial sizes directly, and replaces `pad` and `adj`.
    """
    window = make_window(kernel, stride, pad, dilate)
    window, adj = cropping(window, adj, target_shape, split_axes(data.shape, layout)[2])
    return _convolve(data, weight, bias, window, num_group, layout, adj)


def _is_thin_product(data: Tensor, weight: Tensor, window: Window) -> bool:
    """Whether this is a 1x1 convolution so cheap that oneDNN's reordering of the data would outweigh it."""
    pointwise = max(*window.kernel, *window.stride) == 1 and not any(window.pad)
    return pointwise and data.is_cpu and weight.numel() <= 128 * 128 and math.prod(data.shape[2:]) >= 32 * 32


def _is_large_volume(data: Tensor, weight: Tensor) -> bool:
    """Whether this 3-D convolution is worth oneDNN.

    ATen judges by the first four axes alone, and unfolds a single clip, which takes four times as long.
    """
    large = data.ndim == 5 and data.numel() >= 1 << 15 and math.prod(weight.shape[2:]) > 1
    return large and data.is_cpu and data.dtype is torch.float32 and torch.backends.mkldnn.is_available()


def _convolve(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int,
    layout: Layout,
    adj: Ints = (),
) -> Tensor:
    """A convolution, or with `adj` a transposed one."""
    data, weight = from_layout(data, layout), from_layout(weight, layout)
    if not adj and _is_large_volume(data, weight):
        steps = (window.pad, window.stride, window.dilate, groups)
        return to_layout(
            torch.mkldnn_convolution(data.contiguous(), weight.contiguous(), bias, *steps), layout
        )
    result = torch.convolution(
        data,
        weight,
        bias,
        window.stride,
        window.pad,
        window.dilate,
        bool(adj),
        adj or (0,) * window.rank,
        groups,
    )
    return to_layout(result, layout)


def _uncropped(window: Window, sizes: Ints) -> list[int]:
    return [(size - 1) * window.stride[axis] + window.extent(axis) for axis, size in enumerate(sizes)]


def cropping(window: Window, adj: Ints, target_shape: Ints, sizes: Ints) -> tuple[Window, Ints]:
    """What a transposed convolution takes off both ends, and what it gives back at the far one."""
    if not any(target_shape):
        return window, adj if any(adj) else (0,) * window.rank
    full = _uncropped(window, sizes)
    excess = [size - target for size, target in zip(full, target_shape)]
    require(min(excess) >= 0, f"target_shape is {target_shape}, but the output is at most {tuple(full)}")
    pad = tuple((extra + 1) // 2 for extra in excess)
    return Window(window.kernel, window.stride, pad, window.dilate), tuple(extra % 2 for extra in excess)


def _shared_shapes(
    data: ShapeSlot, weight: ShapeSlot, bias: ShapeSlot | None, out: ShapeSlot, attrs: Attrs
) -> tuple[Window, int | None, tuple[int | None, ...]]:
    """What holds in both directions. Returns the window, and the channels and spatial sizes of `data`."""
    window = check_window(make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate))
    check_layout(attrs.layout, window.rank)
    for slot in (data, weight, out):
        slot.require_rank(window.rank + 2)
    if bias is not None:
        bias.unify((attrs.num_filter,))
    unknown = (None,) * window.rank
    data.unify(join_axes(out[0], None, unknown, attrs.layout))
    out.unify(join_axes(data[0], attrs.num_filter, unknown, attrs.layout))
    assert data.dims is not None
    _, channels, sizes = split_axes(data.dims, attrs.layout)
    require_filled(data)
    for name, number in (("num_filter", attrs.num_filter), ("the number of channels", channels or 0)):
        require(
            number % attrs.num_group == 0, f"{name}, {number}, is no multiple of num_group, {attrs.num_group}"
        )
    return window, channels, sizes


@convolution.shapes
@convolution_v1.shapes
def _(data: ShapeSlot, weight: ShapeSlot, bias: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    window, channels, sizes = _shared_shapes(data, weight, bias, out, attrs)
    layout = attrs.layout
    weight.unify(join_axes(attrs.num_filter, channels and channels // attrs.num_group, window.kernel, layout))
    out.unify(
        join_axes(None, None, [size and window.count(axis, size) for axis, size in enumerate(sizes)], layout)
    )
    assert out.dims is not None
    # With a larger stride, several input sizes give the same output.
    implied = [
        count + window.extent(axis) - 1 - 2 * window.pad[axis] if count and window.stride[axis] == 1 else None
        for axis, count in enumerate(split_axes(out.dims, layout)[2])
    ]
    data.unify(join_axes(None, None, implied, layout))


@deconvolution.shapes
def _(data: ShapeSlot, weight: ShapeSlot, bias: ShapeSlot | None, out: ShapeSlot, attrs: Attrs) -> None:
    window, channels, sizes = _shared_shapes(data, weight, bias, out, attrs)
    weight.unify(join_axes(channels, attrs.num_filter // attrs.num_group, window.kernel, attrs.layout))
    for name in ("adj", "target_shape"):
        values = getattr(attrs, name)
        require(
            not any(values) or (len(values) == window.rank and min(values) >= 0),
            f"{name} is {values}, but must have {window.rank} sizes, none negative",
        )
    known = tuple(size for size in sizes if size is not None)
    if len(known) < window.rank:
        return
    window, adj = cropping(window, attrs.adj, attrs.target_shape, known)
    require(
        all(extra < stride for extra, stride in zip(adj, window.stride)),
        f"adj must be less than stride {window.stride}, but the attributes make it {adj}",
    )
    counts = [size - 2 * pad + extra for size, pad, extra in zip(_uncropped(window, known), window.pad, adj)]
    require(min(counts) > 0, f"pad {window.pad} leaves nothing of the output")
    out.unify(join_axes(None, None, counts, attrs.layout))
