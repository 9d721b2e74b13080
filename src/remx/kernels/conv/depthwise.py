"""Depthwise convolution: each channel has a filter of its own, so vectors run along the channels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

from remx.core.errors import require
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import Convolution
from remx.kernels.epilogue import Output, each_vector
from remx.kernels.gemm.blocking import ceil_div
from remx.kernels.gemm.packing import pack_panels
from remx.kernels.gemm.scratch import ADDRESS_FLOATS, clear, load_address, store_address
from remx.kernels.values import Index, Pointer, Value

# Eight sums in flight keep two multiply-add units busy.
_STRIP_PIXELS = 8
_MOST_UNROLLED_TAPS = 9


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
        return int(spec.pixels * ceil_div(spec.channels, self.target.lanes) * (spec.taps + 2))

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
        return int(ceil_div(width, ceil_div(width, _STRIP_PIXELS)))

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
            inside = (top >= 0) & (top + spec.extent[0] <= spec.height)
            inside &= (left >= 0) & (left + columns[-1] < spec.width)
            with b.when(inside):
                corner = source + ((image * spec.height + top) * spec.width + left) * spec.input_stride
                down = spec.dilation[0] * spec.width * spec.input_stride

                def in_place(i: Index, channel: Index) -> Callable[[int], Pointer]:
                    return lambda j: corner + channel + i * down + columns[j] * spec.input_stride

                self.emit_strip(b, in_place, weights, place, strip)
            with b.when(~inside):
                with b.loop(spec.kernel[0]) as i:
                    y, entries = top + i * spec.dilation[0], table + i * (len(columns) * ADDRESS_FLOATS)
                    for j, column in enumerate(columns):
                        address = spec.pixel_or_zeros(b, source, image, y, left + column, zeros)
                        store_address(b, entries, j, address)

                def listed(i: Index, channel: Index) -> Callable[[int], Pointer]:
                    entries = table + i * (len(columns) * ADDRESS_FLOATS)
                    return lambda j: load_address(b, entries, j) + channel

                self.emit_strip(b, listed, weights, place, self.pixels_from(b, x))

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
    ) -> None:
        """`locate(i, channel)(j)` finds the input for row `i` of the kernel and the `j`th of `columns`."""
        spec = self.spec

        def vector(channel: Index, count: int) -> None:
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
