"""Pooling in training: maxima that remember where they were, and the gradient of every kind."""

from __future__ import annotations

import math
from dataclasses import dataclass

from remx.kernels import formula
from remx.kernels.blocks import block_count, each_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, require
from remx.kernels.pool import Pool
from remx.kernels.values import Index, Pointer, Type, Value
from remx.scalar.expr import Expr, inputs_used

_GROUP_VECTORS = 4


@dataclass(frozen=True, eq=False)
class MarkedMaxPool(Kernel):
    """The maxima of `pool`, and dense marks: the row-major position of each within its window.

    The first of equal values wins, and NaN beats any number. A `prologue` is applied to the input on the way
    in: a formula of the element and then of vectors with a value per channel.

    The arguments are the input, the prologue's vectors, the output and the marks.
    """

    pool: Pool
    mark_dtype: str
    prologue: Expr | None = None

    def __post_init__(self) -> None:
        require(self, self.pool.kind == "max", "takes only maxima")
        require(self, not self.pool.has_empty_windows, "needs some input in every window")
        marks = 1 << (Type(self.mark_dtype).bits - 1)
        require(self, math.prod(self.pool.window) <= marks, f"cannot number its window in {self.mark_dtype}")

    @property
    def name(self) -> str:
        return f"marked {self.pool.name}"

    @property
    def arguments(self) -> tuple[str, ...]:
        vectors = 0 if self.prologue is None else max(inputs_used([self.prologue]), default=0)
        return *("float32",) * (2 + vectors), self.mark_dtype

    @property
    def work(self) -> int:
        return 2 * self.pool.work

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        pool, (x, *vectors, out, marks) = self.pool, pointers
        (height, width), (out_height, out_width) = pool.size, pool.out_size
        x_stride, out_stride = pool.x_stride or pool.channels, pool.out_stride or pool.channels
        with b.loop(*b.share(pool.batch * out_height)) as row, b.loop(out_width) as column:
            image = x + row // out_height * (height * width * x_stride)
            y, result = row % out_height, row * out_width + column
            (top, bottom, _), (left, right, _) = pool.span(b, 0, y), pool.span(b, 1, column)

            def block(channel: Index, length: int) -> None:
                parts = pieces(length, b.lanes)
                first = b.splat(_mark(pool, (y, column), (top, left)))
                peaks = [(b.variable(b.constant(-math.inf)), b.variable(first)) for _ in parts]
                with b.loop(top, bottom) as i, b.loop(left, right) as j:
                    pixel, mark = image + (i * width + j) * x_stride, _mark(pool, (y, column), (i, j))
                    for (peak, where), (start, count) in zip(peaks, parts):
                        values = [b.load(pointer + channel + start, count) for pointer in (pixel, *vectors)]
                        (value,) = (
                            values if self.prologue is None else formula.render(b, [self.prologue], values)
                        )
                        wins = (value > peak.value) | value.is_nan()
                        peak.value = b.select(wins, value, peak.value)
                        where.value = b.select(wins, mark, where.value)
                for (peak, where), (start, count) in zip(peaks, parts):
                    b.store(out + result * out_stride + channel + start, peak.value, count)
                    b.store(marks + result * pool.channels + channel + start, where.value, count)

            each_block(b, pool.channels, _GROUP_VECTORS * b.lanes, block)


def _mark(pool: Pool, window: tuple[Value, Value], pixel: tuple[Value, Value]) -> Value:
    """The position of an input pixel within a window."""
    i, j = (pixel[axis] - window[axis] * pool.stride[axis] + pool.pad[axis] for axis in range(2))
    return (i * pool.window[1] + j).to("int32")


@dataclass(frozen=True, eq=False)
class PoolGradient(Kernel):
    """The gradient of the input of `pool`. Each pixel collects from the windows that cover it.

    The arguments are the output's gradient, the marks if `pool` takes maxima, and the input's gradient.
    Gradients have the strides of what they belong to.
    """

    pool: Pool
    mark_dtype: str | None = None

    def __post_init__(self) -> None:
        require(self, (self.pool.kind == "max") == bool(self.mark_dtype), "reads marks for maxima alone")

    @property
    def name(self) -> str:
        return f"gradient of {self.pool.name}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return "float32", *filter(None, [self.mark_dtype]), "float32"

    @property
    def work(self) -> int:
        pool = self.pool
        return pool.work + pool.batch * math.prod(pool.size) * (
            block_count(pool.channels, self.target.lanes) + 10
        )

    def _covering(self, b: Builder, axis: int, position: Value) -> tuple[Value, Value]:
        """Along `axis`, the start and stop of the windows that cover an input."""
        pool = self.pool
        padded, stride = position + pool.pad[axis], pool.stride[axis]
        first = b.maximum((padded - pool.window[axis]) // stride + 1, 0)
        return first, b.minimum(padded // stride + 1, pool.out_size[axis])

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        pool, (gradient, *marks, out) = self.pool, pointers
        (height, width), (out_height, out_width) = pool.size, pool.out_size
        with b.loop(*b.share(pool.batch * height)) as row, b.loop(width) as x:
            image, y = row // height, row % height
            down, across = self._covering(b, 0, y), self._covering(b, 1, x)

            def block(channel: Index, length: int) -> None:
                parts = pieces(length, b.lanes)
                totals = [b.variable(b.zeros()) for _ in parts]
                with b.loop(*down) as i, b.loop(*across) as j:
                    window = (image * out_height + i) * out_width + j
                    source = gradient + window * (pool.out_stride or pool.channels) + channel
                    for total, (start, count) in zip(totals, parts):
                        share = b.load(source + start, count)
                        if marks:
                            chosen = b.load(marks[0] + window * pool.channels + channel + start, count)
                            share = b.select(chosen.to("int32") == _mark(pool, (i, j), (y, x)), share, 0.0)
                        elif pool.kind == "avg":
                            share /= (pool.span(b, 0, i)[2] * pool.span(b, 1, j)[2]).to("float32")
                        total.value += share
                result = out + (row * width + x) * (pool.x_stride or pool.channels) + channel
                for total, (start, count) in zip(totals, parts):
                    b.store(result + start, total.value, count)

            each_block(b, pool.channels, 2 * _GROUP_VECTORS * b.lanes, block)
