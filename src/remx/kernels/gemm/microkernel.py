"""The innermost loop of every matrix product and dense convolution: one tile of sums, held in registers."""

from __future__ import annotations

from collections.abc import Sequence

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.gemm.blocking import LINE_FLOATS
from remx.kernels.values import Index, Pointer, Value

_STREAMS = 4


def unrolling(run: int) -> int:
    """How many steps one turn of the loop takes, for runs of `run` steps."""
    if run <= 11 and run != 8:
        return run
    return 3 if run % 4 and run % 3 == 0 else 4


class Lookahead:
    """Prefetches the weights that come next, in `parts` parts: one for each tile that uses the present ones.

    Weights stream from main memory. Without this the first tile of a panel waits for them, and memory then
    idles during the others.
    """

    def __init__(self, b: Builder, upcoming: Pointer, floats: Index, part: Value, parts: int) -> None:
        self._b = b
        self._parts = parts
        self._next = b.variable(upcoming + part * (floats // parts))

    def advance(self, consumed: int) -> None:
        """Keep pace with a loop that has just used `consumed` weights."""
        step, address = block_count(4 * consumed, self._parts), self._next.value.view("int8")
        for line in range(0, step, 4 * LINE_FLOATS):
            self._b.prefetch(address + line, level=2)
        self._next.value = address + step


class Tile:
    """`height` rows of sums, each starting as the vectors `starts`, against a panel `width` floats wide."""

    def __init__(
        self, b: Builder, height: int, starts: Sequence[Value], width: int, lookahead: Lookahead | None
    ) -> None:
        self._b = b
        self._width = width
        self._lookahead = lookahead
        self._sums = [[b.variable(start) for start in starts] for _ in range(height)]

    @property
    def sums(self) -> list[list[Value]]:
        return [[total.value for total in row] for row in self._sums]

    def accumulate(
        self, rows: Sequence[Pointer], panel: Pointer, run: int, *, step: int = 1, length: Index | None = None
    ) -> None:
        """Add `rows[i][k * step] * panel[k]` to row `i`, for each `k` below `run`.

        A `length` cuts the run short. It must be a multiple of the unrolling wherever `run` is.
        """
        b, unroll = self._b, unrolling(run)
        length = run if length is None else length
        whole = length - length % unroll if run % unroll else length
        with b.loop(0, whole, unroll) as k:
            self._steps([row + k * step for row in rows], panel + k * self._width, unroll, step)
        if run % unroll:
            with b.loop(whole, length) as k:
                self._steps([row + k * step for row in rows], panel + k * self._width, 1, step)

    def accumulate_in_streams(self, rows: Sequence[Pointer], panel: Pointer, run: int) -> None:
        """`accumulate`, taking turns among distant parts of the run.

        It is for long runs of weights that are used once: a core reads several streams from memory a third
        faster than one.
        """
        # An odd number of lines apart, the parts of the rows fall into different sets of the cache.
        part = ((run // (_STREAMS * LINE_FLOATS) - 1) | 1) * LINE_FLOATS
        with self._b.loop(part) as k:
            self._steps([row + k for row in rows], panel + k * self._width, _STREAMS, 1, spacing=part)
        if (done := part * _STREAMS) < run:
            self.accumulate([row + done for row in rows], panel + done * self._width, run - done)

    def _steps(
        self, rows: Sequence[Pointer], panel: Pointer, count: int, step: int, spacing: int = 1
    ) -> None:
        b, sums = self._b, self.sums
        if self._lookahead:
            self._lookahead.advance(count * self._width)
        for k in range(0, count * spacing, spacing):
            weights = [b.load(panel + (k * self._width + j * b.lanes)) for j in range(len(sums[0]))]
            for i, row in enumerate(rows):
                x = b.broadcast(row + k * step)
                sums[i] = [b.fma(x, weight, total) for weight, total in zip(weights, sums[i])]
        for variables, values in zip(self._sums, sums):
            for variable, value in zip(variables, values):
                variable.value = value
