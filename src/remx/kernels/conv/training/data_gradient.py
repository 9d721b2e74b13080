"""The gradient of a convolution's input, for any stride, padding and dilation.

Input pixels whose positions leave the same remainders by the stride form a phase. They are all seen by the
same few taps, so each phase is a small convolution of the output's gradient, with a stride of 1.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import ConvSpec, unravel
from remx.kernels.conv.training.filters import Filters
from remx.kernels.epilogue import Epilogue, Extra, Output, each_vector
from remx.kernels.gemm.blocking import LINE_FLOATS, block_tiles, choose_tiling, round_up
from remx.kernels.gemm.product import Product, Rows, Segments
from remx.kernels.gemm.scratch import (
    ADDRESS_FLOATS,
    BufferedKernel,
    clear,
    load_address,
    reserved,
    store_address,
)
from remx.kernels.kernel import require
from remx.kernels.values import Index, Pointer, Value

_PIXELS_AHEAD = 8


@dataclass(frozen=True)
class Phase:
    """`size` pixels of each image, a stride apart from `start`.

    Each of `taps` is its position in a filter, and the rows and columns from a pixel's place in the phase to
    the output that sees it through that tap.
    """

    start: tuple[int, int]
    size: tuple[int, int]
    taps: tuple[tuple[int, int, int], ...]


def phases(spec: ConvSpec) -> list[Phase]:
    def along(axis: int, size: int) -> list[tuple[int, int, list[tuple[int, int]]]]:
        stride, found = spec.stride[axis], []
        for start in range(min(stride, size)):
            reaches = (start + spec.pad[axis] - tap * spec.dilation[axis] for tap in range(spec.kernel[axis]))
            taps = [(tap, reach // stride) for tap, reach in enumerate(reaches) if reach % stride == 0]
            found.append((start, block_count(size - start, stride), taps))
        return found

    return [
        Phase(
            (top, left),
            (rows, columns),
            tuple((i * spec.kernel[1] + j, y, x) for i, y in down for j, x in across),
        )
        for (top, rows, down), (left, columns, across) in itertools.product(
            along(0, spec.height), along(1, spec.width)
        )
    ]


@dataclass(frozen=True)
class _Scattered(Output):
    """An output whose rows are not evenly spaced. `locate` gives the pixel of a row."""

    locate: Callable[[Value], Value]
    row: Index = 0

    def at(self, row: Index = 0, channel: Index = 0, batch: tuple[Index, Index] = (0, 0)) -> Output:
        moved = super().at(0, channel, batch)
        return replace(self, bias=moved.bias, places=moved.places, row=self.row + row)

    @property
    def _located(self) -> Output:
        return Output(self.b, self.epilogue, self.bias, self.places).at(self.locate(self.b.value(self.row)))

    def prefetch(self, count: int, level: int = 1) -> None:
        self._located.prefetch(count, level)

    def write(self, total: Value, count: int) -> None:
        self._located.write(total, count)


@dataclass(frozen=True, eq=False)
class _DataGradient(BufferedKernel):
    """Arguments: the gradient of the output of `spec`, the weight, that of its input, and the epilogue's."""

    spec: ConvSpec
    epilogue: Epilogue = field(default_factory=Epilogue)

    @property
    def name(self) -> str:
        return f"data gradient {self.spec.label}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * (3 + self.epilogue.pointers)

    @property
    def flops(self) -> int:
        return self.spec.flops

    def _output(self, b: Builder, pointers: Sequence[Pointer]) -> Output:
        return Output.bind(b, self.epilogue, Extra(self.spec.input_stride), pointers[2:])

    def _pixel(self, phase: Phase, image: Value, y: Value, x: Value) -> Value:
        """The number of an input pixel, from its place in `phase`."""
        spec = self.spec
        row = image * spec.height + y * spec.stride[0] + phase.start[0]
        return row * spec.width + x * spec.stride[1] + phase.start[1]


