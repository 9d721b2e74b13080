"""Two-dimensional pooling, channels last."""

from __future__ import annotations

import math
from dataclasses import dataclass

from remx.kernels.blocks import block_count, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, require, require_small_steps, require_strides
from remx.kernels.reduce import Reduction
from remx.kernels.values import Index, Pointer, Value

_LOWEST = -3.4028234663852886e38


@dataclass(frozen=True, eq=False)
class Pool(Kernel):
    """The "max", "avg" or "sum" of each window of a (batch, height, width, channels) array.

    The arguments are the input and the output. Pairs are (height, width). `x_stride` and `out_stride` are the
    elements from one pixel to the next, if that is not `channels`.

    Windows may hang over the padding, as under MXNet's "full" convention; that part never counts towards an
    average. A window with no input in it gives the lowest finite float32 for "max", and otherwise 0.
    """

    kind: str
    batch: int
    size: tuple[int, int]
    channels: int
    out_size: tuple[int, int]
    window: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    pad: tuple[int, int] = (0, 0)
    count_include_pad: bool = True
    x_stride: int | None = None
    out_stride: int | None = None

    arguments = ("float32", "float32")

    def __post_init__(self) -> None:
        require(self, self.kind in ("max", "avg", "sum"), f"has no kind {self.kind!r}")
        require(self, min(*self.window, *self.stride) > 0, "needs a positive window and stride")
        extents = (self.batch, *self.size, self.channels, *self.out_size, *self.pad)
        require(self, min(extents) >= 0, "has a negative extent")
        require_small_steps(*self.stride, *self.pad)
        require_strides(self, self.channels, self.x_stride, self.out_stride)

    @property
    def name(self) -> str:
        return "{} pool {}x{} of {}x{}x{}".format(self.kind, *self.window, *self.size, self.channels)

    @property
    def work(self) -> int:
        vectors = block_count(self.channels, self.target.lanes)
        return self.batch * math.prod(self.out_size) * (vectors * math.prod(self.window) + 10)

    def span(self, b: Builder, axis: int, position: Value) -> tuple[Value, Value, Value]:
        """Along `axis`: where a window's input starts and stops, and its factor of the average's divisor."""
        start = position * self.stride[axis] - self.pad[axis]
        stop = b.minimum(start + self.window[axis], self.size[axis] + self.pad[axis])
        first, last = b.maximum(start, 0), b.minimum(stop, self.size[axis])
        return first, last, b.maximum(stop - start if self.count_include_pad else last - first, 1)

    @property
    def has_empty_windows(self) -> bool:
        axes = zip(self.size, self.out_size, self.window, self.stride, self.pad)
        return any(
            not size or pad >= window or (n - 1) * step - pad >= size for size, n, window, step, pad in axes
        )

    def load(self, b: Builder, address: Pointer, count: int) -> Value:
        return b.load(address, count)

    def store(self, b: Builder, address: Pointer, values: Value, count: int) -> None:
        b.store(address, values, count)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, out = pointers
        (height, width), (out_height, out_width) = self.size, self.out_size
        x_stride, out_stride = self.x_stride or self.channels, self.out_stride or self.channels
        if not self.channels or not out_height:
            return
        is_long_sum = self.kind != "max" and math.prod(self.window) > 256
        reduction = Reduction(
            b, "max" if self.kind == "max" else "sum", "float64" if is_long_sum else "float32"
        )
        group = b.lanes * (4 if is_long_sum else 8)
        groups = block_count(self.channels, group)

        with b.loop(*b.share(self.batch * out_height * groups)) as task:
            row = task // groups
            image = x + row // out_height * (height * width * x_stride)
            top, bottom, rows = self.span(b, 0, row % out_height)

            def block(channel: Index, length: int) -> None:
                parts = pieces(length, b.lanes)
                with b.loop(out_width) as column:
                    left, right, columns = self.span(b, 1, column)
                    totals = [b.variable(reduction.identity()) for _ in parts]
                    with b.loop(top, bottom) as i, b.loop(left, right) as j:
                        pixel = image + (i * width + j) * x_stride + channel
                        for total, (start, count) in zip(totals, parts):
                            total.value = reduction.combine(total.value, self.load(b, pixel + start, count))
                    for total, (start, count) in zip(totals, parts):
                        result = total.value
                        if self.kind == "avg":
                            result = result / (rows * columns).to(result.dtype)
                        elif self.kind == "max" and self.has_empty_windows:
                            result = b.select((top < bottom) & (left < right), result, _LOWEST)
                        self.store(
                            b, out + (row * out_width + column) * out_stride + channel + start, result, count
                        )

            one_block(b, task % groups, self.channels, group, block)
