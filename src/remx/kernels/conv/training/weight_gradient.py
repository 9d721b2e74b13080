"""The gradient of a convolution's weight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from remx.kernels.blocks import block_count, each_block, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.conv.depthwise import prefetch_share, upcoming_input
from remx.kernels.conv.patches import Patches, Witness
from remx.kernels.conv.spec import ConvSpec, unravel
from remx.kernels.conv.toom_cook import Transform
from remx.kernels.conv.training.filters import Filters
from remx.kernels.conv.training.slabs import SlabProduct, Stream
from remx.kernels.conv.winograd import grids
from remx.kernels.epilogue import each_vector
from remx.kernels.gemm.blocking import odd_lines, round_up
from remx.kernels.gemm.scratch import ADDRESS_FLOATS, BufferedKernel, clear, load_address, store_address
from remx.kernels.kernel import require
from remx.kernels.values import Index, Pointer, Value

_STRIP_PIXELS = 7


def _copy(b: Builder, source: Pointer, target: Pointer, floats: int, ahead: int) -> None:
    """Copy in whole vectors, and ask for what lies `ahead` floats further on."""

    def vector(i: Index, count: int) -> None:
        b.store(target + i, b.load(source + i, count))
        b.prefetch(source + i + ahead, level=2)

    each_vector(b, floats, vector)


@dataclass(frozen=True, eq=False)
class DirectWeightGradient(SlabProduct):
    """A position is an output pixel, and a point is a tap.

    A planar input has too few channels to fill a tile, so its whole window is the row of a single point.
    """

    @property
    def name(self) -> str:
        return f"weight gradient {self.spec.label}"

    @property
    def work(self) -> int:
        return self._cycles(2)

    @property
    def _positions(self) -> int:
        return self.spec.pixels

    @property
    def _points(self) -> int:
        return self._filters.taps

    @property
    def _filters(self) -> Filters:
        spec, window = self.spec, self.spec.channels * self.spec.taps
        return Filters(spec.filters, window, 1, window, 1) if spec.planar else Filters.of(spec)

    @property
    def _rows(self) -> tuple[int, int]:
        inputs, gradients = super()._rows
        # The last piece of a planar window is stored as a whole vector.
        return odd_lines(self._filters.depth + self.target.lanes) if self.spec.planar else inputs, gradients

    def _lay_out(
        self, b: Builder, sources: Sequence[Pointer], position: Value, rows: Sequence[Pointer], zeros: Pointer
    ) -> None:
        spec, (image, y, x) = self.spec, unravel(position, *self.spec.output_size)
        top, left = y * spec.stride[0] - spec.pad[0], x * spec.stride[1] - spec.pad[1]
        _copy(b, sources[1] + position * spec.output_stride, rows[1], spec.filters, 4 * spec.output_stride)
        if spec.planar:
            self._copy_planar(
                b, sources[0] + image * (spec.channels * spec.height * spec.width), top, left, rows[0], zeros
            )
            return
        with b.loop(spec.kernel[0]) as i, b.loop(spec.kernel[1]) as j:
            y, x = top + i * spec.dilation[0], left + j * spec.dilation[1]
            pixel = spec.pixel_or_zeros(b, sources[0], image, y, x, zeros)
            row = rows[0] + (i * spec.kernel[1] + j) * self._planes[0]
            _copy(b, pixel, row, spec.channels, 4 * spec.stride[1] * spec.input_stride)

    def _streams(self, sources: Sequence[Pointer], position: Value) -> list[Stream]:
        spec = self.spec
        streams = [Stream(sources[1] + position * spec.output_stride, spec.output_stride, spec.filters)]
        if spec.is_pointwise and spec.stride == (1, 1):
            streams.append(
                Stream(sources[0] + position * spec.input_stride, spec.input_stride, spec.channels)
            )
        return streams

    def _copy_planar(
        self, b: Builder, image: Pointer, top: Value, left: Value, window: Pointer, zeros: Pointer
    ) -> None:
        spec, (rows, columns) = self.spec, self.spec.kernel
        inside = (top >= 0) & (top + spec.extent[0] <= spec.height)
        inside &= (left >= 0) & (left + spec.extent[1] <= spec.width) & (spec.dilation[1] == 1)
        with b.loop(spec.channels) as channel:
            corner = image + (channel * spec.height + top) * spec.width + left
            target = window + channel * spec.taps
            with b.when(inside):
                for i in range(rows):
                    for j, count in pieces(columns, b.lanes):
                        run = b.load(corner + (i * spec.dilation[0] * spec.width + j), count)
                        b.store(target + (i * columns + j), run)
            with b.when(~inside), b.loop(rows) as row, b.loop(columns) as column:
                down, across = row * spec.dilation[0], column * spec.dilation[1]
                y, x = top + down, left + across
                exists = (y >= 0) & (y < spec.height) & ((x >= 0) & (x < spec.width))
                element = b.select(exists, corner + down * spec.width + across, zeros)
                b.store(target + row * columns + column, b.load(element, lanes=1))


@dataclass(frozen=True, eq=False)
class WinogradWeightGradient(SlabProduct):
    """The gradient of the transformed weight, taken back through its transform. It has `Winograd`'s flag."""

    grid: tuple[int, int] = (6, 6)

    def __post_init__(self) -> None:
        require(self, self.grid in grids(self.spec), f"has no grid of {self.grid} for {self.spec}")

    @property
    def name(self) -> str:
        down, across = self._patches.axes
        return f"weight gradient winograd({down.outputs}x{across.outputs}) {self.spec.label}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return *super().arguments, "int32"

    @property
    def work(self) -> int:
        return self._cycles(5.5)

    @property
    def _patches(self) -> Patches:
        return Patches(self.spec, self.grid)

    @property
    def _positions(self) -> int:
        return self._patches.count

    @property
    def _points(self) -> int:
        return self._patches.points

    @property
    def _gradient_points(self) -> int:
        return self._points

    def _lay_out(
        self, b: Builder, sources: Sequence[Pointer], position: Value, rows: Sequence[Pointer], zeros: Pointer
    ) -> None:
        self._patches.transform_window(b, sources[0], position, rows[0], self._planes[0], zeros)
        self._patches.transform_gradient(b, sources[1], position, rows[1], self._planes[1], zeros)

    def _to_taps(self, sums: list[Value], witness: Witness) -> list[Value]:
        taps = self._patches.in_registers(Transform.to_weight_gradient, sums, self.grid[1])
        witness.see(taps)
        return taps


