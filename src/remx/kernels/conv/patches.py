"""What Winograd kernels share: the patches of an output, their transforms, and the check for NaN."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from remx.kernels.blocks import block_count
from remx.kernels.builder import Builder
from remx.kernels.conv.spec import ConvSpec, unravel
from remx.kernels.conv.toom_cook import Transform, transform
from remx.kernels.epilogue import each_vector
from remx.kernels.values import Index, Pointer, Value

# One of the methods of `Transform`.
Step = Callable[[Transform, Sequence[Value]], list[Value]]


@dataclass(frozen=True)
class Patches:
    """The output of `spec`, cut into the patches that a `grid` of points gives.

    A transformed patch is a row of channels for each point, in whole vectors. The rows are `plane` apart.
    """

    spec: ConvSpec
    grid: tuple[int, int]

    @property
    def axes(self) -> tuple[Transform, Transform]:
        return transform(self.grid[0], self.spec.kernel[0]), transform(self.grid[1], self.spec.kernel[1])

    @property
    def points(self) -> int:
        return math.prod(self.grid)

    @property
    def count(self) -> int:
        return self.spec.batch * math.prod(self._per_image)

    @property
    def _per_image(self) -> list[int]:
        return [block_count(size, axis.outputs) for size, axis in zip(self.spec.output_size, self.axes)]

    def corner(self, patch: Value) -> tuple[Value, Value, Value]:
        """The image, row and column of a patch's first output."""
        (down, across), (image, row, column) = self.axes, unravel(patch, *self._per_image)
        return image, row * down.outputs, column * across.outputs

    def in_registers(self, step: Step, values: Sequence[Value], columns: int) -> list[Value]:
        """`step` along both axes of `values`, a row-major matrix with that many `columns`."""
        down, across = self.axes
        by_column = [step(down, values[j::columns]) for j in range(columns)]
        return [value for row in zip(*by_column) for value in step(across, row)]

    def transform_window(
        self, b: Builder, source: Pointer, patch: Value, points: Pointer, plane: int, zeros: Pointer
    ) -> None:
        """Transform the input that `patch` sees into `points`."""
        spec, (image, top, left) = self.spec, self.corner(patch)

        def pixel(i: Value, j: int) -> Pointer:
            return spec.pixel_or_zeros(b, source, image, top - spec.pad[0] + i, left - spec.pad[1] + j, zeros)

        self._transform(
            b, Transform.of_input, self.grid, pixel, spec.channels, spec.input_stride, points, plane
        )

    def transform_gradient(
        self, b: Builder, gradient: Pointer, patch: Value, points: Pointer, plane: int, zeros: Pointer
    ) -> None:
        """Transform the gradient of the outputs of `patch` into `points`."""
        spec, (down, across), (image, top, left) = self.spec, self.axes, self.corner(patch)

        def pixel(i: Value, j: int) -> Pointer:
            return spec.output_or_zeros(b, gradient, image, top + i, left + j, zeros)

        size = down.outputs, across.outputs
        self._transform(
            b, Transform.of_output_gradient, size, pixel, spec.filters, spec.output_stride, points, plane
        )

    def _transform(
        self,
        b: Builder,
        step: Step,
        size: tuple[int, int],
        pixel: Callable[[Value, int], Pointer],
        channels: int,
        stride: int,
        points: Pointer,
        plane: int,
    ) -> None:
        """Take `size` pixels across on their way to `points`, and then down in place."""
        down, across = self.axes
        with b.loop(size[0]) as i:
            pixels = [pixel(i, j) for j in range(size[1])]
            line = points + i * (across.length * plane)

            def transform_row(channel: Index, count: int) -> None:
                for j, value in enumerate(step(across, [b.load(start + channel, count) for start in pixels])):
                    b.store(line + channel + j * plane, value)
                for start in pixels[-across.outputs :]:
                    b.prefetch(start + channel + across.outputs * stride, level=2)

            each_vector(b, channels, transform_row)
        if down.length > 1:
            with b.loop(across.length) as j, b.loop(0, channels, b.lanes) as channel:
                places = [
                    points + j * plane + channel + k * across.length * plane for k in range(down.length)
                ]
                for place, value in zip(places, step(down, [b.load(place) for place in places[: size[0]]])):
                    b.store(place, value)


class Witness:
    """Notices results that are NaN or inf, which a transform may have spread to their neighbours."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        # Stays zero while every result is finite, since 0 times NaN or inf is NaN.
        self._total = b.variable(b.zeros())

    def see(self, results: Sequence[Value]) -> None:
        self._total.value = self._b.fma(functools.reduce(Value.__add__, results), 0.0, self._total.value)

    def report(self, flag: Pointer) -> None:
        """Set `flag` to 1 if there was one."""
        b = self._b
        with b.when(b.any(self._total.value.is_nan()), rarely=True):
            b.store(flag, b.constant(1, "int32", 1))
