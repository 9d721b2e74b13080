"""Direct convolution: a matrix product whose rows are the output pixels' windows.

The kernels differ only in how they find those windows. None copies each window out.
"""

from __future__ import annotations

import abc
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from remx.core.errors import require
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import Convolution, unravel
from remx.kernels.epilogue import each_vector
from remx.kernels.formula import render
from remx.kernels.gemm.blocking import LINE_FLOATS, block_tiles, choose_tiling, odd_lines, round_up
from remx.kernels.gemm.packing import pack_panels
from remx.kernels.gemm.product import Left, Product, Rows, Segments, strided_rows
from remx.kernels.gemm.scratch import ADDRESS_FLOATS, clear, load_address, store_address
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class _Windowed(Convolution):
    @property
    def work(self) -> int:
        return self._product.cycles

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "windows", self.spec.groups, self.spec.planar, self.panel_width

    @property
    def panel_width(self) -> int:
        """How many filters are packed side by side."""
        return self._product.tiling.width

    @property
    def _channels(self) -> int:
        """The input channels of one group."""
        return self.spec.channels // self.spec.groups

    @property
    def _runs(self) -> tuple[int, int, int]:
        """A window as segments: how many, their length, and the distance between their elements."""
        return self.spec.taps, self._channels, 1

    @functools.cached_property
    def _product(self) -> Product:
        spec, (segments, run, step) = self.spec, self._runs
        tiling = choose_tiling(spec.pixels, spec.filters // spec.groups, self.target)
        fresh = self._channels * min(spec.taps, 2 * spec.stride[0] * spec.stride[1])
        block = block_tiles(tiling, fresh, segments * run, self.target)
        return Product(tiling, spec.groups, segments, run, block, self.target, step)

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        ordered = weight.permute((0, 2, 1, 3) if self.spec.planar else (0, 2, 3, 1))
        return pack_panels(ordered.unflatten(0, (self.spec.groups, -1)), self.panel_width)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        product, output = self._product, self._output(b, pointers)
        held, *buffers = self.buffers(b)
        left = self._windows(b, pointers[0], pointers[3 + self.epilogue.pointers :], buffers)
        columns = product.tiling.columns
        product.emit(b, left, product.packed(pointers[1]), lambda group: output.at(0, group * columns), held)

    @abc.abstractmethod
    def _windows(
        self, b: Builder, source: Pointer, vectors: Sequence[Pointer], buffers: Sequence[Pointer]
    ) -> Left:
        """The left operand. `vectors` are the prologue's, and `buffers` all but the product's own."""


@dataclass(frozen=True, eq=False)
class Pointwise(_Windowed):
    """A 1x1 convolution. It reads pixels in place, unless a stride or a prologue has it gather a block."""

    def __post_init__(self) -> None:
        require(self.spec.is_pointwise, f"{self.name} must be 1x1, unpadded and channels-last")

    @property
    def method(self) -> str:
        return "gemm"

    @property
    def _copy_stride(self) -> int:
        """The distance between gathered pixels; 0 if none are gathered."""
        if self.spec.prologue is None and self.spec.stride == (1, 1):
            return 0
        return odd_lines(self._channels)

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return self._product.scratch_floats, self._product.block_rows * self._copy_stride

    def _windows(
        self, b: Builder, source: Pointer, vectors: Sequence[Pointer], buffers: Sequence[Pointer]
    ) -> Left:
        spec, (copy,), stride = self.spec, buffers, self._copy_stride
        if not stride:
            return lambda group, *_: strided_rows(source + group * self._channels, spec.input_stride)

        def gather(group: Value, first: Value, last: Value) -> Rows:
            origin = copy - first * stride
            with b.loop(first, last) as pixel:
                image, y, x = unravel(pixel, *spec.output_size)
                index = (image * spec.height + y * spec.stride[0]) * spec.width + x * spec.stride[1]
                inputs = [p + group * self._channels for p in (source + index * spec.input_stride, *vectors)]
                row = origin + pixel * stride

                def move(channel: Index, count: int) -> None:
                    values = [b.load(pointer + channel, count) for pointer in inputs]
                    if spec.prologue is not None:
                        values = render(b, [spec.prologue], values)
                    b.store(row + channel, values[0])

                each_vector(b, self._channels, move)
            return strided_rows(origin, stride)

        return gather


@dataclass(frozen=True, eq=False)
class Direct(_Windowed):
    """Any channels-last convolution. Each block lists the address of every tap of its pixels."""

    def __post_init__(self) -> None:
        spec = self.spec
        require(not spec.planar and spec.prologue is None, f"{self.name} reads plain channels-last input")

    @property
    def method(self) -> str:
        return "direct"

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        product = self._product
        return product.scratch_floats, product.block_rows * self.spec.taps * ADDRESS_FLOATS, self._channels

    def _windows(
        self, b: Builder, source: Pointer, vectors: Sequence[Pointer], buffers: Sequence[Pointer]
    ) -> Left:
        spec, (table, zeros) = self.spec, buffers
        clear(b, zeros, self._channels)

        def list_taps(group: Value, first: Value, last: Value) -> Rows:
            channels = source + group * self._channels
            with b.loop(first, last) as pixel:
                image, y, x = unravel(pixel, *spec.output_size)
                top, left = y * spec.stride[0] - spec.pad[0], x * spec.stride[1] - spec.pad[1]
                with b.loop(spec.kernel[0]) as i, b.loop(spec.kernel[1]) as j:
                    y, x = top + i * spec.dilation[0], left + j * spec.dilation[1]
                    position = (pixel - first) * spec.taps + i * spec.kernel[1] + j
                    store_address(b, table, position, spec.pixel_or_zeros(b, channels, image, y, x, zeros))

            def rows(row: Value, height: int) -> Segments:
                own = table + (row - first) * (spec.taps * ADDRESS_FLOATS)
                return lambda tap: [
                    load_address(b, own + tap * ADDRESS_FLOATS, i * spec.taps) for i in range(height)
                ]

            return rows

        return list_taps


@dataclass(frozen=True, eq=False)
class Planar(_Windowed):
    """A convolution from NCHW to channels-last, for the first layer of a network.

    Each block copies the image rows that it needs, with their padding, into a band of (row, channel, column).
    """

    def __post_init__(self) -> None:
        require(self.spec.planar, f"{self.name} reads planar input")

    @property
    def method(self) -> str:
        return "planar"

    @property
    def _runs(self) -> tuple[int, int, int]:
        return self.spec.kernel[0] * self._channels, self.spec.kernel[1], self.spec.dilation[1]

    @functools.cached_property
    def _product(self) -> Product:
        spec, (segments, run, step) = self.spec, self._runs
        tiling = choose_tiling(spec.pixels, spec.filters // spec.groups, self.target)
        # Neighbouring bands overlap, so a block spans a few rows of output.
        block = min(max(3 * spec.output_size[1] // tiling.height, 16), tiling.tiles)
        return Product(tiling, spec.groups, segments, run, block, self.target, step)

    @property
    def _line(self) -> int:
        """The floats in a padded row of one channel."""
        return round_up(self.spec.width + 2 * self.spec.pad[1], LINE_FLOATS)

    @property
    def _image_rows(self) -> int:
        """The padded rows that an image's windows cover."""
        return (self.spec.output_size[0] - 1) * self.spec.stride[0] + self.spec.extent[0]

    @property
    def _band_floats(self) -> int:
        spec, block_rows = self.spec, self._product.block_rows
        rows, columns = spec.output_size
        later_rows, later_images = ((block_rows - 2) // size + 1 for size in (columns, rows * columns))
        count = later_rows * spec.stride[0] + (min(later_images, spec.batch - 1) + 1) * spec.extent[0]
        return min(count, spec.batch * self._image_rows) * self._channels * self._line

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        product = self._product
        return product.scratch_floats, product.block_rows * ADDRESS_FLOATS, self._band_floats

    def _windows(
        self, b: Builder, source: Pointer, vectors: Sequence[Pointer], buffers: Sequence[Pointer]
    ) -> Left:
        spec, (table, band), channels, line = self.spec, buffers, self._channels, self._line
        clear(b, band, self._band_floats)

        def corner(pixel: Value) -> tuple[Value, Value]:
            image, y, x = unravel(pixel, *spec.output_size)
            return image * self._image_rows + y * spec.stride[0], x * spec.stride[1]

        def copy_band(group: Value, first: Value, last: Value) -> Rows:
            top, bottom = corner(first)[0], corner(last - 1)[0] + spec.extent[0]
            with b.loop(top, bottom) as row, b.loop(channels) as channel:
                image, y = row // self._image_rows, row % self._image_rows - spec.pad[0]
                inside = (y >= 0) & (y < spec.height)
                plane = image * spec.channels + group * channels + channel
                pixels = source + (plane * spec.height + y) * spec.width
                copy = band + ((row - top) * channels + channel) * line
                with b.when(inside):
                    start = copy + spec.pad[1]
                    each_vector(b, spec.width, lambda x, n: b.store(start + x, b.load(pixels + x, n), n))
                with b.when(~inside):
                    clear(b, copy, line)
            with b.loop(first, last) as pixel:
                y, x = corner(pixel)
                store_address(b, table, pixel - first, band + (y - top) * (channels * line) + x)

            def rows(row: Value, height: int) -> Segments:
                corners = [load_address(b, table + (row - first) * ADDRESS_FLOATS, i) for i in range(height)]

                def segments(segment: Value) -> list[Pointer]:
                    if spec.dilation[0] > 1:
                        segment += segment // channels * (channels * (spec.dilation[0] - 1))
                    return [start + segment * line for start in corners]

                return segments

            return rows

        return copy_band
