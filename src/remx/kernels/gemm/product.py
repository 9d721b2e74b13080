"""The loops around the microkernel, shared by matrix products and direct convolutions.

    for each group, and each block of rows:    the left operand is made ready, and stays in cache
      for each panel of columns:
        for each chunk of the summed axis:     the panel's chunk stays in cache
          for each strip of rows:              a tile of sums stays in registers

Each thread takes a consecutive share of the tiles. The order of each sum depends on the shapes alone.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.epilogue import Output, each_vector
from remx.kernels.gemm.blocking import LINE_FLOATS, Tiling, overlapped, round_up
from remx.kernels.gemm.microkernel import Lookahead, Tile, unrolling
from remx.kernels.target import Target
from remx.kernels.values import Index, Pointer, Value

# For a segment of the summed axis, where each row of a tile starts.
Segments: TypeAlias = Callable[[Value], Sequence[Pointer]]
# The same, given the tile's first row and its height.
Rows: TypeAlias = Callable[[Value, int], Segments]
# Makes a block of the left operand ready, given the group and the start and stop of the rows.
Left: TypeAlias = Callable[[Value, Value, Value], Rows]
# A packed chunk of a panel, given the group, the panel, its columns, and the chunk's start and length.
Right: TypeAlias = Callable[[Value, Value, int, Index, Index], Pointer]


@dataclass(frozen=True)
class Product:
    """`groups` products of one shape, whose summed axis is `segments` runs of `run` elements, `step` apart.

    `block` counts the strips in a block of rows. `streams` says that the panels lie in order in memory.
    """

    tiling: Tiling
    groups: int
    segments: int
    run: int
    block: int
    target: Target
    step: int = 1
    streams: bool = True

    @property
    def depth(self) -> int:
        return self.segments * self.run

    @property
    def block_rows(self) -> int:
        return self.block * self.tiling.height

    @property
    def chunk(self) -> int:
        """The steps in a chunk: whole segments, or whole turns of the loop if there is one segment."""
        if self._is_memory_bound:
            return self.depth
        unit = self.run if self.segments > 1 else unrolling(self.run)
        chunks = block_count(4 * self.depth * self.tiling.width, self.target.l2_bytes // 4)
        return min(round_up(block_count(self.depth, chunks), unit), self.depth)

    @property
    def cycles(self) -> int:
        tiling = self.tiling
        stores = tiling.rows * block_count(tiling.columns, tiling.lanes)
        compute = tiling.cycles * (self.depth + self.segments) + 2 * stores
        return int(self.groups * overlapped(compute, 4 * self.depth * tiling.columns))

    @property
    def scratch_floats(self) -> int:
        """What `emit` needs for each thread."""
        return round_up(self.block_rows * self.tiling.width, LINE_FLOATS)

    def packed(self, weights: Pointer) -> Right:
        """The right operand, for weights from `pack_panels`."""
        tiling = self.tiling
        return lambda group, panel, _, start, length: (
            weights + ((group * tiling.panels + panel) * self.depth + start) * tiling.width
        )

    def emit(
        self,
        b: Builder,
        left: Left,
        right: Right,
        output: Callable[[Value], Output],
        scratch: Pointer,
        *,
        alone: bool = False,
    ) -> None:
        """Write the loops. `output` gives the result of a group. A thread that is `alone` does every tile."""
        tiling = self.tiling
        blocks, per_group = block_count(tiling.tiles, self.block), tiling.tiles * tiling.panels

        def block_of(unit: Value) -> Value:
            return unit // per_group * blocks + unit % per_group // (self.block * tiling.panels)

        units = self.groups * per_group
        first, last = (b.value(0), b.value(units)) if alone else b.share(units)
        with b.when(first < last), b.loop(block_of(first), block_of(last - 1) + 1) as index:
            group, top = index // blocks, index % blocks * self.block
            count = b.minimum(tiling.tiles - top, self.block)
            before = group * per_group + top * tiling.panels
            low, high = b.maximum(first - before, 0), b.minimum(last - before, count * tiling.panels)
            rows = left(group, tiling.first_row(b, top), tiling.first_row(b, top + count))
            result, panels = output(group), (low // count, block_count(high, count))
            for columns, start, stop in tiling.widths:
                with b.loop(b.maximum(panels[0], start), b.minimum(panels[1], stop)) as panel:
                    tiles = (
                        top + b.maximum(low - panel * count, 0),
                        top + b.minimum(high - panel * count, count),
                    )
                    chunk = functools.partial(right, group, panel, columns)
                    self._panel(b, rows, chunk, result.at(0, panel * tiling.width), columns, tiles, scratch)

    def _panel(
        self,
        b: Builder,
        rows: Rows,
        chunk: Callable[[Index, Index], Pointer],
        output: Output,
        columns: int,
        tiles: tuple[Value, Value],
        held: Pointer,
    ) -> None:
        """Some strips of one panel. Sums that cannot be finished in registers wait in `held`."""
        tiling, chunked = self.tiling, self.chunk < self.depth
        in_registers = output.epilogue.is_light and not chunked
        top, bottom = (tiling.first_row(b, tile) for tile in tiles)
        starts, unbiased = output.take_bias(columns)
        if chunked:
            with b.loop(bottom - top) as row:
                for j, value in enumerate(starts):
                    b.store(held + row * tiling.width + j * b.lanes, value)
            starts = [b.zeros()] * len(starts)

        with b.loop(0, self.depth, self.chunk) as position:
            start = position if chunked else 0
            length = b.minimum(self.depth - start, self.chunk)
            weights, floats = chunk(start, length), length * tiling.width
            for index, row, height in tiling.each_tile(b, *tiles):
                lookahead = None
                if self._looks_ahead:
                    lookahead = Lookahead(b, weights + floats, floats, index - tiles[0], self.block)
                place = unbiased.at(row)
                for i in range(0 if chunked else height):
                    place.at(i).prefetch(columns, level=1 if in_registers else 2)
                tile = Tile(b, height, starts, tiling.width, lookahead)
                self._accumulate(b, tile, rows(row, height), weights, start, length)
                for i, sums in enumerate(tile.sums):
                    for j, total in zip(range(0, columns, b.lanes), sums):
                        if in_registers:
                            place.at(i, j).write(total, columns - j)
                        else:
                            slot = held + (row - top) * tiling.width + (i * tiling.width + j)
                            b.store(slot, total + b.load(slot) if chunked else total)

        if not in_registers:
            with b.loop(bottom - top) as row:
                place, waiting = unbiased.at(top + row), held + row * tiling.width
                each_vector(b, columns, lambda j, count: place.at(0, j).write(b.load(waiting + j), count))

    @property
    def _is_memory_bound(self) -> bool:
        return self.streams and self.tiling.tiles == self.segments == self.step == 1 and self.run >= 256

    @property
    def _looks_ahead(self) -> bool:
        # A lone strip reads the weights in order, which the hardware follows, and few weights stay in cache.
        many = 4 * self.groups * self.depth * self.tiling.columns > self.target.l2_bytes // 4
        return self.streams and self.block > 1 and many

    def _accumulate(
        self, b: Builder, tile: Tile, segments: Segments, weights: Pointer, start: Index, length: Index
    ) -> None:
        if self._is_memory_bound:
            tile.accumulate_in_streams(segments(b.value(0)), weights, self.run)
            return
        if self.segments == 1:
            rows = [row + start * self.step for row in segments(b.value(0))]
            tile.accumulate(rows, weights, self.run, step=self.step, length=length)
            return
        with b.loop(length // self.run) as segment:
            panel = weights + segment * (self.run * self.tiling.width)
            tile.accumulate(segments(segment + start // self.run), panel, self.run, step=self.step)


def strided_rows(origin: Pointer, stride: int) -> Rows:
    """Rows that lie `stride` apart from `origin`."""
    return lambda row, height: lambda _: [origin + row * stride + i * stride for i in range(height)]
