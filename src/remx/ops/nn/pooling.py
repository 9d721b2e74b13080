"""Pooling over sliding windows."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from remx.ops.axes import require_filled
from remx.ops.nn.window import (
    Layout,
    Window,
    check_layout,
    check_window,
    from_layout,
    join_axes,
    make_window,
    split_axes,
    to_layout,
)
from remx.ops.shortcuts import Shortcuts
from remx.registry import FLOATS, Attrs, Ints, ShapeSlot, op, require, same

# ATen's CPU pooling is vectorized across channels alone. From this many on, transposing pays for itself.
_VECTOR_CHANNELS = 16


@op("Pooling", "_npx_pooling", dtypes=same(FLOATS))
def pooling(
    data: Tensor,
    *,
    kernel: Ints = (),
    pool_type: Literal["avg", "lp", "max", "sum"] = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: Literal["full", "same", "valid"] = "valid",
    stride: Ints = (),
    pad: Ints = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: Layout = None,
) -> Tensor:
    """Reduce each window over one, two or three spatial axes to its maximum, mean, sum or `lp` value.

    `stride` is 1 by default. A spatial size becomes (size + 2 * pad - kernel) / stride + 1, rounded down
    by the convention `valid` and up by `full`; `same` (1-D max pooling) gives size / stride, rounded up.
    With `global_pool` the window is all of the spatial axes.

    `lp` is sum(x ** p) ** (1 / p) for a `p_value` of 1, 2 or 3. The mean counts padding unless
    `count_include_pad` is False. A window that holds no data gives 0, or for `max` the lowest finite number.
    """
    data = from_layout(data, layout)
    power = p_value if pool_type == "lp" and p_value else 1
    if power > 1:
        # Powers of float32 values overflow and underflow long before their root would.
        data = data.double() ** power
    if global_pool:
        result = _pool_all(data, pool_type)
    else:
        window = pooling_window(kernel, stride, pad)
        counts = [_count(window, axis, size, pooling_convention) for axis, size in enumerate(data.shape[2:])]
        if pool_type == "max":
            result = _maxima(data, window, counts)
        else:
            result = _sums(data, window, counts, pool_type == "avg", count_include_pad is not False)
    return to_layout(_root(result, power) if power > 1 else result, layout)


@op("Pooling_v1", dtypes=same(FLOATS))
def pooling_v1(
    data: Tensor,
    *,
    kernel: Ints = (),
    pool_type: Literal["avg", "max", "sum"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["full", "valid"] = "valid",
    stride: Ints = (),
    pad: Ints = (),
) -> Tensor:
    """The older `Pooling`. It pads with zeros even for `max`, and its mean divides by the whole kernel."""
    if any(pad) and not global_pool:
        data = functional.pad(data, [margin for margin in pad[len(kernel) - 1 :: -1] for _ in range(2)])
    by_kernel = pool_type == "avg" and not global_pool
    result = pooling(
        data,
        kernel=kernel,
        pool_type="sum" if by_kernel else pool_type,
        global_pool=global_pool,
        pooling_convention=pooling_convention,
        stride=stride,
    )
    return result / math.prod(kernel) if by_kernel else result


def pooling_window(kernel: Ints, stride: Ints, pad: Ints) -> Window:
    """Unlike convolution, pooling passes over strides and pads beyond the kernel's axes."""
    return make_window(kernel, stride[: len(kernel)], pad[: len(kernel)])


@pooling.shapes
@pooling_v1.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    layout, convention = getattr(attrs, "layout", None), attrs.pooling_convention
    if attrs.pool_type == "lp":
        require(
            attrs.p_value in (1, 2, 3), f"lp pooling needs a p_value of 1, 2 or 3, but it is {attrs.p_value}"
        )
    if not attrs.global_pool:
        window = check_window(pooling_window(attrs.kernel, attrs.stride, attrs.pad))
        data.require_rank(window.rank + 2)
        if convention == "same":
            require(
                window.rank == 1 and attrs.pool_type == "max" and not any(attrs.pad),
                "the convention 'same' is for 1-D max pooling without a pad",
            )
    if data.dims is None:
        return
    require(3 <= len(data.dims) <= 5, f"data must have 3, 4 or 5 axes, but has shape {data.dims}")
    check_layout(layout, len(data.dims) - 2)
    batch, channels, sizes = split_axes(data.dims, layout)
    require_filled(data)
    counts = [
        1 if attrs.global_pool else size and _count(window, axis, size, convention)
        for axis, size in enumerate(sizes)
    ]
    out.unify(join_axes(batch, channels, counts, layout))
    assert out.dims is not None
    data.unify(join_axes(*split_axes(out.dims, layout)[:2], sizes, layout))


