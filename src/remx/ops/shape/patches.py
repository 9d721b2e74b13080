"""The windows of a convolution as the columns of a matrix, and back."""

import itertools
import math
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from remx.core.shapes import product
from remx.ops.axes import set_size, tie
from remx.registry import FLOATS, Attrs, Ints, NonNegative, Positive, ShapeSlot, op, require, same

Sizes: TypeAlias = tuple[Positive, ...]


@dataclass(frozen=True)
class _Sweep:
    """How a window moves along one axis."""

    kernel: int
    stride: int
    dilate: int
    pad: int

    @property
    def span(self) -> int:
        return self.dilate * (self.kernel - 1) + 1

    def stops(self, size: int) -> int:
        room = size + 2 * self.pad - self.span
        require(
            room >= 0, f"a window that spans {self.span} does not fit a size of {size} padded by {self.pad}"
        )
        return room // self.stride + 1


def _sweeps(kernel: Ints, stride: Ints, dilate: Ints, pad: Ints) -> list[_Sweep]:
    ndim = len(kernel)
    require(
        ndim and all(len(values) in (0, ndim) for values in (stride, dilate, pad)),
        f"stride {stride}, dilate {dilate} and pad {pad} must be as long as kernel {kernel}, or left out",
    )
    return list(map(_Sweep, kernel, stride or (1,) * ndim, dilate or (1,) * ndim, pad or (0,) * ndim))


def _sweeps_of(attrs: Attrs) -> list[_Sweep]:
    return _sweeps(attrs.kernel, attrs.stride, attrs.dilate, attrs.pad)


def _windows(padded: Tensor, sweeps: list[_Sweep]) -> Tensor:
    """A view of shape (N, C, *kernel, *stops)."""
    for axis, sweep in enumerate(sweeps, 2):
        padded = padded.unfold(axis, sweep.span, sweep.stride)[..., :: sweep.dilate]
    ndim = len(sweeps)
    return padded.permute(0, 1, *range(2 + ndim, 2 + 2 * ndim), *range(2, 2 + ndim))


def _bordered(data: Tensor, sweeps: list[_Sweep], sign: int) -> Tensor:
    widths = [sign * sweep.pad for sweep in reversed(sweeps) for _ in range(2)]
    return torch.nn.functional.pad(data, widths) if any(widths) else data


def _to_columns(data: Tensor, sweeps: list[_Sweep]) -> Tensor:
    return _windows(_bordered(data, sweeps, 1), sweeps).flatten(-len(sweeps)).flatten(1, -2)


def _from_columns(columns: Tensor, sizes: Ints, sweeps: list[_Sweep]) -> Tensor:
    kernel = [sweep.kernel for sweep in sweeps]
    padded = [size + 2 * sweep.pad for size, sweep in zip(sizes, sweeps)]
    total = columns.new_zeros(len(columns), columns.shape[1] // math.prod(kernel), *padded)
    windows = _windows(total, sweeps)
    columns = columns.reshape(windows.shape)
    for tap in itertools.product(*map(range, kernel)):  # within one tap, no two windows meet
        index: tuple[slice | int, ...] = (slice(None), slice(None), *tap)
        windows[index].add_(columns[index])
    return _bordered(total, sweeps, -1)


@op(dtypes=same(FLOATS))
def im2col(
    data: Tensor, *, kernel: Sizes, stride: Sizes = (), dilate: Sizes = (), pad: tuple[NonNegative, ...] = ()
) -> Tensor:
    """Each window of a convolution as a column: (N, C, ...) gives (N, C * prod(kernel), windows)."""
    return _to_columns(data, _sweeps(kernel, stride, dilate, pad))


@im2col.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    sweeps = _sweeps_of(attrs)
    data.require_rank(len(sweeps) + 2)
    stops = [
        None if (size := data[axis]) is None else sweep.stops(size) for axis, sweep in enumerate(sweeps, 2)
    ]
    out.unify((data[0], product([data[1], *attrs.kernel]), product(stops)))


@im2col.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _from_columns(grad, data.shape[2:], _sweeps_of(attrs))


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
    return _from_columns(data, output_size, _sweeps(kernel, stride, dilate, pad))


@col2im.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    sweeps, sizes, taps = _sweeps_of(attrs), attrs.output_size, math.prod(attrs.kernel)
    require(len(sizes) == len(sweeps), f"output_size {sizes} must be as long as kernel {attrs.kernel}")
    data.unify((None, None, math.prod(map(_Sweep.stops, sweeps, sizes))))
    out.unify((None, None, *sizes))
    tie(data, out, [(0, 0)])
    if (rows := data[1]) is not None:
        require(rows % taps == 0, f"data has {rows} rows, no multiple of the kernel's {taps} elements")
        set_size(out, 1, rows // taps)


@col2im.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    return _to_columns(grad, _sweeps_of(attrs))
