"""A convolution of bytes or bfloat16, as the product of unfolded pixels with panels of filters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from remx.kernels.blocks import block_count, each_block, one_block
from remx.kernels.builder import Builder
from remx.kernels.conv.multipliers import LINE, Multiplier, Operands
from remx.kernels.conv.spec import ConvSpec, unravel
from remx.kernels.gemm.blocking import round_up
from remx.kernels.target import Target
from remx.kernels.values import Index, Pointer, Value, itemsize

# Turns a vector of inputs into the multiplier's elements.
Narrow = Callable[[Value], Value]
# Given a first filter and a count, gives what writes one pixel: `(pixel, a vector for each `lanes` filters)`.
Writer = Callable[[Index, int], Callable[[Index, list[Value]], None]]

# The pixels of a block. Fewer would read the weights too often, and more would leave the cache.
_FEWEST_PIXELS, _MOST_PIXELS = 54, 96


@dataclass(frozen=True)
class Unfolded:
    """Each thread unfolds a block of pixels into rows of its own, and multiplies them by each panel."""

    spec: ConvSpec
    multiplier: Multiplier
    target: Target

    @property
    def depth(self) -> int:
        """The products in each sum."""
        return math.prod(self.spec.weight_shape[1:])

    @property
    def _turns(self) -> int:
        return round_up(block_count(self.depth, self.multiplier.run), self.multiplier.stride)

    @property
    def _width(self) -> int:
        """The filters in a panel."""
        needed = round_up(self.spec.filters // self.spec.groups, self.target.lanes)
        return min(self.multiplier.widest(self.target), needed)

    @property
    def _rows(self) -> int:
        return self.spec.pixels

    @property
    def _panel_bytes(self) -> int:
        return self._width * self._turns * self.multiplier.run * itemsize(self.multiplier.weight)

    @property
    def _filled_bytes(self) -> int:
        return 4 * self._turns

    @property
    def _row_bytes(self) -> int:
        # An odd number of lines, so that neighbouring rows fall into different sets of the cache.
        return (block_count(self._filled_bytes, LINE) | 1) * LINE

    @property
    def _block(self) -> int:
        fitting = self.target.l2_bytes // 3 // self._row_bytes
        # Where the weights outweigh the rows, one block lets each thread read only its share of them.
        is_one = self._rows <= min(fitting, self.spec.filters)
        most = self._rows if is_one else min(max(fitting, _FEWEST_PIXELS), _MOST_PIXELS)
        return round_up(block_count(self._rows, block_count(self._rows, most)), self.multiplier.height)

    @property
    def work(self) -> int:
        """As `Kernel.work`: the products, and a few cycles for each vector of results."""
        spec, at_once = self.spec, self.multiplier.run * min(self.multiplier.stride, 4)
        return spec.pixels * spec.filters * (self.depth // at_once + 8) // self.target.lanes

    def scratch_bytes(self, threads: int) -> int:
        return threads * self._block * self._row_bytes

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "unfolded", self.spec.groups, self._width, self.multiplier.run, self._turns

    def pack(self, weight: Tensor) -> Tensor:
        """An OIHW weight of the multiplier's dtype, as panels."""
        run, rows = self.multiplier.run, weight.movedim(1, -1).reshape(self.spec.groups, -1, self.depth)
        rows = torch.nn.functional.pad(
            rows, (0, self._turns * run - self.depth, 0, -rows.shape[1] % self._width)
        )
        return rows.reshape(-1, self._width, self._turns, run).transpose(1, 2).contiguous()

    def emit(self, b: Builder, x: Pointer, weight: Pointer, narrow: Narrow, writer: Writer) -> None:
        spec, block, height = self.spec, self._block, self.multiplier.height
        filters, channels = spec.filters // spec.groups, spec.channels // spec.groups
        panels, blocks = block_count(filters, self._width), block_count(self._rows, block)
        rows = b.scratch.view("int8") + b.thread * (block * self._row_bytes)
        first, last = b.share(blocks * spec.groups * panels)

        with self.multiplier.prepared(b), b.loop(first, last) as task:
            number, group, panel = unravel(task, spec.groups, panels)
            start = number * block
            count = b.minimum(self._rows - start, block)
            with b.when((task == first) | (panel == 0)), b.loop(count) as row:
                target = (rows + row * self._row_bytes).view(self.multiplier.element)
                self._unfold(b, x + group * channels, start + row, target, narrow)
            weights = weight.view("int8") + (group * panels + panel) * self._panel_bytes

            def across(channel: Index, length: int) -> None:
                def down(row: Value, height: int) -> None:
                    operands = Operands(
                        rows + row * self._row_bytes, self._row_bytes, height,
                        weights.view(self.multiplier.weight), self._width, length, self._turns,
                        self._prefetcher(b, weights + self._panel_bytes, row),
                    )  # fmt: skip
                    self._tile(b, operands, start + row, group * filters + channel, writer)

                whole = count - count % height
                with b.loop(0, whole, height) as row:
                    down(row, height)
                if self._rows % height:
                    with b.when(whole < count):
                        down(whole, self._rows % height)

            one_block(b, panel, filters, self._width, across)

    def _prefetcher(self, b: Builder, following: Pointer, row: Value) -> Callable[[Index, int], None]:
        """While a block goes through one panel, each of its tiles asks for a part of the `following` one."""
        tiles = self._block // self.multiplier.height
        part = following + row // self.multiplier.height * block_count(self._panel_bytes, tiles)
        turn_bytes = block_count(self._panel_bytes, tiles * self._filled_bytes // 4)

        def prefetch(first: Index, count: int) -> None:
            for offset in range(0, count * turn_bytes, LINE):
                b.prefetch(part + first * turn_bytes + offset, level=2)

        return prefetch

    def _tile(self, b: Builder, operands: Operands, row: Value, channel: Index, writer: Writer) -> None:
        """Compute and write the sums from `row` and `channel` on."""
        sums = self.multiplier.multiply(b, operands)
        write = writer(channel, operands.filters)
        for i, vectors in sums:
            write(row + i, vectors)

    def _unfold(self, b: Builder, x: Pointer, pixel: Value, row: Pointer, narrow: Narrow) -> None:
        """Write the inputs under one pixel's window side by side."""
        spec, (taps_down, taps_across) = self.spec, self.spec.kernel
        channels, (image, top, left) = spec.channels // spec.groups, spec.window_corner(pixel)

        def copy(source: Pointer | None, target: Pointer, count: int) -> None:
            lanes = min(b.target.vector_bytes // itemsize(x.dtype), 1 << count.bit_length() - 1)

            def piece(start: Index, length: int) -> None:
                start += length - lanes  # the last one overlaps its neighbour, to stay a whole vector
                values = b.zeros(x.dtype, lanes) if source is None else b.load(source + start, lanes=lanes)
                b.store(target + start, narrow(values))

            each_block(b, count, lanes, piece)

        # The weights there are zero, but zero times a stray NaN is not.
        if self.multiplier.total == "float32" and (spare := self._turns * self.multiplier.run - self.depth):
            copy(None, row + self.depth, spare)
        line_stride = spec.width * spec.input_stride
        corner = x + (image * spec.height + top) * line_stride + left * spec.input_stride
        bottom, right = top + spec.extent[0], left + spec.extent[1]
        is_inside = (top >= 0) & (bottom <= spec.height) & (left >= 0) & (right <= spec.width)
        is_joined = spec.dilation[1] == 1 and spec.input_stride == channels

        def tap(i: Index, j: Index) -> tuple[Pointer, Pointer]:
            offset = i * (spec.dilation[0] * line_stride) + j * (spec.dilation[1] * spec.input_stride)
            return corner + offset, row + (i * taps_across + j) * channels

        with b.when(is_inside), b.loop(taps_down) as i, b.loop(1 if is_joined else taps_across) as j:
            copy(*tap(i, j), channels * taps_across if is_joined else channels)
        if any(spec.pad):
            with b.when(~is_inside), b.loop(taps_down) as i, b.loop(taps_across) as j:
                y, column = top + i * spec.dilation[0], left + j * spec.dilation[1]
                on_image = (y >= 0) & (y < spec.height) & (column >= 0) & (column < spec.width)
                with b.when(on_image):
                    copy(*tap(i, j), channels)
                with b.when(~on_image):
                    copy(None, tap(i, j)[1], channels)
