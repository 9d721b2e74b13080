"""Normalizations along the last axis: softmax, layer normalization and local response normalization."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

from remx.kernels import maths
from remx.kernels.access import load_at, store_at
from remx.kernels.blocks import block_count, each_block, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.floats import sqrt
from remx.kernels.kernel import Kernel, require, require_strides
from remx.kernels.reduce import Reduction
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class _RowKernel(Kernel):
    """Work on `rows` rows of `width` float32 elements, each apart from the others."""

    rows: int
    width: int

    def _require_layout(self, *strides: int | None) -> None:
        require(self, min(self.rows, self.width) >= 0, "has a negative extent")
        require_strides(self, self.width, *strides)

    @property
    def name(self) -> str:
        return f"{super().name} {self.rows}x{self.width}"

    @property
    def work(self) -> int:
        return self.rows * (12 * self.width // self.target.lanes + 10)

    def _row(self, base: Pointer, row: Index, stride: int | None) -> Pointer:
        return base + row * (stride or self.width)

    def _fill(self, b: Builder, out: Pointer, vector: Callable[[Index, int], Value]) -> None:
        """Write a row. `vector(start, length)` gives each piece of it."""

        def block(start: Index, length: int) -> None:
            parts = pieces(length, b.lanes)
            values = b.interleave(lambda part: vector(start + part[0], part[1]), parts)
            for (i, count), value in zip(parts, values):
                b.store(out + start + i, value, count)

        each_block(b, self.width, 4 * b.lanes, block)

    def _normalizer(
        self, b: Builder, row: Pointer, eps: float
    ) -> tuple[Callable[[Index, int], Value], Value]:
        """Pieces of `(row - mean) * factor`, and that factor."""

        def square(i: Index, count: int) -> Value:
            deviation = b.load(row + i, count).to("float64") - mean
            return deviation * deviation

        total = Reduction(b, "sum", "float64")
        mean = total.along(self.width, lambda i, count: b.load(row + i, count)) / self.width
        variance = total.along(self.width, square) / self.width
        # Halves cannot overflow when they are subtracted, and two words keep the digits of a large mean.
        high = (mean * 0.5).to("float32")
        low = (mean * 0.5 - high.to("float64")).to("float32")
        double = (2 / sqrt(variance + eps)).to("float32")
        return lambda i, count: (b.fma(b.load(row + i, count), 0.5, -high) - low) * double, double * 0.5


@dataclass(frozen=True, eq=False)
class Softmax(_RowKernel):
    """The softmax of `x * scale` along each row, or with `log` its logarithm.

    The arguments are `x` and `out`, which may be the same memory. The strides are the elements from one row
    to the next, if that is not `width`. A row with NaN or +inf in it, or with nothing but -inf, gives NaN.
    """

    scale: float = 1.0
    log: bool = False
    x_stride: int | None = None
    out_stride: int | None = None

    arguments = ("float32", "float32")

    def __post_init__(self) -> None:
        self._require_layout(self.x_stride, self.out_stride)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, out = pointers
        if self.width > 4:
            with b.loop(*b.share(self.rows)) as row:
                self._one_row(b, self._row(x, row, self.x_stride), self._row(out, row, self.out_stride))
        elif self.width:
            with b.loop(*b.share(block_count(self.rows, b.lanes))) as number:
                one_block(b, number, self.rows, b.lanes, functools.partial(self._row_per_lane, b, x, out))

    def _one_row(self, b: Builder, x: Pointer, out: Pointer) -> None:
        def scaled(i: Index, count: int) -> Value:
            return b.load(x + i, count) * self.scale

        peak = Reduction(b, "max").along(self.width, scaled)

        def exponential(i: Index, count: int) -> Value:
            value = maths.exp_nonpositive(scaled(i, count) - peak)
            if not self.log:
                b.store(out + i, value, count)
            return value

        accumulator = "float64" if self.width > 1024 else "float32"
        total = Reduction(b, "sum", accumulator).along(self.width, exponential).to("float32")
        if self.log:
            offset = maths.log(total)
            self._fill(b, out, lambda i, count: scaled(i, count) - peak - offset)
        else:
            factor = 1 / total
            self._fill(b, out, lambda i, count: b.load(out + i, count) * factor)

    def _row_per_lane(self, b: Builder, x: Pointer, out: Pointer, first: Index, count: int) -> None:
        """Rows this short, such as a detector's two scores for each anchor, would leave most lanes idle."""
        x, out = self._row(x, first, self.x_stride), self._row(out, first, self.out_stride)
        reads, writes = (
            [i * (step or self.width) for i in range(count)] for step in (self.x_stride, self.out_stride)
        )
        columns = [load_at(b, x + j, reads, b.lanes) * self.scale for j in range(self.width)]
        peak = functools.reduce(b.maximum, columns)
        exponentials = b.interleave(lambda column: maths.exp_nonpositive(column - peak), columns)
        total = functools.reduce(operator.add, exponentials)
        for j, (column, exponential) in enumerate(zip(columns, exponentials)):
            store_at(
                b, out + j, writes, column - peak - maths.log(total) if self.log else exponential / total
            )


