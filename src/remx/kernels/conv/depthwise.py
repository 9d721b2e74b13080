"""Depthwise convolution: each channel has a filter of its own, so vectors run along the channels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch

from remx.core.errors import require
from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import Convolution, ConvSpec
from remx.kernels.epilogue import Output, each_vector
from remx.kernels.gemm.blocking import LINE_FLOATS
from remx.kernels.gemm.packing import pack_panels
from remx.kernels.gemm.scratch import ADDRESS_FLOATS, clear, load_address, store_address
from remx.kernels.target import Target
from remx.kernels.values import Index, Pointer, Value

# Eight sums in flight keep two multiply-add units busy.
_STRIP_PIXELS = 8
_MOST_UNROLLED_TAPS = 9
# An input this many times the size of a core's cache is taken to come from main memory.
_STREAMED_CACHES = 8
# Prefetches are unrolled over all that a stride passes, most of which a longer one skips.
_LONGEST_PREFETCHED_STRIDE = 4

# Where some consecutive pixels start, and how many they are.
Run: TypeAlias = tuple[Pointer, int]


def upcoming_input(
    spec: ConvSpec, target: Target, source: Pointer, corner: tuple[Value, Value, Value], pixels: int
) -> list[Run]:
    """What a strip of `pixels` is first to read, two strips after the one whose window starts at `corner`.

    A strip takes a vector from each of its pixels in turn, and the processor does not foresee that order.
    """
    if 4 * spec.batch * spec.height * spec.width * spec.channels < _STREAMED_CACHES * target.l2_bytes:
        return []
    if max(spec.stride) > _LONGEST_PREFETCHED_STRIDE:
        return []
    (image, top, left), count = corner, pixels * spec.stride[1]
    first = source + ((image * spec.height + top) * spec.width + left + 2 * count) * spec.input_stride
    rows = range(max(spec.extent[0] - spec.stride[0], 0), spec.extent[0])
    return [(first + row * spec.width * spec.input_stride, count) for row in rows]


def prefetch_share(b: Builder, runs: Sequence[Run], channel: Index) -> None:
    """Ask for the part of `runs`, in the order of their memory, that falls to the vector at `channel`."""
    for start, pixels in runs:
        for line in range(0, pixels * b.lanes, LINE_FLOATS):
            b.prefetch(start + channel * pixels + line, level=2)


@dataclass(frozen=True, eq=False)
class Depthwise(Convolution):
    """Computes strips of neighbouring output pixels, which share their loads, through all the channels.

    Strips that touch the padding find their input through a table of addresses.
    """

    def __post_init__(self) -> None:
        spec = self.spec
        require(spec.is_depthwise and spec.prologue is None, f"{self.name} takes one filter for each channel")

    @property
    def method(self) -> str:
        return "depthwise"

    @property
    def work(self) -> int:
        spec = self.spec
        return int(spec.pixels * block_count(spec.channels, self.target.lanes) * (spec.taps + 2))

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "depthwise", self.panel_width

    @property
    def panel_width(self) -> int:
        """How many filters are packed side by side."""
        return self.target.lanes

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return self.spec.kernel[0] * len(self.columns) * ADDRESS_FLOATS, self.spec.channels

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        return pack_panels(weight[None], self.panel_width)

    @property
    def strip(self) -> int:
        """The output pixels in a strip."""
        width = self.spec.output_size[1]
        return block_count(width, block_count(width, _STRIP_PIXELS))

    @property
    def columns(self) -> dict[int, list[tuple[int, int]]]:
        return self.spec.columns_under(self.strip)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        spec, (source, weights), output = self.spec, pointers[:2], self._output(b, pointers)
        (rows, width), strip, columns = spec.output_size, self.strip, list(self.columns)
        table, zeros = self.buffers(b)
        clear(b, zeros, spec.channels)
        with b.loop(*b.share(spec.batch * rows)) as row, b.loop(0, width, strip) as x:
            image, top = row // rows, row % rows * spec.stride[0] - spec.pad[0]
            left, place = x * spec.stride[1] - spec.pad[1], output.at(row * width + x)
            if upcoming := upcoming_input(spec, self.target, source, (image, top, left), strip):
                upcoming += [(start, strip) for start, layout in place.at(2 * strip).places if layout.stride]
            inside = (top >= 0) & (top + spec.extent[0] <= spec.height)
            inside &= (left >= 0) & (left + columns[-1] < spec.width)
            with b.when(inside):
                corner = source + ((image * spec.height + top) * spec.width + left) * spec.input_stride
                down = spec.dilation[0] * spec.width * spec.input_stride

                def in_place(i: Index, channel: Index) -> Callable[[int], Pointer]:
                    return lambda j: corner + channel + i * down + columns[j] * spec.input_stride

                self.emit_strip(b, in_place, weights, place, strip, upcoming)
            with b.when(~inside):
                with b.loop(spec.kernel[0]) as i:
                    y, entries = top + i * spec.dilation[0], table + i * (len(columns) * ADDRESS_FLOATS)
                    for j, column in enumerate(columns):
                        address = spec.pixel_or_zeros(b, source, image, y, left + column, zeros)
                        store_address(b, entries, j, address)

                def listed(i: Index, channel: Index) -> Callable[[int], Pointer]:
                    entries = table + i * (len(columns) * ADDRESS_FLOATS)
                    return lambda j: load_address(b, entries, j) + channel

                self.emit_strip(b, listed, weights, place, self.pixels_from(b, x), upcoming)

    def pixels_from(self, b: Builder, x: Value) -> Index:
        """How many pixels of the strip that starts at column `x` lie inside the output."""
        width = self.spec.output_size[1]
        return b.minimum(width - x, self.strip) if width % self.strip else self.strip

    def emit_strip(
        self,
        b: Builder,
        locate: Callable[[Index, Index], Callable[[int], Pointer]],
        weights: Pointer,
        output: Output,
        pixels: Index,
        upcoming: Sequence[Run] = (),
    ) -> None:
        """`locate(i, channel)(j)` finds the input for row `i` of the kernel and the `j`th of `columns`."""
        spec = self.spec

        def vector(channel: Index, count: int) -> None:
            prefetch_share(b, upcoming, channel)
            (start,), place = output.at(0, channel).take_bias(count)
            sums = [b.variable(start) for _ in range(self.strip)]

            def add_row(i: Index) -> None:
                row = weights + channel * spec.taps + i * (spec.kernel[1] * b.lanes)
                taps = [b.load(row + tap * b.lanes) for tap in range(spec.kernel[1])]
                totals: list[Value] = [total.value for total in sums]
                address = locate(i, channel)
                for j, uses in enumerate(self.columns.values()):
                    x = b.load(address(j), count)
                    for pixel, tap in uses:
                        totals[pixel] = b.fma(x, taps[tap], totals[pixel])
                for variable, total in zip(sums, totals):
                    variable.value = total

            if spec.taps <= _MOST_UNROLLED_TAPS and count == b.lanes:
                for i in range(spec.kernel[0]):
                    add_row(i)
            else:
                with b.loop(spec.kernel[0]) as index:
                    add_row(index)
            place.write_rows([total.value for total in sums], count, pixels)

        each_vector(b, spec.channels, vector)