@dataclass(frozen=True, eq=False)
class DepthwiseWeightGradient(BufferedKernel):
    """Arguments as for `SlabProduct`. Each thread sums its own rows, a strip of pixels at a time."""

    spec: ConvSpec

    arguments = ("float32",) * 3

    def __post_init__(self) -> None:
        require(self, self.spec.is_depthwise, "takes one filter for each channel")

    @property
    def name(self) -> str:
        return f"weight gradient depthwise {self.spec.label}"

    @property
    def flops(self) -> int:
        return self.spec.flops

    @property
    def work(self) -> int:
        return self.spec.pixels * block_count(self.spec.channels, self.target.lanes) * (self.spec.taps + 2)

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        spec = self.spec
        table = spec.kernel[0] * len(spec.columns_under(_STRIP_PIXELS)) * ADDRESS_FLOATS
        return round_up(spec.channels, self.target.lanes) * spec.taps, table, spec.channels

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        spec, (source, gradient, result), (rows, width) = self.spec, pointers, self.spec.output_size
        sums, _, zeros = self.buffers(b)
        clear(b, sums, self.buffer_floats[0])
        clear(b, zeros, spec.channels)
        with b.loop(*b.share(spec.batch * rows)) as row:
            each_block(
                b, width, _STRIP_PIXELS, lambda x, count: self._strip(b, source, gradient, row, x, count)
            )
        b.barrier()

        def finish(channel: Index, count: int) -> None:
            totals = [b.variable(b.zeros()) for _ in range(spec.taps)]
            with b.loop(b.threads) as thread:
                own = b.scratch + thread * sum(self._sizes) + channel * spec.taps
                for tap, total in enumerate(totals):
                    total.value += b.load(own + tap * b.lanes)
            Filters.of(spec).write(b, result, 0, channel, count, [total.value for total in totals])

        with b.loop(*b.share(block_count(spec.channels, b.lanes))) as vector:
            one_block(b, vector, spec.channels, b.lanes, finish)

    def _strip(
        self, b: Builder, source: Pointer, gradient: Pointer, row: Value, x: Index, pixels: int
    ) -> None:
        spec = self.spec
        (rows, width), columns = spec.output_size, spec.columns_under(pixels)
        sums, table, zeros = self.buffers(b)
        top, left = row % rows * spec.stride[0] - spec.pad[0], b.value(x) * spec.stride[1] - spec.pad[1]
        with b.loop(spec.kernel[0]) as i:
            y = top + i * spec.dilation[0]
            for j, column in enumerate(columns):
                address = spec.pixel_or_zeros(b, source, row // rows, y, left + column, zeros)
                store_address(b, table + i * (len(columns) * ADDRESS_FLOATS), j, address)
        first = gradient + (row * width + x) * spec.output_stride
        if upcoming := upcoming_input(spec, self.target, source, (row // rows, top, left), pixels):
            upcoming.append((first + 2 * pixels * spec.output_stride, pixels))

        def vector(channel: Index, count: int) -> None:
            prefetch_share(b, upcoming, channel)
            gradients = [
                b.load(first + channel + pixel * spec.output_stride, count) for pixel in range(pixels)
            ]
            with b.loop(spec.kernel[0]) as i:
                totals = [b.zeros()] * spec.kernel[1]
                for j, uses in enumerate(columns.values()):
                    value = b.load(
                        load_address(b, table + i * (len(columns) * ADDRESS_FLOATS), j) + channel, count
                    )
                    for pixel, tap in uses:
                        totals[tap] = b.fma(value, gradients[pixel], totals[tap])
                line = sums + channel * spec.taps + i * (spec.kernel[1] * b.lanes)
                for tap, total in enumerate(totals):
                    b.store(line + tap * b.lanes, total + b.load(line + tap * b.lanes))

        each_vector(b, spec.channels, vector)
