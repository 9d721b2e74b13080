"""The kernels of inference, given a weight that has not been packed."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.conv.depthwise import Depthwise
from remx.kernels.conv.direct import Direct, Planar, Pointwise
from remx.kernels.conv.toom_cook import Transform
from remx.kernels.conv.training.filters import Filters
from remx.kernels.conv.winograd import Winograd
from remx.kernels.gemm.blocking import LINE_FLOATS, odd_lines, round_up
from remx.kernels.gemm.scratch import reserved
from remx.kernels.kernel import Kernel, require
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class Packing(Kernel):
    """`inner`, with an OIHW weight in place of the packed one. A `flipped` one has its taps reversed."""

    inner: Depthwise | Direct | Planar | Pointwise
    flipped: bool = False

    def __post_init__(self) -> None:
        require(self, self.inner.spec.groups == 1 or isinstance(self.inner, Depthwise), "packs no groups")

    @property
    def name(self) -> str:
        return "flipped " * self.flipped + self.inner.name

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.inner.arguments

    @property
    def flops(self) -> int:
        return self.inner.flops

    @property
    def work(self) -> int:
        return self.inner.work + self._filters.cycles(self.target.lanes)

    @property
    def _filters(self) -> Filters:
        return Filters.of(self.inner.spec)

    @property
    def _packed_floats(self) -> int:
        filters = self._filters
        floats = round_up(filters.columns, self.inner.panel_width) * filters.depth * filters.taps
        return round_up(floats, LINE_FLOATS)

    def scratch_bytes(self, threads: int) -> int:
        return 4 * self._packed_floats + self.inner.scratch_bytes(threads)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        source, weight, *rest = pointers
        spec, filters, width = self.inner.spec, self._filters, self.inner.panel_width
        # Channels come between the rows and the columns of a planar window, and otherwise after both.
        run = spec.kernel[1] if spec.planar else 1
        with reserved(b, self._packed_floats) as packed:
            with b.loop(*b.share(block_count(filters.columns, width))) as panel:

                def put(channel: Value, column: Value, taps: list[Value]) -> None:
                    start = packed + (panel * (filters.depth * spec.taps) + channel * run) * width + column
                    for tap, vector in enumerate(taps[::-1] if self.flipped else taps):
                        b.store(start + (tap // run * filters.depth * run + tap % run) * width, vector)

                filters.read_panel(b, weight, panel, width, put)
            b.barrier()
            self.inner.emit(b, source, packed, *rest)


@dataclass(frozen=True, eq=False)
class PackingWinograd(Winograd):
    """`Winograd`, with an OIHW weight in place of the packed one.

    A `flipped` weight is that of the opposite convolution: (channels, filters, ...), with its taps reversed.

    Transformed weights are up to four times as large. Where they outweigh the transformed input, each thread
    makes those of a few filters just before it uses them, so they never travel to main memory.
    """

    flipped: bool = False

    @property
    def name(self) -> str:
        return "flipped " * self.flipped + super().name

    @property
    def work(self) -> int:
        return super().work + 3 * self.points * self.spec.channels * self.spec.filters // self.target.lanes

    @functools.cached_property
    def _blocks(self) -> int:
        return 1 if self._tiling.rows <= self.spec.filters else super()._blocks

    @property
    def _weight_plane(self) -> int:
        # All points are written at once.
        return odd_lines(super()._weight_plane)

    @property
    def _panel_floats(self) -> int:
        return self.points * self._weight_plane

    @property
    def _shared_floats(self) -> int:
        return 0 if self._blocks == 1 else self._tiling.panels * self._panel_floats

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return *super().buffer_floats, self._group_panels * self._panel_floats * (self._blocks == 1)

    def scratch_bytes(self, threads: int) -> int:
        return 4 * self._shared_floats + super().scratch_bytes(threads)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        source, weight, *rest = pointers
        with reserved(b, self._shared_floats) as packed:
            if self._blocks > 1:
                self._transform_weights(b, weight, packed, *b.share(self._tiling.panels))
                b.barrier()
                weight = packed
            super().emit(b, source, weight, *rest)

    def _weights(self, b: Builder, weights: Pointer, panels: tuple[Value, Value]) -> Pointer:
        if self._blocks > 1:
            return weights
        origin = self.buffers(b)[-1] - panels[0] * self._panel_floats
        self._transform_weights(b, weights, origin, *panels)
        return origin

    def _transform_weights(
        self, b: Builder, weight: Pointer, packed: Pointer, first: Index, last: Index
    ) -> None:
        spec, width = self.spec, self._tiling.width
        filters = Filters.of(spec)
        if self.flipped:
            filters = Filters(spec.filters, spec.channels, spec.taps, spec.taps, spec.filters * spec.taps)
        with b.loop(first, last) as panel:

            def put(channel: Value, column: Value, taps: list[Value]) -> None:
                start = packed + panel * self._panel_floats + channel * width + column
                ordered = taps[::-1] if self.flipped else taps
                points = self._patches.in_registers(Transform.of_weight, ordered, spec.kernel[1])
                for point, vector in enumerate(points):
                    b.store(start + point * self._weight_plane, vector)

            filters.read_panel(b, weight, panel, width, put)