def _count(window: Window, axis: int, size: int, convention: str) -> int:
    if convention == "same":
        return -(-size // window.stride[axis])
    return window.count(axis, size, round_up=convention == "full")


def _pool_all(data: Tensor, pool_type: str) -> Tensor:
    axes = tuple(range(2, data.ndim))
    if pool_type == "max" and data.requires_grad:
        # amax would share the gradient among ties, where pooling gives it to the first.
        return data.flatten(2).max(2).values.reshape(*data.shape[:2], *(1,) * len(axes))
    if pool_type == "max":
        return data.amax(axes, keepdim=True)
    return data.mean(axes, keepdim=True) if pool_type == "avg" else data.sum(axes, keepdim=True)


def _root(total: Tensor, power: int) -> Tensor:
    # The root's slope at 0 is infinite; this gives it the gradient 0.
    return total.sign() * total.abs().masked_fill(total == 0, 1) ** (1 / power)


def _for_aten(data: Tensor) -> Tensor:
    if data.is_cpu and data.ndim == 4 and data.shape[1] >= _VECTOR_CHANNELS:
        return data.contiguous(memory_format=torch.channels_last)
    return data


def _aten_rounding(data: Tensor, window: Window, counts: Sequence[int]) -> bool | None:
    """The `ceil_mode` with which ATen visits exactly these windows, or None if neither does."""
    overhangs = False
    for size, count, kernel, stride, pad in zip(
        data.shape[2:], counts, window.kernel, window.stride, window.pad
    ):
        last = (count - 1) * stride - pad
        if 2 * pad > kernel or last >= size or kernel > size:
            return None
        if last + kernel > size + pad:
            overhangs = True
    full = [window.count(axis, size, overhangs) for axis, size in enumerate(data.shape[2:])]
    return overhangs if full == list(counts) else None


def _padded(data: Tensor, window: Window, counts: Sequence[int], value: float) -> Tensor:
    """`data` extended or cut so that the windows lie wholly inside it."""
    ends: list[int] = []
    for size, count, kernel, stride, pad in zip(
        data.shape[2:], counts, window.kernel, window.stride, window.pad
    ):
        ends = [pad, (count - 1) * stride + kernel - pad - size, *ends]
    return functional.pad(data, ends, value=value)


def _coverage(data: Tensor, window: Window, counts: Sequence[int], with_pad: bool) -> Tensor:
    """How many elements each window holds."""
    lengths = []
    for axis, (size, count) in enumerate(zip(data.shape[2:], counts)):
        start = torch.arange(count, device=data.device) * window.stride[axis] - window.pad[axis]
        margin = window.pad[axis] * with_pad
        length = (start + window.kernel[axis]).clamp(max=size + margin) - start.clamp(min=-margin)
        lengths.append(length.clamp(min=0).reshape(count, *(1,) * (window.rank - 1 - axis)))
    return reduce(torch.mul, lengths)


def _maxima(data: Tensor, window: Window, counts: Sequence[int]) -> Tensor:
    pool: Callable[..., Tensor] = getattr(torch, f"max_pool{window.rank}d")
    ceil_mode = _aten_rounding(data, window, counts)
    if (result := Shortcuts.pool(data, window, counts, is_max=True)) is None:
        data = _for_aten(data)
        if ceil_mode is None:
            result = pool(_padded(data, window, counts, -math.inf), window.kernel, window.stride)
        else:
            result = pool(data, window.kernel, window.stride, window.pad, ceil_mode=ceil_mode)
    if ceil_mode is not None:  # then every window holds data
        return result
    return result.masked_fill(_coverage(data, window, counts, False) == 0, torch.finfo(data.dtype).min)


def _sums(data: Tensor, window: Window, counts: Sequence[int], average: bool, with_pad: bool) -> Tensor:
    if window.rank == 1:  # ATen's 1-D pooling cannot sum
        flat = make_window((1, *window.kernel), (1, *window.stride), (0, *window.pad))
        return _sums(data.unsqueeze(2), flat, (1, *counts), average, with_pad).squeeze(2)
    if (result := Shortcuts.pool(data, window, counts, is_max=False)) is None:
        data, pool = _for_aten(data), functional.avg_pool2d if window.rank == 2 else functional.avg_pool3d
        if (ceil_mode := _aten_rounding(data, window, counts)) is not None:
            divisor = None if average else 1
            return pool(data, window.kernel, window.stride, window.pad, ceil_mode, with_pad, divisor)
        result = pool(_padded(data, window, counts, 0), window.kernel, window.stride, divisor_override=1)
    return result / _coverage(data, window, counts, with_pad).clamp(min=1) if average else result