@dataclass(frozen=True, eq=False)
class LayerNorm(_RowKernel):
    """`(x - mean) / sqrt(variance + eps) * gamma + beta` along each row.

    The arguments are `x`, `gamma`, `beta` and `out`, which may be the memory of `x`. The strides are the
    elements from one row to the next, if that is not `width`. The statistics take two passes in float64, so
    no finite row overflows.
    """

    eps: float = 1e-5
    x_stride: int | None = None
    out_stride: int | None = None

    arguments = ("float32",) * 4

    def __post_init__(self) -> None:
        self._require_layout(self.x_stride, self.out_stride)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, gamma, beta, out = pointers
        with b.loop(*b.share(self.rows)) as row:
            source, result = self._row(x, row, self.x_stride), self._row(out, row, self.out_stride)
            normalized, _ = self._normalizer(b, source, self.eps)
            self._fill(
                b, result, lambda i, n: b.fma(normalized(i, n), b.load(gamma + i, n), b.load(beta + i, n))
            )


@dataclass(frozen=True, eq=False)
class LayerNormBackward(_RowKernel):
    """The gradient of `LayerNorm`, whose statistics it works out again while the row is in cache.

    The arguments are `x`, `gamma` and the result's gradient; then the gradient of `x`, and the terms whose
    column sums are the gradient of `gamma`. All are contiguous, and none overlap.
    """

    eps: float = 1e-5

    arguments = ("float32",) * 5

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        gamma = pointers[1]
        with b.loop(*b.share(self.rows)) as row:
            x, _, grad, out, terms = (self._row(pointer, row, None) for pointer in pointers)
            normalized, factor = self._normalizer(b, x, self.eps)

            def scaled(i: Index, count: int) -> Value:
                return b.load(grad + i, count) * b.load(gamma + i, count)

            def aligned(i: Index, count: int) -> Value:
                term = b.load(grad + i, count) * normalized(i, count)
                b.store(terms + i, term, count)
                return term * b.load(gamma + i, count)

            total = Reduction(b, "sum", "float64" if self.width > 1024 else "float32")
            shift, slope = (
                (total.along(self.width, term) / self.width).to("float32") for term in (scaled, aligned)
            )
            self._fill(b, out, lambda i, n: (scaled(i, n) - b.fma(normalized(i, n), slope, shift)) * factor)


@dataclass(frozen=True, eq=False)
class LRN(_RowKernel):
    """`x / (knorm + alpha / size * s) ** beta`, where `s` sums the squares of the `size` nearest channels.

    A row is a pixel and `width` is its channels; `size` is odd. The arguments are `x` and `out`, which may
    be the same memory. The strides are the elements from one pixel to the next, if that is not `width`.
    """

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    knorm: float = 2.0
    x_stride: int | None = None
    out_stride: int | None = None

    arguments = ("float32", "float32")

    def __post_init__(self) -> None:
        self._require_layout(self.x_stride, self.out_stride)
        require(self, self.size > 0 and self.size % 2, f"needs an odd size, not {self.size}")

    @property
    def _reach(self) -> int:
        return min(self.size // 2, self.width)

    @property
    def _padded_width(self) -> int:
        return 16 * block_count(self.width + 2 * self._reach + self.target.lanes, 16)

    def scratch_bytes(self, threads: int) -> int:
        return 4 * self._padded_width * threads

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, out = pointers
        squares = b.scratch + b.thread * self._padded_width
        with b.loop(0, self._padded_width, b.lanes) as i:
            b.store(squares + i, b.zeros())
        with b.loop(*b.share(self.rows)) as row:
            source = self._row(x, row, self.x_stride)

            def square(i: Index, count: int) -> Value:
                value = b.load(source + i, count)
                return value * value

            def normalized(i: Index, count: int) -> Value:
                window = [b.load(squares + i + j) for j in range(2 * self._reach + 1)]
                energy = b.fma(functools.reduce(operator.add, window), self.alpha / self.size, self.knorm)
                if self.beta == 0.75:
                    return b.load(source + i, count) / (sqrt(energy) * sqrt(sqrt(energy)))
                return b.load(source + i, count) / maths.pow(energy, energy.like(self.beta))

            self._fill(b, squares + self._reach, square)
            self._fill(b, self._row(out, row, self.out_stride), normalized)
