"""Sums, means and extremes along one axis."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

from remx.kernels.blocks import block_count, each_block, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, require
from remx.kernels.values import Index, Pointer, Value

_IDENTITIES = {"sum": 0.0, "max": -math.inf, "min": math.inf}


@dataclass(frozen=True)
class Reduction:
    """The "sum", "max" or "min" of float32 vectors, accumulated in `dtype`. NaN wins."""

    b: Builder
    kind: str
    dtype: str = "float32"

    def identity(self) -> Value:
        return self.b.constant(_IDENTITIES[self.kind], self.dtype, self.b.lanes)

    def combine(self, x: Value, y: Value) -> Value:
        x, y = x.to(self.dtype), y.to(self.dtype)
        if self.kind == "sum":
            return x + y
        return self.b.maximum(x, y) if self.kind == "max" else self.b.minimum(x, y)

    def along(self, count: int, term: Callable[[Index, int], Value]) -> Value:
        """The scalar result over `count` elements. `term(start, length)` gives a vector of them."""
        b = self.b
        totals = [b.variable(self.identity()) for _ in range(min(block_count(count, b.lanes), 4) or 1)]

        def block(start: Index, length: int) -> None:
            parts = pieces(length, b.lanes)
            values = b.interleave(lambda part: term(start + part[0], part[1]), parts)
            for total, value, (_, used) in zip(totals, values, parts):
                if used < b.lanes:
                    value = b.select(b.first_lanes(used), value, _IDENTITIES[self.kind])
                total.value = self.combine(total.value, value)

        each_block(b, count, len(totals) * b.lanes, block)
        return b.fold(functools.reduce(self.combine, [total.value for total in totals]), self.combine)


@dataclass(frozen=True, eq=False)
class Reduce(Kernel):
    """The "sum", "mean", "max" or "min" over the middle axis of a contiguous (outer, axis, inner) array.

    The arguments are the input and the (outer, inner) output. Sums are accumulated in float64.
    """

    kind: str
    outer: int
    axis: int
    inner: int

    arguments = ("float32", "float32")

    def __post_init__(self) -> None:
        require(self, self.kind in ("sum", "mean", "max", "min"), f"has no kind {self.kind!r}")
        require(self, min(self.outer, self.axis, self.inner) >= 0, "has a negative extent")
        require(self, self.axis or self.kind in ("sum", "mean"), f"cannot take the {self.kind} of nothing")

    @property
    def name(self) -> str:
        return f"{self.kind} {self.outer}x{self.axis}x{self.inner}"

    @property
    def work(self) -> int:
        return self.outer * (self.axis * self.inner // 4 + 20)

    @property
    def _columns(self) -> int:
        """How many of the inner elements are reduced together, in registers."""
        return 4 * self.target.lanes

    @property
    def _segment(self) -> int:
        """How much of the axis one task takes. It does not depend on the threads, so neither do the bits."""
        tasks = max(self.outer * block_count(self.inner, self._columns), 1)
        shortest = block_count(16_384, max(min(self.inner, self._columns), 1))
        return max(block_count(self.axis, block_count(64, tasks)), shortest)

    @property
    def _segments(self) -> int:
        return block_count(self.axis, self._segment)

    def scratch_bytes(self, threads: int) -> int:
        return 8 * self.outer * self._segments * self.inner if self._segments > 1 else 0

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, out = pointers
        if not self.outer or not self.inner:
            return
        if self._segments <= 1:
            return self._stage(b, x, out, self.axis, 0)
        partial = b.scratch.view("float64")
        self._stage(b, x, partial, self.axis, self._segment)
        b.barrier()
        self._stage(b, partial, out, self._segments, 0)

    def _stage(self, b: Builder, x: Pointer, out: Pointer, axis: int, segment: int) -> None:
        """Reduce each `segment` elements of the axis to one; or, if that is 0, all of it to the result."""
        is_sum = self.kind in ("sum", "mean")
        reduction = Reduction(b, "sum", "float64") if is_sum else Reduction(b, self.kind)
        segments = block_count(axis, segment) if segment else 1
        groups, inner = block_count(self.inner, self._columns), self.inner

        def finish(at: Pointer, total: Value, count: int) -> None:
            b.store(at, total / self.axis if self.kind == "mean" and not segment else total, count)

        with b.loop(*b.share(self.outer * segments * groups)) as task:
            part, group = task // groups, task % groups
            source, result = x + part // segments * (axis * inner), out + part * inner

            def row(first: Index, steps: int) -> None:
                total = reduction.along(
                    steps, lambda i, count: b.load(source + first + i, count, lanes=b.lanes)
                )
                finish(result, total, 1)

            def columns(first: Index, steps: int) -> None:
                def block(start: Index, length: int) -> None:
                    parts = pieces(length, b.lanes)
                    totals = [b.variable(reduction.identity()) for _ in parts]
                    with b.loop(steps) as step:
                        at = source + (first + step) * inner + start
                        if groups > 1:
                            # Steps are too far apart for the processor to guess the next group's lines.
                            for line in range(0, length, 16):
                                b.prefetch(at + (length + line), level=2)
                        for total, (i, count) in zip(totals, parts):
                            total.value = reduction.combine(total.value, b.load(at + i, count, lanes=b.lanes))
                    for total, (i, count) in zip(totals, parts):
                        finish(result + start + i, total.value, count)

                one_block(b, group, inner, self._columns, block)

            body = row if inner == 1 else columns
            if segment:
                one_block(b, part % segments, axis, segment, body)
            else:
                body(0, axis)
