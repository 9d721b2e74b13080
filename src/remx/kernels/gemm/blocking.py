"""How a matrix product is cut up: register tiles, blocks of tiles that stay in cache, and their cost."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.target import Target
from remx.kernels.values import Index, Value

LINE_FLOATS = 16
# Bytes a cycle that one core draws from main memory while its neighbours do the same.
MEMORY_RATE = 7


def round_up(count: int, size: int) -> int:
    return block_count(count, size) * size


def odd_lines(floats: int) -> int:
    """`floats` rounded up to an odd number of cache lines. Rows that far apart use every set of a cache."""
    return round_up(floats, LINE_FLOATS) | LINE_FLOATS


def preferred_stride(channels: int) -> int:
    """The fastest distance between rows or pixels of `channels` floats, for a caller that can choose it.

    Rows a multiple of a kilobyte apart evict each other from the first cache. That costs a depthwise
    convolution up to half its speed, and a matrix product a few percent.
    """
    return channels if channels % 256 else odd_lines(channels)


@dataclass(frozen=True)
class Tiling:
    """A `rows` x `columns` result, cut into `tiles` strips of rows and into panels `vectors` registers wide.

    Strips differ in height by one row at most, the taller ones first, so that none is a slow sliver.
    """

    rows: int
    columns: int
    lanes: int
    tiles: int
    vectors: int

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def panels(self) -> int:
        return block_count(self.columns, self.width)

    @property
    def height(self) -> int:
        """The rows in the tallest strip."""
        return block_count(self.rows, self.tiles)

    @property
    def heights(self) -> list[tuple[int, int, int]]:
        """Each height that occurs, with the start and stop of the strips that have it."""
        short, taller = divmod(self.rows, self.tiles)
        return [(short + 1, 0, taller)] * (taller > 0) + [(short, taller, self.tiles)]

    @property
    def widths(self) -> list[tuple[int, int, int]]:
        """Each number of columns that a panel has, with the start and stop of the panels that have it."""
        whole, rest = divmod(self.columns, self.width)
        return [(self.width, 0, whole)] * (whole > 0) + [(rest, whole, whole + 1)] * (rest > 0)

    @property
    def cycles(self) -> float:
        """The time for one step along the summed axis, over the whole result."""
        return sum(
            _step_cycles(height, block_count(width, self.lanes)) * (stop - start) * (right - left)
            for height, start, stop in self.heights
            for width, left, right in self.widths
        )

    def first_row(self, b: Builder, tile: Value) -> Value:
        short, taller = divmod(self.rows, self.tiles)
        return tile * short + (b.minimum(tile, taller) if taller else 0)

    def tile_at(self, b: Builder, row: Value) -> Value:
        """The inverse of `first_row`."""
        short, taller = divmod(self.rows, self.tiles)
        return b.maximum(row // (short + 1), (row - taller) // short)

    def each_tile(self, b: Builder, first: Index, last: Index) -> Iterator[tuple[Value, Value, int]]:
        """Loop over the strips from `first` to `last`, giving each one's index, first row and height."""
        for height, start, stop in self.heights:
            with b.loop(b.maximum(first, start), b.minimum(last, stop)) as tile:
                yield tile, tile * height + start, height


def _step_cycles(height: int, vectors: int) -> float:
    # Two multiply-adds and two loads a cycle, and four cycles before an accumulator is ready again. The small
    # terms stand for cache traffic, and for the address registers and cache ways that tall tiles run out of.
    busiest = max(height * vectors / 2, (height + vectors) / 2, 4)
    return busiest + 0.05 * height + 0.25 * vectors + 0.15 * max(height - 8, 0)


@functools.lru_cache(maxsize=1024)
def choose_tiling(rows: int, columns: int, target: Target, only: int | None = None) -> Tiling:
    """The fastest tiling whose accumulators, one row of a panel and one broadcast fit in registers.

    `only` fixes how many vectors wide a panel is.
    """
    options = []
    for vectors in [only] if only else range(1, min(block_count(columns, target.lanes), 6) + 1):
        # LLVM spills when it is left no slack in a large register file.
        tallest = min((min(target.vector_registers, 30) - vectors - 1) // vectors, 12)
        for height in {tallest, min(tallest, 8)}:
            options.append(Tiling(rows, columns, target.lanes, block_count(rows, height), vectors))

    def cost(tiling: Tiling) -> tuple[float, int, int]:
        # A narrow last panel doubles the code and unbalances the threads.
        return tiling.cycles * (1 + 0.03 * len(tiling.widths)), tiling.vectors, tiling.tiles

    return min(options, key=cost)


def block_tiles(tiling: Tiling, row_floats: int, depth: int, target: Target) -> int:
    """How many strips share one pass over the panels, if each row reads `row_floats` of the left operand."""
    weights_stay = 4 * depth * tiling.columns <= target.l2_bytes // 2
    if weights_stay:
        most = min(max(target.l2_bytes // 4 // (4 * row_floats * tiling.height), 4), 16)
    elif tiling.tiles <= 40 and tiling.rows <= tiling.columns:
        # One block, so threads divide the panels and each weight comes from memory once.
        return tiling.tiles
    else:
        most = min(max(target.l2_bytes // 2 // (4 * row_floats * tiling.height), 8), 40)
    return block_count(tiling.tiles, round_up(block_count(tiling.tiles, most), 2))


def overlapped(compute: float, weight_bytes: int) -> float:
    """The cycles for arithmetic that runs while its weights are prefetched from main memory."""
    memory = weight_bytes / MEMORY_RATE
    return max(compute, memory) + 0.25 * min(compute, memory)
