"""Winograd convolution: fewer multiplications, for kernels with a stride of 1.

The output is cut into small patches. The window of each is transformed into a grid of points, one matrix
product for each point sums over the channels, and a second transform turns the sums into the patch.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import ClassVar

import torch

from remx.core.errors import require
from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.conv.patches import Patches, Witness
from remx.kernels.conv.spec import Convolution, ConvSpec
from remx.kernels.conv.toom_cook import LENGTHS
from remx.kernels.epilogue import Output
from remx.kernels.gemm.blocking import Tiling, choose_tiling, odd_lines, overlapped, round_up
from remx.kernels.gemm.microkernel import Lookahead, Tile
from remx.kernels.gemm.packing import allocate, pack_panels
from remx.kernels.gemm.scratch import clear
from remx.kernels.values import Index, Pointer, Value

# An 8 x 8 grid errs by more than 1e-5 of the largest output. A 6 x 6 grid errs by 2e-6, and 8 x 6 by 5e-6.
_MOST_POINTS = 48
# How many filters go through the products and the output transform together.
_GROUP_FILTERS = 64
# Weights are transformed in float64, this many results at a time.
_PACK_FLOATS = 1 << 19


def grids(spec: ConvSpec) -> list[tuple[int, int]]:
    """The grids of points with which `spec` can be computed, if any."""
    if spec.stride != (1, 1) or spec.dilation != (1, 1) or spec.groups > 1 or spec.planar or spec.taps == 1:
        return []
    down, across = ([1] if taps == 1 else [n for n in LENGTHS if n > taps] for taps in spec.kernel)
    return [(rows, columns) for rows in down for columns in across if rows * columns <= _MOST_POINTS]


@dataclass(frozen=True, eq=False)
class Winograd(Convolution):
    """Each thread takes a block of patches through all three stages, so what lies between stays in cache.

    Where there are few patches, threads transform one block together and then divide its filters.
    """

    grid: tuple[int, int] = (6, 6)

    has_flag: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require(self.grid in grids(self.spec), f"no Winograd grid of {self.grid} fits {self.spec}")

    @property
    def method(self) -> str:
        return "winograd({}x{})".format(*(axis.outputs for axis in self._patches.axes))

    @property
    def work(self) -> int:
        spec, tiling = self.spec, self._tiling
        products = self.points * (tiling.cycles * (spec.channels + 3))
        if tiling.columns % tiling.width:
            products *= tiling.panels * tiling.width / round_up(tiling.columns, tiling.lanes)
        inputs, outputs = (block_count(count, tiling.lanes) for count in (spec.channels, spec.filters))
        transforms = tiling.rows * self.points * (5.5 * (inputs + outputs) + 8)
        return int(overlapped(products, 4 * self.points * spec.channels * spec.filters) + transforms)

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "winograd", self.grid, self._tiling.width

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        windows, sums = (self.points * self._plane(row) for row in (self._window_row, self._sum_row))
        return windows, sums, self.spec.channels

    @property
    def _patches(self) -> Patches:
        return Patches(self.spec, self.grid)

    @property
    def points(self) -> int:
        return self._patches.points

    @functools.cached_property
    def _tiling(self) -> Tiling:
        return choose_tiling(self._patches.count, self.spec.filters, self.target)

    @functools.cached_property
    def _blocks(self) -> int:
        """How many blocks the strips of patches are cut into: one, or an even number."""
        tiling, l2_bytes = self._tiling, self.target.l2_bytes
        fitting = l2_bytes // 2 // (4 * self.points * tiling.height * self.spec.channels)
        # Every block reads all the weights. If it cannot stay in cache anyway, it may as well be long.
        most = min(max(fitting, 4), 8) if fitting >= 3 else 9
        panels_divide = tiling.panels % 2 == 0 or tiling.panels > 6
        if tiling.tiles <= most and tiling.rows < self.spec.filters and panels_divide:
            return 1
        return min(round_up(block_count(tiling.tiles, most), 2), tiling.tiles)

    @property
    def _block_tiles(self) -> int:
        return block_count(self._tiling.tiles, self._blocks)

    @property
    def _group_panels(self) -> int:
        return int(min(block_count(_GROUP_FILTERS, self._tiling.width), self._tiling.panels))

    @property
    def _window_row(self) -> int:
        return round_up(self.spec.channels, self.target.lanes)

    @property
    def _sum_row(self) -> int:
        return self._group_panels * self._tiling.width

    @property
    def _weight_plane(self) -> int:
        """The floats for one point of a panel of weights."""
        return self.spec.channels * self._tiling.width

    def _plane(self, row: int) -> int:
        """The floats for one point of a block."""
        return odd_lines(self._block_tiles * self._tiling.height * row)

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        spec, width = self.spec, self._tiling.width
        matrix = torch.kron(
            *(weight.new_tensor(axis.weight, dtype=torch.float64) for axis in self._patches.axes)
        )
        packed = allocate((self._tiling.panels, self.points, spec.channels * width))
        count = block_count(_PACK_FLOATS, packed[0].numel())
        for part, filters in zip(packed.split(count), weight.split(count * width)):
            panels = pack_panels(filters.flatten(2).transpose(1, 2)[None], width)[0]
            part.copy_(matrix @ panels.flatten(2).double())
        return packed

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        tiling, output, blocks = self._tiling, self._output(b, pointers), self._blocks
        windows, sums, zeros, *_ = self.buffers(b)
        clear(b, zeros, self.spec.channels)

        def transform_windows(start: Value, stop: Value, top: Index) -> None:
            with b.loop(start, stop) as patch:
                points, plane = windows + (patch - top) * self._window_row, self._plane(self._window_row)
                self._patches.transform_window(b, pointers[0], patch, points, plane, zeros)

        if blocks == 1:
            # The first thread's first buffer serves them all.
            windows = b.scratch
            transform_windows(*b.share(tiling.rows), 0)
            b.barrier()
        witness = Witness(b)
        first, last = b.share(blocks * tiling.panels)
        with b.when(first < last), b.loop(first // tiling.panels, block_count(last, tiling.panels)) as block:
            tiles = block * tiling.tiles // blocks, (block + 1) * tiling.tiles // blocks
            top, bottom = (tiling.first_row(b, tile) for tile in tiles)
            if blocks > 1:
                transform_windows(top, bottom, top)
            before = block * tiling.panels
            stop = b.minimum(last - before, tiling.panels)
            with b.loop(b.maximum(first - before, 0), stop, self._group_panels) as panel:
                panels = panel, b.minimum(panel + self._group_panels, stop)
                self._multiply(b, windows, self._weights(b, pointers[1], panels), sums, tiles, panels)
                with b.loop(top, bottom) as patch:
                    self._transform_sums(
                        b, sums + (patch - top) * self._sum_row, patch, panels, output, witness
                    )
        witness.report(pointers[-1])

    def _weights(self, b: Builder, weights: Pointer, panels: tuple[Value, Value]) -> Pointer:
        """Make `panels` of the transformed weights ready. Gives the address at which panel 0 would lie."""
        return weights

    def _multiply(
        self,
        b: Builder,
        windows: Pointer,
        weights: Pointer,
        sums: Pointer,
        tiles: tuple[Value, Value],
        panels: tuple[Value, Value],
    ) -> None:
        """For every point, multiply the strips `tiles` of transformed windows with `panels` of weights."""
        tiling, channels, top = self._tiling, self.spec.channels, self._tiling.first_row(b, tiles[0])
        floats, parts = channels * tiling.width, tiling.tiles // self._blocks

        def weights_of(panel: Index, point: Index) -> Pointer:
            return weights + (panel * self.points + point) * self._weight_plane

        with b.loop(self.points) as point, b.loop(*panels) as panel:
            next_point = b.select(
                point + 1 < self.points, weights_of(panels[0], point + 1), weights_of(panels[1], 0)
            )
            upcoming = b.select(panel + 1 < panels[1], weights_of(panel + 1, point), next_point)
            inputs, present = windows + point * self._plane(self._window_row), weights_of(panel, point)
            results = sums + point * self._plane(self._sum_row) + (panel - panels[0]) * tiling.width
            for index, row, height in tiling.each_tile(b, *tiles):
                lookahead = Lookahead(b, upcoming, floats, index - tiles[0], parts)
                tile = Tile(b, height, [b.zeros()] * tiling.vectors, tiling.width, lookahead)
                start = inputs + (row - top) * self._window_row
                tile.accumulate([start + i * self._window_row for i in range(height)], present, channels)
                place = results + (row - top) * self._sum_row
                for i, totals in enumerate(tile.sums):
                    for j, total in enumerate(totals):
                        b.store(place + (i * self._sum_row + j * b.lanes), total)

    def _transform_sums(
        self,
        b: Builder,
        points: Pointer,
        patch: Value,
        panels: tuple[Value, Value],
        output: Output,
        witness: Witness,
    ) -> None:
        """Transform `points` down in place, then across on the way to the output."""
        spec, (down, across), plane = self.spec, self._patches.axes, self._plane(self._sum_row)
        (height, width), (image, top, left) = spec.output_size, self._patches.corner(patch)
        first = panels[0] * self._tiling.width
        count = b.minimum(panels[1] * self._tiling.width, spec.filters) - first
        corner = output.at((image * height + top) * width + left, first)
        if down.length > 1:
            with b.loop(across.length) as j, b.loop(0, count, b.lanes) as channel:
                places = [
                    points + j * plane + channel + k * across.length * plane for k in range(down.length)
                ]
                for place, value in zip(places, down.of_products([b.load(place) for place in places])):
                    b.store(place, value)

        pixels = b.minimum(width - left, across.outputs) if width % across.outputs else across.outputs
        with b.loop(b.minimum(height - top, down.outputs)) as i:
            line, result = points + i * (across.length * plane), corner.at(i * width)

            def finish(channel: Value, lanes: int) -> None:
                values = across.of_products(
                    [b.load(line + channel + j * plane) for j in range(across.length)]
                )
                for j in range(across.outputs):
                    result.at(across.outputs + j, channel).prefetch(lanes, level=2)
                witness.see(values)
                result.at(0, channel).write_rows(values, lanes, pixels)

            rest = spec.filters % b.lanes
            whole = count - count % b.lanes if rest else count
            with b.loop(0, whole, b.lanes) as channel:
                finish(channel, b.lanes)
            if rest:
                with b.when(whole < count):
                    finish(whole, rest)
