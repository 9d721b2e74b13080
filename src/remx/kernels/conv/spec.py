"""The shapes and options of a two-dimensional convolution, and what all its kernels have in common."""

from __future__ import annotations

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import torch

from remx.core.errors import MXNetError
from remx.kernels.builder import Builder
from remx.kernels.epilogue import Epilogue, Extra, Output
from remx.kernels.gemm.packing import checked_weight
from remx.kernels.gemm.scratch import BufferedKernel
from remx.kernels.kernel import require_small_steps
from remx.kernels.values import Pointer, Value
from remx.scalar.expr import Expr, inputs_used


@dataclass(frozen=True)
class ConvSpec:
    """A convolution from `channels` to `filters` channels. Pairs are (height, width).

    Images are channels-last, with pixels `input_stride` and `output_stride` elements apart, so either can be
    a slice of a wider tensor. A stride of 0 stands for the number of channels. A `planar` input is dense NCHW
    instead.

    A `prologue` is a formula applied to the input on the way in. Its input 0 is the element, and each further
    one is a vector with a value per channel. Only convolutions that are `is_pointwise` can have one.
    """

    batch: int
    height: int
    width: int
    channels: int
    filters: int
    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    pad: tuple[int, int] = (0, 0)
    dilation: tuple[int, int] = (1, 1)
    groups: int = 1
    input_stride: int = 0
    output_stride: int = 0
    planar: bool = False
    winograd: bool = True
    prologue: Expr | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_stride", self.input_stride or self.channels)
        object.__setattr__(self, "output_stride", self.output_stride or self.filters)
        sizes = (self.batch, self.height, self.width, self.channels, self.filters, self.groups)
        self._require(min(*sizes, *self.kernel, *self.stride, *self.dilation) > 0, "sizes must be positive")
        self._require(min(self.pad) >= 0, "padding cannot be negative")
        require_small_steps(*self.stride, *self.pad, *self.dilation)
        self._require(
            self.channels % self.groups == self.filters % self.groups == 0,
            "groups must divide channels and filters",
        )
        self._require(min(self.output_size) > 0, "the kernel is larger than the padded image")
        self._require(
            self.input_stride >= self.channels and self.output_stride >= self.filters,
            "pixels cannot be closer than their channels are many",
        )
        self._require(not self.planar or self.input_stride == self.channels, "a planar input must be dense")
        self._require(self.prologue is None or self.is_pointwise, "only a pointwise one takes a prologue")

    def _require(self, condition: bool, cause: str) -> None:
        if not condition:
            raise MXNetError(f"Convolution: {cause}, in {self}")

    @property
    def extent(self) -> tuple[int, int]:
        """The size of the window that one output pixel sees."""
        rows, columns = ((taps - 1) * gap + 1 for taps, gap in zip(self.kernel, self.dilation))
        return rows, columns

    @property
    def output_size(self) -> tuple[int, int]:
        axes = zip((self.height, self.width), self.pad, self.extent, self.stride)
        rows, columns = ((size + 2 * pad - extent) // stride + 1 for size, pad, extent, stride in axes)
        return rows, columns

    @property
    def pixels(self) -> int:
        """The output's pixels, over the whole batch."""
        return self.batch * math.prod(self.output_size)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def weight_shape(self) -> tuple[int, int, int, int]:
        return self.filters, self.channels // self.groups, *self.kernel

    @property
    def flops(self) -> int:
        return 2 * self.pixels * math.prod(self.weight_shape)

    @property
    def label(self) -> str:
        """The geometry, for a kernel's name."""
        options = "".join(
            f" {label} {value}"
            for label, value in (
                ("stride", max(self.stride)),
                ("dilation", max(self.dilation)),
                ("groups", 1 if self.is_depthwise else self.groups),
            )
            if value > 1
        )
        sizes = f"{self.batch}x{self.height}x{self.width} {self.channels}->{self.filters}"
        return f"{self.kernel[0]}x{self.kernel[1]}{options} {sizes}"

    @property
    def is_pointwise(self) -> bool:
        """Whether it is 1x1, unpadded and channels-last. It may have a stride."""
        return self.kernel == (1, 1) and self.pad == (0, 0) and not self.planar

    @property
    def is_depthwise(self) -> bool:
        """Whether it is channels-last and filters each channel on its own."""
        return self.groups == self.channels == self.filters and not self.planar

    @property
    def prologue_pointers(self) -> int:
        return 0 if self.prologue is None else max(inputs_used([self.prologue]), default=0)

    def columns_under(self, pixels: int) -> dict[int, list[tuple[int, int]]]:
        """The input columns that a strip of `pixels` reads, each with the pixels and taps that use it."""
        uses: dict[int, list[tuple[int, int]]] = {}
        for pixel in range(pixels):
            for tap in range(self.kernel[1]):
                uses.setdefault(pixel * self.stride[1] + tap * self.dilation[1], []).append((pixel, tap))
        return dict(sorted(uses.items()))

    def window_corner(self, pixel: Value) -> tuple[Value, Value, Value]:
        """For an output pixel: its image, and its window's first row and column, perhaps in the padding."""
        image, row, column = unravel(pixel, *self.output_size)
        return image, row * self.stride[0] - self.pad[0], column * self.stride[1] - self.pad[1]

    def pixel_or_zeros(
        self, b: Builder, source: Pointer, image: Value, y: Value, x: Value, zeros: Pointer
    ) -> Pointer:
        """The address of an input pixel, or `zeros` if it lies in the padding.

        Padding is multiplied like any other input, so that an infinite weight turns it into NaN.
        """
        inside = (y >= 0) & (y < self.height) & ((x >= 0) & (x < self.width))
        row = source + (image * self.height + y) * (self.width * self.input_stride)
        return b.select(inside, row + x * self.input_stride, zeros)

    def output_or_zeros(
        self, b: Builder, output: Pointer, image: Value, y: Value, x: Value, zeros: Pointer
    ) -> Pointer:
        """The address of an output pixel, or `zeros` if there is no such pixel."""
        height, width = self.output_size
        inside = (y >= 0) & (y < height) & ((x >= 0) & (x < width))
        row = output + (image * height + y) * (width * self.output_stride)
        return b.select(inside, row + x * self.output_stride, zeros)


def unravel(index: Value, rows: int, columns: int) -> tuple[Value, Value, Value]:
    """The image, row and column of an index into images of `rows` x `columns`."""
    line = index // columns
    return line // rows, line % rows, index % columns


@dataclass(frozen=True, eq=False)
class Convolution(BufferedKernel):
    """A kernel for `spec`.

    Arguments: input, `pack(weight)`, output, the epilogue's, the prologue's vectors, and last an int32 flag
    if the kernel `has_flag`. The output must not overlap the input.

    Such a kernel sets the flag to 1 when it meets NaN or inf, and otherwise leaves it alone. Its output is
    then wrong, and must be computed again with `winograd=False`.
    """

    spec: ConvSpec
    epilogue: Epilogue = field(default_factory=Epilogue)

    has_flag: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return f"{self.method} {self.spec.label}"

    @property
    def arguments(self) -> tuple[str, ...]:
        floats = 3 + self.epilogue.pointers + self.spec.prologue_pointers
        return ("float32",) * floats + ("int32",) * self.has_flag

    @property
    def flops(self) -> int:
        """The operations of the direct sum, however many the kernel spends."""
        return self.spec.flops

    def pack(self, weight: torch.Tensor) -> torch.Tensor:
        """An OIHW weight, in the form that the kernel reads."""
        return self._pack(checked_weight(self.name, weight, self.spec.weight_shape))

    @property
    @abc.abstractmethod
    def method(self) -> str:
        """The name of the algorithm."""

    @property
    @abc.abstractmethod
    def weight_layout(self) -> tuple[object, ...]:
        """Kernels with equal layouts pack a weight alike, and can share the result."""

    @abc.abstractmethod
    def _pack(self, weight: torch.Tensor) -> torch.Tensor: ...

    def _output(self, b: Builder, pointers: Sequence[Pointer]) -> Output:
        own = pointers[2 : 3 + self.epilogue.pointers]
        return Output.bind(b, self.epilogue, Extra(self.spec.output_stride), own)
