"""What the integer convolutions share: their arguments, and the way from exact sums to the output."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor

from remx.kernels.builder import Builder
from remx.kernels.conv.spec import ConvSpec
from remx.kernels.integer.bytes import load_factor, load_floats, load_step, pointee, store_floats
from remx.kernels.kernel import Kernel
from remx.kernels.values import Index, Pointer, Value

# Given `(first channel, count, lanes)`, gives what writes a vector of float32 sums: `(pixel, sums)`.
Writer = Callable[[Index, int, int], Callable[[Index, Value], None]]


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

    spec: ConvSpec
    x_dtype: str
    residual: Rows | None
    out_dtype: str
    before: tuple[float, float]
    after: tuple[float, float]

    @property
    def name(self) -> str:
        return f"int8 {self.method} {self.spec.label}"

    @property
    def arguments(self) -> tuple[str, ...]:
        found = ["int8", "float32", "float32"]
        added = [self.residual.dtype] if self.residual else []
        for dtype in (self.x_dtype, *added, self.out_dtype):
            found += [pointee(dtype), *["float32"] * 2 * (dtype != "float32")]
        return tuple(found)

    @property
    def flops(self) -> int:
        return self.spec.flops

    @property
    @abc.abstractmethod
    def method(self) -> str:
        """The name of the algorithm."""

    @property
    @abc.abstractmethod
    def weight_layout(self) -> object:
        """Equal for kernels whose `pack` does the same."""

    @abc.abstractmethod
    def pack(self, weight: Tensor) -> Tensor:
        """An int8 weight of the spec's shape, as the kernel reads it."""

    @abc.abstractmethod
    def convolve(self, b: Builder, x: Pointer, weight: Pointer, writer: Writer) -> None:
        """Write every sum through `writer`."""

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        weight, steps, bias, x, low, high, *rest = pointers
        self.convolve(b, x, weight, self._writer(b, load_step(b, self.x_dtype, low, high), steps, bias, rest))

    def _writer(
        self, b: Builder, x_step: Value, steps: Pointer, bias: Pointer, rest: Sequence[Pointer]
    ) -> Writer:
        residual, (out, *ends) = self.residual, rest[3 if self.residual else 0 :]
        added_step = load_step(b, residual.dtype, *rest[1:3]) if residual else None
        factor = load_factor(b, self.out_dtype, *ends) if ends else None

        def clipped(values: Value, bounds: tuple[float, float], is_last: bool) -> Value:
            low, high = bounds
            if low > -math.inf and not (is_last and low == 0 and self.out_dtype == "uint8"):  # storing clips
                values = b.maximum(values, low)
            return b.minimum(values, high) if high < math.inf else values

        def writer(channel: Index, count: int, lanes: int) -> Callable[[Index, Value], None]:
            scale = load_floats(b, steps + channel, "float32", count, lanes) * x_step
            shift = load_floats(b, bias + channel, "float32", count, lanes)

            def write(pixel: Index, sums: Value) -> None:
                values = clipped(sums * scale + shift, self.before, residual is None)
                if residual is not None and added_step is not None:
                    at = rest[0] + pixel * residual.stride + channel
                    values += load_floats(b, at, residual.dtype, count, lanes) * added_step
                values = clipped(values, self.after, True)
                at = out + pixel * self.spec.output_stride + channel
                store_floats(b, at, self.out_dtype, values if factor is None else values * factor, count)

            return write

        return writer