@dataclass(frozen=True, eq=False)
class DenseDataGradient(_DataGradient):
    """One matrix product for each phase. As in `Direct`, a block lists the address of each of its taps."""

    def __post_init__(self) -> None:
        require(self, self.spec.groups == 1 and not self.spec.planar, "writes one group, channels last")

    @property
    def work(self) -> int:
        spec, lanes = self.spec, self.target.lanes
        stores = spec.batch * spec.height * spec.width * block_count(spec.channels, lanes)
        products = sum(product.cycles for product in self._products.values())
        return products + stores + Filters.of(spec).swapped.cycles(lanes)

    @functools.cached_property
    def _products(self) -> dict[Phase, Product]:
        """Those of the phases that some tap sees. Their panels have one width, to be packed in one pass."""
        spec, products = self.spec, {}
        vectors = None
        for phase in sorted(phases(spec), key=lambda phase: -len(phase.taps)):
            if taps := len(phase.taps):
                rows = spec.batch * phase.size[0] * phase.size[1]
                tiling = choose_tiling(rows, spec.channels, self.target, vectors)
                block = block_tiles(tiling, spec.filters * min(taps, 2), spec.filters * taps, self.target)
                products[phase] = Product(tiling, 1, taps, spec.filters, block, self.target)
                vectors = tiling.vectors
        return products

    @property
    def _packed_starts(self) -> list[int]:
        """Where each product's weights start, and where the last one's end."""
        sizes = (each.tiling.panels * each.depth * each.tiling.width for each in self._products.values())
        return [0, *itertools.accumulate(round_up(size, LINE_FLOATS) for size in sizes)]

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        products = self._products.values()
        held = max((product.scratch_floats for product in products), default=0)
        taps = max((product.block_rows * product.segments for product in products), default=0)
        return held, taps * ADDRESS_FLOATS, self.spec.filters

    def scratch_bytes(self, threads: int) -> int:
        return 4 * self._packed_starts[-1] + super().scratch_bytes(threads)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        spec, (gradient, weight), output = self.spec, pointers[:2], self._output(b, pointers)
        with reserved(b, self._packed_starts[-1]) as packed:
            weights = {phase: packed + start for phase, start in zip(self._products, self._packed_starts)}
            if weights:
                self._pack(b, weight, weights)
                b.barrier()
            for phase in phases(spec):
                if phase.taps:
                    self._multiply(b, phase, gradient, weights[phase], self._part(b, output, phase))
                else:
                    self._write_zeros(b, phase, self._part(b, output, phase))

    def _part(self, b: Builder, output: Output, phase: Phase) -> Output:
        """The pixels of `phase`, as consecutive rows."""
        if self.spec.stride == (1, 1):
            return output

        def locate(row: Value) -> Value:
            return self._pixel(phase, *unravel(row, *phase.size))

        return _Scattered(b, output.epilogue, output.bias, output.places, locate)

    def _pack(self, b: Builder, weight: Pointer, packed: dict[Phase, Pointer]) -> None:
        spec, tiling = self.spec, next(iter(self._products.values())).tiling
        with b.loop(*b.share(tiling.panels)) as panel:

            def put(step: Value, column: Value, taps: list[Value]) -> None:
                for phase, product in self._products.items():
                    start = packed[phase] + (panel * product.depth + step) * tiling.width + column
                    for segment, (tap, _, _) in enumerate(phase.taps):
                        b.store(start + segment * spec.filters * tiling.width, taps[tap])

            Filters.of(spec).swapped.read_panel(b, weight, panel, tiling.width, put)

    def _multiply(
        self, b: Builder, phase: Phase, gradient: Pointer, weights: Pointer, output: Output
    ) -> None:
        spec, product, taps = self.spec, self._products[phase], len(phase.taps)
        held, table, zeros = self.buffers(b)
        clear(b, zeros, spec.filters)
        shifts = b.table([shift for _, *pair in phase.taps for shift in pair], "int64")

        def list_taps(_: Value, first: Value, last: Value) -> Rows:
            with b.loop(first, last) as row:
                image, y, x = unravel(row, *phase.size)
                with b.loop(taps) as tap:
                    down, across = (b.load(shifts + 2 * tap + axis, lanes=1) for axis in range(2))
                    address = spec.output_or_zeros(b, gradient, image, y + down, x + across, zeros)
                    store_address(b, table, (row - first) * taps + tap, address)

            def rows(row: Value, height: int) -> Segments:
                own = table + (row - first) * (taps * ADDRESS_FLOATS)
                return lambda tap: [
                    load_address(b, own + tap * ADDRESS_FLOATS, i * taps) for i in range(height)
                ]

            return rows

        product.emit(b, list_taps, product.packed(weights), lambda _: output, held)

    def _write_zeros(self, b: Builder, phase: Phase, output: Output) -> None:
        with b.loop(*b.share(self.spec.batch * phase.size[0] * phase.size[1])) as row:
            place = output.at(row)
            each_vector(b, self.spec.channels, lambda i, count: place.at(0, i).write(b.zeros(), count))


@dataclass(frozen=True, eq=False)
class DepthwiseDataGradient(_DataGradient):
    """Sums the taps of one pixel after another. It is meant for strides, which leave each pixel few."""

    def __post_init__(self) -> None:
        require(self, self.spec.is_depthwise, "takes one filter for each channel")

    @property
    def work(self) -> int:
        spec = self.spec
        steps = spec.pixels * spec.taps + 2 * spec.batch * spec.height * spec.width
        return steps * block_count(spec.channels, self.target.lanes)

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return round_up(self.spec.channels, self.target.lanes) * self.spec.taps, self.spec.channels

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        spec, (gradient, weight), output = self.spec, pointers[:2], self._output(b, pointers)
        packed, zeros = self.buffers(b)
        clear(b, zeros, spec.channels)
        with b.loop(block_count(spec.channels, b.lanes)) as panel:

            def put(_: Value, column: Value, taps: list[Value]) -> None:
                for tap, vector in enumerate(taps):
                    b.store(packed + (panel * spec.taps + tap) * b.lanes, vector)

            Filters.of(spec).read_panel(b, weight, panel, b.lanes, put)

        def pixel(phase: Phase, image: Value, y: Value, x: Value) -> None:
            place = output.at(self._pixel(phase, image, y, x))
            sources = {
                tap: spec.output_or_zeros(b, gradient, image, y + down, x + across, zeros)
                for tap, down, across in phase.taps
            }

            def vector(channel: Index, count: int) -> None:
                total, taps = b.zeros(), packed + channel * spec.taps
                for tap, source in sources.items():
                    total = b.fma(b.load(source + channel, count), b.load(taps + tap * b.lanes), total)
                place.at(_PIXELS_AHEAD, channel).prefetch(count, level=2)
                place.at(0, channel).write(total, count)

            each_vector(b, spec.channels, vector)

        with b.loop(*b.share(spec.batch * spec.height)) as row:
            image, y = row // spec.height, row % spec.height
            for phase in phases(spec):
                with b.when(y % spec.stride[0] == phase.start[0]), b.loop(phase.size[1]) as x:
                    pixel(phase, image, y // spec.stride[0], x)
