"""The matrix products behind the gradient of a dense convolution's weight, which sum over a whole batch.

A position is an output pixel, or a Winograd patch. Each has a row of inputs and a row of output gradients for
every point, which is a tap or a point of the grid. Those rows are laid out for a slab of positions at a time.

With many positions, each thread takes some through slabs of its own, and the threads' sums are added at the
end. With few, threads lay out all slabs together, and then each finishes blocks of the weight.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from remx.kernels.blocks import block_count, one_block
from remx.kernels.builder import Builder
from remx.kernels.conv.patches import Witness
from remx.kernels.conv.spec import ConvSpec
from remx.kernels.conv.training.filters import Filters
from remx.kernels.gemm.blocking import LINE_FLOATS, Tiling, choose_tiling, odd_lines, round_up
from remx.kernels.gemm.microkernel import Tile
from remx.kernels.gemm.scratch import BufferedKernel, clear, reserved
from remx.kernels.kernel import require
from remx.kernels.values import Index, Pointer, Value

# Slabs start at multiples of this, which every unrolling of the microkernel divides.
_GRAIN = 12
_SLAB_POSITIONS = 96
# The channels and the filters in a block of the weight.
_BLOCK = 64
# Threads share all slabs if those take no more memory than this many copies of the sums.
_MOST_SHARED = 3


class Stream(NamedTuple):
    """Rows of `floats`, one for each position."""

    start: Pointer
    stride: int
    floats: int


@dataclass(frozen=True, eq=False)
class SlabProduct(BufferedKernel):
    """Arguments: the input of `spec`, the gradient of its output, and that of its weight.

    The last bits of the result may depend on the number of threads.
    """

    spec: ConvSpec

    def __post_init__(self) -> None:
        require(self, self.spec.groups == 1 and self.spec.prologue is None, "takes one group, as it is")

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * 3

    @property
    def flops(self) -> int:
        return self.spec.flops

    @property
    @abc.abstractmethod
    def _positions(self) -> int: ...

    @property
    @abc.abstractmethod
    def _points(self) -> int: ...

    @property
    def _gradient_points(self) -> int:
        """How many rows of gradients a position has: one for each point, or one for all."""
        return 1

    @property
    def _filters(self) -> Filters:
        return Filters.of(self.spec)

    @abc.abstractmethod
    def _lay_out(
        self, b: Builder, sources: Sequence[Pointer], position: Value, rows: Sequence[Pointer], zeros: Pointer
    ) -> None:
        """From the input and the gradient in `sources`, write the two `rows` of a position's first point."""

    def _streams(self, sources: Sequence[Pointer], position: Value) -> list[Stream]:
        """Those of `sources` that are read in order, from `position` on."""
        return []

    def _to_taps(self, sums: list[Value], witness: Witness) -> list[Value]:
        """The gradient of each tap, from the sum for each point."""
        return sums

    def _cycles(self, per_vector: float) -> int:
        """The work, if laying out one vector takes that many cycles."""
        tiling, filters, points = self._tiling, self._filters, self._points
        vectors = points * block_count(filters.depth, tiling.lanes)
        vectors += self._gradient_points * block_count(filters.columns, tiling.lanes)
        per_position = points * (tiling.cycles + 4) + per_vector * vectors
        finishing = 4 * points * filters.depth * filters.columns // tiling.lanes
        return int(self._positions * per_position + finishing) + filters.cycles(tiling.lanes)

    @functools.cached_property
    def _tiling(self) -> Tiling:
        return choose_tiling(self._filters.depth, self.spec.filters, self.target)

    @functools.cached_property
    def _block_size(self) -> tuple[int, int]:
        """The strips and the panels in a block."""
        tiling = self._tiling
        down = block_count(tiling.rows, _BLOCK)
        return block_count(tiling.tiles, down), min(block_count(_BLOCK, tiling.width), tiling.panels)

    @functools.cached_property
    def _blocks(self) -> tuple[int, int]:
        (tiles, panels), tiling = self._block_size, self._tiling
        return block_count(tiling.tiles, tiles), block_count(tiling.panels, panels)

    @property
    def _panel_floats(self) -> int:
        """The sums of one panel of a block, for one point."""
        return self._block_size[0] * self._tiling.height * self._tiling.width

    @functools.cached_property
    def _sum_plane(self) -> int:
        return odd_lines(self._block_size[1] * self._panel_floats)

    @property
    def _block_floats(self) -> int:
        return self._points * self._sum_plane

    @property
    def _sum_floats(self) -> int:
        return self._blocks[0] * self._blocks[1] * self._block_floats

    @functools.cached_property
    def _slab(self) -> int:
        """The positions in a slab."""
        return round_up(block_count(self._positions, block_count(self._positions, _SLAB_POSITIONS)), _GRAIN)

    @property
    def _slabs(self) -> int:
        return block_count(self._positions, self._slab)

    @property
    def _rows(self) -> tuple[int, int]:
        """The distance from one position to the next, among the inputs and among the gradients."""
        return odd_lines(self._filters.depth), odd_lines(self._tiling.panels * self._tiling.width)

    @functools.cached_property
    def _planes(self) -> tuple[int, int]:
        """The same from one point to the next."""
        inputs, gradients = (odd_lines(self._slab * row) for row in self._rows)
        return inputs, gradients

    @property
    def _slab_floats(self) -> int:
        return self._points * self._planes[0] + self._gradient_points * self._planes[1]

    @functools.cached_property
    def _shared_floats(self) -> int:
        """The size of all slabs, if threads share them."""
        floats = self._slabs * self._slab_floats
        return floats if floats <= _MOST_SHARED * self._sum_floats else 0

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        zeros = max(self.spec.channels, self.spec.filters)
        if self._shared_floats:
            return self._block_floats, zeros
        return self._sum_floats, zeros, self._slab_floats

    def scratch_bytes(self, threads: int) -> int:
        if self._shared_floats:
            return 4 * self._shared_floats + super().scratch_bytes(threads)
        return super().scratch_bytes(min(threads, self._slabs))

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        witness = Witness(b)
        if self._shared_floats:
            self._by_blocks(b, pointers[:2], pointers[2], witness)
        else:
            self._by_positions(b, pointers[:2], pointers[2], witness)
        for flag in pointers[3:]:
            witness.report(flag)

    def _by_blocks(self, b: Builder, sources: Sequence[Pointer], result: Pointer, witness: Witness) -> None:
        with reserved(b, self._shared_floats) as slabs:
            sums, zeros = self.buffers(b)
        clear(b, zeros, self.buffer_floats[1])
        with b.loop(*b.share(self._positions)) as position:
            slab = slabs + position // self._slab * self._slab_floats
            self._lay_out(b, sources, position, self._rows_at(slab, position % self._slab), zeros)
        b.barrier()
        with b.loop(*b.share(self._blocks[0] * self._blocks[1])) as block:
            with b.loop(self._slabs) as number:
                length = b.minimum(self._positions - number * self._slab, self._slab)
                self._multiply(b, slabs + number * self._slab_floats, length, block, sums, number == 0)
            with b.loop(self._block_size[1] * self._tiling.vectors) as vector:
                self._finish(b, sums, block, vector, result, witness)

    def _by_positions(
        self, b: Builder, sources: Sequence[Pointer], result: Pointer, witness: Witness
    ) -> None:
        sums, zeros, slab = self.buffers(b)
        blocks, grains = self._blocks[0] * self._blocks[1], block_count(self._positions, _GRAIN)
        parts = b.minimum(b.threads, self._slabs)
        with b.when(b.thread < parts):
            clear(b, zeros, self.buffer_floats[1])
            first = b.thread * grains // parts * _GRAIN
            last = b.minimum((b.thread + 1) * grains // parts * _GRAIN, self._positions)
            with b.loop(first, last, self._slab) as start:
                length = b.minimum(last - start, self._slab)
                with b.loop(length) as i:
                    self._lay_out(b, sources, start + i, self._rows_at(slab, i), zeros)
                upcoming = self._streams(sources, start + self._slab)
                with b.loop(blocks) as block:
                    own = sums + block * self._block_floats
                    self._multiply(b, slab, length, block, own, start == first, upcoming)
        b.barrier()
        # The first thread's first buffer collects the sums of all.
        with b.when(parts > 1):
            with b.loop(*b.share(self._sum_floats // b.lanes)) as vector:
                place = b.scratch + vector * b.lanes
                total = b.variable(b.load(place))
                with b.loop(1, parts) as part:
                    total.value += b.load(place + part * sum(self._sizes))
                b.store(place, total.value)
            b.barrier()
        vectors = self._block_size[1] * self._tiling.vectors
        with b.loop(*b.share(blocks * vectors)) as task:
            block = task // vectors
            self._finish(b, b.scratch + block * self._block_floats, block, task % vectors, result, witness)

    def _rows_at(self, slab: Pointer, position: Index) -> tuple[Pointer, Pointer]:
        gradients = slab + self._points * self._planes[0]
        return slab + position * self._rows[0], gradients + position * self._rows[1]

    def _extent(self, b: Builder, block: Value) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
        """The start and stop of a block's strips, and of its panels."""
        (tiles, panels), tiling = self._block_size, self._tiling
        tile, panel = block % self._blocks[0] * tiles, block // self._blocks[0] * panels
        strips = tile, b.minimum(tile + tiles, tiling.tiles)
        return strips, (panel, b.minimum(panel + panels, tiling.panels))

    def _multiply(
        self,
        b: Builder,
        slab: Pointer,
        length: Value,
        block: Value,
        sums: Pointer,
        is_first: Value,
        next_slab: Sequence[Stream] = (),
    ) -> None:
        """Add the products of `length` positions to the `sums` of a block, or start them.

        Meanwhile it fetches the rows of the next point or, if there is just one, the `next_slab`.
        """
        tiling, (tiles, panels) = self._tiling, self._extent(b, block)
        top, (all_inputs, all_gradients) = tiling.first_row(b, tiles[0]), self._rows_at(slab, 0)
        per_block = self._block_size[0] * self._block_size[1]
        gradient_plane = self._planes[1] * (self._gradient_points > 1)
        with b.loop(self._points) as point:
            inputs, gradients = all_inputs + point * self._planes[0], all_gradients + point * gradient_plane
            share, fetched = block_count(self._slab, per_block), b.variable(0)
            upcoming = self._next_point(inputs + top, gradients + panels[0] * tiling.width)
            if not upcoming:
                share, upcoming = block_count(share, self._blocks[0] * self._blocks[1]), list(next_slab)
                fetched.value = block * (per_block * share)
            with b.loop(*panels) as panel:
                results = sums + point * self._sum_plane + (panel - panels[0]) * self._panel_floats
                for _, row, height in tiling.each_tile(b, *tiles):
                    if upcoming:
                        fetched.value = self._prefetch(b, upcoming, fetched.value, share)
                    rows, right = [inputs + row + i for i in range(height)], gradients + panel * tiling.width
                    self._add_tile(b, rows, right, length, results + (row - top) * tiling.width, is_first)

    def _add_tile(
        self, b: Builder, rows: list[Pointer], panel: Pointer, length: Value, sums: Pointer, is_first: Value
    ) -> None:
        for line in range(0, len(rows) * self._tiling.width, LINE_FLOATS):
            b.prefetch(sums + line)
        tile = Tile(b, len(rows), [b.zeros()] * self._tiling.vectors, self._rows[1], None)
        tile.accumulate(rows, panel, self._positions, step=self._rows[0], length=length)
        totals = [total for row in tile.sums for total in row]
        with b.when(is_first):
            for i, total in enumerate(totals):
                b.store(sums + i * b.lanes, total)
        with b.when(~is_first):
            for i, total in enumerate(totals):
                b.store(sums + i * b.lanes, total + b.load(sums + i * b.lanes))

    def _next_point(self, inputs: Pointer, gradients: Pointer) -> list[Stream]:
        """What a block reads for the point after the one whose rows start there."""
        (tiles, panels), tiling, streams = self._block_size, self._tiling, []
        if self._points > 1:
            floats = min(tiles * tiling.height + LINE_FLOATS, self._rows[0])
            streams.append(Stream(inputs + self._planes[0], self._rows[0], floats))
        if self._gradient_points > 1:
            streams.append(Stream(gradients + self._planes[1], self._rows[1], panels * tiling.width))
        return streams

    def _prefetch(self, b: Builder, streams: Sequence[Stream], first: Value, count: int) -> Value:
        """Ask for the rows of `count` positions from `first`, within a slab. Gives where that stops."""
        last = b.minimum(first + count, self._slab)
        with b.loop(first, last) as position:
            for start, stride, floats in streams:
                for line in range(0, floats, LINE_FLOATS):
                    b.prefetch(start + position * stride + line, level=2)
        return last

    def _finish(
        self, b: Builder, sums: Pointer, block: Value, vector: Value, result: Pointer, witness: Witness
    ) -> None:
        """Write one `vector` of a block's filters."""
        tiling, (tiles, panels) = self._tiling, self._extent(b, block)
        top, bottom = (tiling.first_row(b, tile) for tile in tiles)
        start = sums + vector // tiling.vectors * self._panel_floats + vector % tiling.vectors * b.lanes

        def write(column: Index, count: int) -> None:
            with b.loop(top, bottom) as row:
                place = start + (row - top) * tiling.width
                points = [b.load(place + point * self._sum_plane) for point in range(self._points)]
                self._filters.write(b, result, row, column, count, self._to_taps(points, witness))

        number = panels[0] * tiling.vectors + vector
        with b.when(number < block_count(tiling.columns, b.lanes)):
            one_block(b, number, tiling.columns, b.lanes, write)
