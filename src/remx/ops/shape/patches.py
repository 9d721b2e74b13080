"""The windows of a convolution as the columns of a matrix, and back."""

import itertools
import math
from typing import TypeAlias

import torch
from torch import Tensor

from remx.core.shapes import product
from remx.ops.axes import set_size, tie
from remx.ops.nn.window import Window, check_window, make_window
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

Sizes: TypeAlias = tuple[Positive, ...]


def _window_of(attrs: Attrs) -> Window:
    return check_window(make_window(attrs.kernel, attrs.stride, attrs.pad, attrs.dilate), any_rank=True)


def _patches(padded: Tensor, window: Window) -> Tensor:
    """A view of shape (N, C, *kernel, *windows)."""
    rank = window.rank
    for axis in range(rank):
        padded = padded.unfold(2 + axis, window.extent(axis), window.stride[axis])[
            ..., :: window.dilate[axis]
        ]
    return padded.permute(0, 1, *range(2 + rank, 2 + 2 * rank), *range(2, 2 + rank))


def _bordered(data: Tensor, window: Window, sign: int) -> Tensor:
    widths = [sign * pad for pad in reversed(window.pad) for _ in range(2)]
    return torch.nn.functional.pad(data, widths) if any(widths) else data


def _to_columns(data: Tensor, window: Window) -> Tensor:
    return _patches(_bordered(data, window, 1), window).flatten(-window.rank).flatten(1, -2)


def _from_columns(columns: Tensor, sizes: Ints, window: Window) -> Tensor:
    padded = [size + 2 * pad for size, pad in zip(sizes, window.pad)]
    total = columns.new_zeros(len(columns), columns.shape[1] // math.prod(window.kernel), *padded)
    patches = _patches(total, window)
    columns = columns.reshape(patches.shape)
    for tap in itertools.product(*map(range, window.kernel)):  # within one tap, no two windows meet
        index: tuple[slice | int, ...] = (slice(None), slice(None), *tap)
        patches[index].add_(columns[index])
    return _bordered(total, window, -1)


@op(dtypes=same(FLOATS))
def im2col(
    data: Tensor, *, kernel: Sizes, stride: Sizes = (), dilate: Sizes = (), pad: tuple[NonNegative, ...] = ()
) -> Tensor:
    """Each window of a convolution as a column: (N, C, ...) gives (N, C * prod(kernel), windows)."""
    return _to_columns(data, make_window(kernel, stride, pad, dilate))


@im2col.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    window = _window_of(attrs)
    data.require_rank(window.rank + 2)
    stops = [
        None if (size := data[2 + axis]) is None else window.count(axis, size) for axis in range(window.rank)
    ]
    out.unify((data[0], product([data[1], *attrs.kernel]), product(stops)))


@im2col.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _from_columns(grad, data.shape[2:], _window_of(attrs))


@op(dtypes=same(FLOATS))
def col2im(
    data: Tensor,
    *,
    output_size: Sizes,
    kernel: Sizes,
    stride: Sizes = (),
    dilate: Sizes = (),
    pad: tuple[NonNegative, ...] = (),
) -> Tensor:
    """The columns of `im2col` put back into (N, C, *output_size), and added where windows overlap."""
    return _from_columns(data, output_size, make_window(kernel, stride, pad, dilate))


@col2im.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    window, sizes, taps = _window_of(attrs), attrs.output_size, math.prod(attrs.kernel)
    require(len(sizes) == window.rank, f"output_size {sizes} must be as long as kernel {attrs.kernel}")
    data.unify((None, None, math.prod(itertools.starmap(window.count, enumerate(sizes)))))
    out.unify((None, None, *sizes))
    tie(data, out, [(0, 0)])
    if (rows := data[1]) is not None:
        require(rows % taps == 0, f"data has {rows} rows, no multiple of the kernel's {taps} elements")
        set_size(out, 1, rows // taps)


@col2im.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _to_columns(grad, _window_of(attrs))
