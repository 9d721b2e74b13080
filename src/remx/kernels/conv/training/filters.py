"""Moving between an OIHW weight in memory and one vector of channels for each tap."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from remx.kernels.blocks import block_count, pieces
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import ConvSpec
from remx.kernels.gemm.blocking import LINE_FLOATS
from remx.kernels.transpose import transposed
from remx.kernels.values import Index, Pointer, Value

# Up to this many taps are moved element by element, which then beats transposing a square.
_FEW_TAPS = 2
_STEPS_AHEAD = 8


@dataclass(frozen=True)
class Filters:
    """A weight as a matrix of `taps`. Vectors lie along `columns`, and products sum over `depth`."""

    columns: int
    depth: int
    taps: int
    column_stride: int
    depth_stride: int

    @classmethod
    def of(cls, spec: ConvSpec) -> Self:
        """The weight as the convolution uses it: a column is a filter."""
        depth = spec.channels // spec.groups
        return cls(spec.filters, depth, spec.taps, depth * spec.taps, spec.taps)

    @property
    def swapped(self) -> Filters:
        """The same memory with filters and channels exchanged, as the gradient of the data uses it."""
        return Filters(self.depth, self.columns, self.taps, self.depth_stride, self.column_stride)

    def cycles(self, lanes: int) -> int:
        """About how long it takes to read all of it."""
        return block_count(self.columns, lanes) * self.depth * (lanes + 4 * self.taps)

    def read_panel(
        self,
        b: Builder,
        weight: Pointer,
        panel: Index,
        width: int,
        put: Callable[[Value, Value, list[Value]], None],
    ) -> None:
        """Call `put(step, column, taps)` for each step of the depth and each vector of a panel.

        `column` counts from the panel's first. Lanes past the last column repeat it.
        """
        with b.loop(self.depth) as step:
            start = weight + step * self.depth_stride
            if self.depth_stride > self.column_stride:  # too far apart for the processor to follow
                ahead = start + panel * (width * self.column_stride) + _STEPS_AHEAD * self.depth_stride
                with b.loop(0, width * self.column_stride, LINE_FLOATS) as line:
                    b.prefetch(ahead + line, level=2)
            with b.loop(0, width, b.lanes) as column:
                put(step, column, self._load(b, start, column + panel * width, self.columns % width > 0))

    def _load(self, b: Builder, start: Pointer, first: Value, may_overhang: bool) -> list[Value]:
        offsets: list[Index]
        if may_overhang:
            last = self.columns - 1
            offsets = [b.minimum(first + lane, last) * self.column_stride for lane in range(b.lanes)]
        else:
            start += first * self.column_stride
            if self.column_stride == 1:
                return [b.load(start)]
            offsets = [lane * self.column_stride for lane in range(b.lanes)]
        taps = []
        for tap, count in pieces(self.taps, b.lanes):
            if count <= _FEW_TAPS:
                taps += [b.gather(start + (tap + i), offsets) for i in range(count)]
            else:
                taps += transposed(b, [b.load(start + offset + tap, count) for offset in offsets])[:count]
        return taps

    def write(
        self, b: Builder, weight: Pointer, step: Index, column: Index, count: int, taps: Sequence[Value]
    ) -> None:
        """Store the first `count` lanes of `taps`, which start at `column`."""
        start = weight + step * self.depth_stride + column * self.column_stride
        for tap, length in pieces(self.taps, b.lanes):
            part = list(taps[tap : tap + length])
            if length <= _FEW_TAPS:
                for lane in range(count):
                    for i, vector in enumerate(part):
                        b.store(start + (lane * self.column_stride + tap + i), vector[lane])
            else:
                for lane, run in enumerate(transposed(b, part + part[-1:] * (b.lanes - length))[:count]):
                    b.store(start + (lane * self.column_stride + tap), run, length)
