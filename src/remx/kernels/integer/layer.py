"""What the integer convolutions share: their geometry, and the way from exact sums to the output."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from remx.kernels.builder import Builder
from remx.kernels.integer.bytes import load_factor, load_floats, load_step, pointee, store_floats
from remx.kernels.kernel import Kernel
from remx.kernels.values import Index, Pointer, Value

Pair = tuple[int, int]
# Writes float32 sums to the output: `(sums, pixel, first channel, count)`.
Writer = Callable[[Value, Index, Index, int], None]


@dataclass(frozen=True)
class Rows:
    """An array's dtype, and the elements from one pixel to the next."""

    dtype: str
    stride: int


@dataclass(frozen=True, eq=False)
class IntegerLayer(Kernel):
    """A convolution of bytes, clipped to `before`, plus the `residual` if any, and clipped to `after`.

    The arguments are the packed weight; its step and the float32 bias for each filter; and the input, the
    residual and the output. Each of those that holds bytes is followed by the two ends of its range.
    """

    batch: int
    size: Pair
    channels: int
    out_size: Pair
    filters: int
    window: Pair
    stride: Pair
    pad: Pair
    dilation: Pair
    groups: int
    x: Rows
    residual: Rows | None
    out: Rows
    before: tuple[float, float]
    after: tuple[float, float]

    @property
    def name(self) -> str:
        return "int8 conv {}x{} of {}x{}x{} to {}".format(
            *self.window, *self.size, self.channels, self.filters
        )

    @property
    def arguments(self) -> tuple[str, ...]:
        found = ["int8", "float32", "float32"]
        for rows in filter(None, (self.x, self.residual, self.out)):
            found += [pointee(rows.dtype), *["float32"] * 2 * (rows.dtype != "float32")]
        return tuple(found)

    @property
    def pixels(self) -> int:
        return self.batch * math.prod(self.out_size)

    @property
    def depth(self) -> int:
        """The products in each sum."""
        return math.prod(self.window) * self.channels // self.groups

    @property
    def work(self) -> int:
        return self.pixels * self.filters * (self.depth + 16) // (2 * self.target.lanes)

    @property
    @abc.abstractmethod
    def weight_layout(self) -> object:
        """Equal for kernels whose `pack` does the same."""

    @abc.abstractmethod
    def pack(self, weight: Tensor) -> Tensor:
        """An int8 weight of shape (filters, channels / groups, *window) as the kernel reads it."""

    @abc.abstractmethod
    def convolve(self, b: Builder, x: Pointer, weight: Pointer, write: Writer) -> None:
        """Pass every sum to `write`."""

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        weight, steps, bias, x, low, high, *rest = pointers
        self.convolve(b, x, weight, self._writer(b, load_step(b, self.x.dtype, low, high), steps, bias, rest))

    def corner(self, pixel: Value) -> tuple[Value, Value, Value]:
        """For an output pixel: its image's offset in the input, and its window's first row and column."""
        row, image = pixel // self.out_size[1], pixel // math.prod(self.out_size)
        top = row % self.out_size[0] * self.stride[0] - self.pad[0]
        left = pixel % self.out_size[1] * self.stride[1] - self.pad[1]
        return image * (math.prod(self.size) * self.x.stride), top, left

    def _writer(
        self, b: Builder, x_step: Value, steps: Pointer, bias: Pointer, rest: Sequence[Pointer]
    ) -> Writer:
        residual, (out, *ends) = self.residual, rest[3 if self.residual else 0 :]
        added_step = load_step(b, residual.dtype, *rest[1:3]) if residual else None
        factor = load_factor(b, self.out.dtype, *ends) if ends else None

        def clipped(values: Value, bounds: tuple[float, float], is_last: bool) -> Value:
            low, high = bounds
            if low > -math.inf and not (is_last and low == 0 and self.out.dtype == "uint8"):  # storing clips
                values = b.maximum(values, low)
            return b.minimum(values, high) if high < math.inf else values

        def write(sums: Value, pixel: Index, channel: Index, count: int) -> None:
            scale, shift = (
                load_floats(b, at + channel, "float32", count, sums.lanes) for at in (steps, bias)
            )
            values = clipped(sums * (scale * x_step) + shift, self.before, residual is None)
            if residual is not None and added_step is not None:
                at = rest[0] + pixel * residual.stride + channel
                values += load_floats(b, at, residual.dtype, count, sums.lanes) * added_step
            values = clipped(values, self.after, True)
            at = out + pixel * self.out.stride + channel
            store_floats(b, at, self.out.dtype, values if factor is None else values * factor, count)

        return write
