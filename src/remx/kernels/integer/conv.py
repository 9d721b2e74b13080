"""Convolutions and dense layers of bytes, as products of unfolded pixels with panels of filters."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from remx.kernels.blocks import block_count, each_block, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.integer.bytes import add_pairs, add_quads, widened
from remx.kernels.integer.layer import IntegerLayer, Pair, Writer
from remx.kernels.values import Index, Pointer, Value

# The pixels of a block. Fewer would read the weights too often, and more would leave the cache.
_FEWEST_PIXELS, _MOST_PIXELS = 54, 96
_LINE = 64


@dataclass(frozen=True, eq=False)
class IntegerConv(IntegerLayer):
    """Each thread unfolds a block of pixels into rows of its own, and multiplies them by each panel.

    The rows are int16, taken in pairs. With `quads` they are uint8, taken in fours as VNNI does: int8 data
    is then raised by 128, and each sum starts from what makes up for that.
    """

    quads: bool = False

    @property
    def _run(self) -> int:
        """The products that one lane of one instruction sums."""
        return 4 if self.quads else 2

    @property
    def _turns(self) -> int:
        return block_count(self.depth, self._run)

    @property
    def _raised(self) -> bool:
        return self.quads and self.x.dtype == "int8"

    @property
    def _width(self) -> int:
        """The filters in a panel."""
        lanes = self.target.lanes
        return lanes * min(self.target.vector_registers // 8, block_count(self.filters // self.groups, lanes))

    @property
    def _rows(self) -> int:
        return self.pixels

    @property
    def _height(self) -> int:
        """The rows of a tile. Pairs need registers for their products, and a sum that spills is slow."""
        return 6 if self.quads else 5

    @property
    def _panel_bytes(self) -> int:
        return self._width * (4 + self._turns * self._run)

    @property
    def _filled_bytes(self) -> int:
        return 4 * self._turns

    @property
    def _row_bytes(self) -> int:
        # An odd number of lines, so that the rows of a tile fall into different sets of the cache.
        return (block_count(self._filled_bytes, _LINE) | 1) * _LINE

    @property
    def _block(self) -> int:
        most = min(max(self.target.l2_bytes // 3 // self._row_bytes, _FEWEST_PIXELS), _MOST_PIXELS)
        even = block_count(self._rows, block_count(self._rows, most))
        return block_count(even, self._height) * self._height

    def scratch_bytes(self, threads: int) -> int:
        return threads * self._block * self._row_bytes

    @property
    def weight_layout(self) -> object:
        return "integer panels", self.groups, self._width, self._run, self._raised

    def pack(self, weight: Tensor) -> Tensor:
        """Each panel is its sums' first values as int32, and then (turns, filters, run) bytes."""
        rows = weight.movedim(1, -1).reshape(self.groups, -1, self.depth)
        rows = torch.nn.functional.pad(rows, (0, -self.depth % self._run, 0, -rows.shape[1] % self._width))
        panels = rows.reshape(-1, self._width, self._turns, self._run)
        first = panels.sum((2, 3), dtype=torch.int32) * (-128 * self._raised)
        return torch.cat([first.view(torch.int8), panels.transpose(1, 2).flatten(1)], dim=1)

    def convolve(self, b: Builder, x: Pointer, weight: Pointer, write: Writer) -> None:
        filters, block, height = self.filters // self.groups, self._block, self._height
        panels, blocks = block_count(filters, self._width), block_count(self._rows, block)
        rows = b.scratch.view("int8") + b.thread * (block * self._row_bytes)
        first, last = b.share(blocks * self.groups * panels)

        with b.loop(first, last) as task:
            panel, group = task % panels, task // panels % self.groups
            start = task // (panels * self.groups) * block
            count = b.minimum(self._rows - start, block)
            with b.when((task == first) | (panel == 0)), b.loop(count) as row:
                source = x + group * (self.channels // self.groups)
                self._unfold(b, source, start + row, rows + row * self._row_bytes)
            weights = weight + (group * panels + panel) * self._panel_bytes

            def across(channel: Index, length: int) -> None:
                def tile(row: Value, height: int) -> None:
                    corner = start + row, group * filters + channel
                    self._tile(b, rows + row * self._row_bytes, weights, corner, (height, length), write)

                whole = count - count % height
                with b.loop(0, whole, height) as row:
                    tile(row, height)
                if self._rows % height:
                    with b.when(whole < count):
                        tile(whole, self._rows % height)

            one_block(b, panel, filters, self._width, across)

    def _tile(
        self,
        b: Builder,
        rows: Pointer,
        panel: Pointer,
        corner: tuple[Value, Value],
        size: Pair,
        write: Writer,
    ) -> None:
        """Compute and write `size` rows and filters, the first of which are at `corner`."""
        first = [b.load(panel.view("int32") + j) for j in range(0, size[1], b.lanes)]
        for i, vectors in enumerate(self._sums(b, rows, size[0], panel + self._width * 4, first)):
            # Two vectors at once narrow to bytes in fewer instructions.
            for offset, count in pieces(size[1], 2 * b.lanes):
                one, *other = vectors[offset // b.lanes :][:2]
                both = b.shuffle(one, range(2 * b.lanes), other[0]) if other else one
                write(both.to("float32"), corner[0] + i, corner[1] + offset, count)

    def _sums(
        self, b: Builder, rows: Pointer, height: int, panel: Pointer, first: list[Value]
    ) -> list[list[Value]]:
        """The products of `height` rows with a panel, added to `first`, which has a lane for each filter."""
        add, lanes = add_quads if self.quads else add_pairs, b.lanes * self._run
        totals = [list(map(b.variable, first)) for _ in range(height)]
        with b.loop(self._turns) as turn:
            at = panel + turn * (self._width * self._run)
            b.prefetch(at.view("int8") + self._panel_bytes, level=2)
            weights = [b.load(at + j * lanes, lanes=lanes) for j in range(len(first))]
            for i, line in enumerate(totals):
                x = b.broadcast((rows + i * self._row_bytes).view("int32") + turn)
                for total, vector in zip(line, weights):
                    total.value = add(b, total.value, x, vector)
        return [[total.value for total in line] for line in totals]

    def _unfold(self, b: Builder, x: Pointer, pixel: Value, row: Pointer) -> None:
        """Write the inputs under one pixel's window side by side."""
        (height, width), (taps_down, taps_across) = self.size, self.window
        channels, row = self.channels // self.groups, row if self.quads else row.view("int16")
        image, top, left = self.corner(pixel)

        def copy(source: Pointer | None, target: Pointer, count: int) -> None:
            def piece(start: Index, lanes: int) -> None:
                values = b.zeros("int8", lanes) if source is None else b.load(source + start, lanes=lanes)
                values = values ^ -128 if self._raised else values
                b.store(target + start, values if self.quads else widened(values, self.x.dtype, "int16"))

            each_block(b, count, 4 * b.lanes, piece)

        with b.loop(taps_down) as i:
            y = top + i * self.dilation[0]
            line, target = x + image + y * (width * self.x.stride), row + i * (taps_across * channels)
            has_line, at_once = (y >= 0) & (y < height), b.constant(0, "bool", 1)
            if self.dilation[1] == 1 and self.x.stride == channels:
                at_once = has_line & (left >= 0) & (left + taps_across <= width)
                with b.when(at_once):
                    copy(line + left * channels, target, taps_across * channels)
            with b.when(~at_once), b.loop(taps_across) as j:
                column = left + j * self.dilation[1]
                inside = has_line & (column >= 0) & (column < width)
                with b.when(inside):
                    copy(line + column * self.x.stride, target + j * channels, channels)
                with b.when(~inside):
                    copy(None, target + j * channels, channels)
