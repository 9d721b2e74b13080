"""3x3 convolutions of bytes by Winograd's F(2x2, 3x3): 16 products for 36, and exact in integers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from remx.kernels.blocks import block_count, each_block
from remx.kernels.builder import Builder
from remx.kernels.integer.bytes import widened
from remx.kernels.integer.conv import IntegerConv
from remx.kernels.integer.layer import Pair, Writer
from remx.kernels.values import Index, Pointer, Value

_POINTS = 16
# Twice the usual transform, so that it is whole. The sums come out four times too large.
_FILTER = ((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2))
_CHANNELS = range(
    32, 2**31 // (4 * 9 * 255 * 128)
)  # enough to repay the transforms, and few enough for int32


def suits_winograd(conv: IntegerConv) -> bool:
    """Transformed values need 16 bits, so with VNNI the plain sums are as quick."""
    is_plain = (conv.window, conv.stride, conv.dilation, conv.groups) == ((3, 3), (1, 1), (1, 1), 1)
    return is_plain and not conv.quads and conv.channels in _CHANNELS and min(conv.out_size) > 4


def _spread(x: Sequence[Value]) -> list[Value]:
    return [x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]]


def _gathered(x: Sequence[Value]) -> list[Value]:
    return [x[0] + x[1] + x[2], x[1] - x[2] - x[3]]


@dataclass(frozen=True, eq=False)
class IntegerWinograd(IntegerConv):
    """A row stands for 2x2 output pixels, and holds the channels of each of their 16 transformed inputs."""

    @property
    def name(self) -> str:
        return super().name.replace("conv", "Winograd")

    @property
    def _grid(self) -> Pair:
        return block_count(self.out_size[0], 2), block_count(self.out_size[1], 2)

    @property
    def _rows(self) -> int:
        return self.batch * math.prod(self._grid)

    @property
    def _turns(self) -> int:
        return block_count(self.channels, 2)

    @property
    def _panel_bytes(self) -> int:
        return self._width * self._filled_bytes

    @property
    def _filled_bytes(self) -> int:
        return _POINTS * 4 * self._turns

    @property
    def weight_layout(self) -> object:
        return "integer Winograd", self._width

    def pack(self, weight: Tensor) -> Tensor:
        """Each panel is (points, turns, filters, 2) int16."""
        transform = torch.tensor(_FILTER, dtype=torch.float32, device=weight.device)
        points = (weight.flatten(2).float() @ torch.kron(transform, transform).T).to(torch.int16)
        points = torch.nn.functional.pad(points, (0, 0, 0, self.channels % 2, 0, -self.filters % self._width))
        panels = points.reshape(-1, self._width, self._turns, 2, _POINTS).permute(0, 4, 2, 1, 3)
        return panels.contiguous().view(torch.int8)

    def _position(self, row: Value) -> tuple[Value, Value, Value]:
        """The image, and the output's row and column where a square starts."""
        down, across = self._grid
        return row // (down * across), row // across % down * 2, row % across * 2

    def _unfold(self, b: Builder, x: Pointer, pixel: Value, row: Pointer) -> None:
        (height, width), (image, top, left) = self.size, self._position(pixel)
        zeros = b.table([0] * self.channels, "int8")

        def source(y: Value, column: Value) -> Pointer:
            inside = (y >= 0) & (y < height) & (column >= 0) & (column < width)
            return b.select(inside, x + ((image * height + y) * width + column) * self.x.stride, zeros)

        columns = [
            [source(top + (i - self.pad[0]), left + (j - self.pad[1])) for i in range(4)] for j in range(4)
        ]

        def piece(start: Index, lanes: int) -> None:
            def load(at: Pointer) -> Value:
                return widened(b.load(at + start, lanes=lanes), self.x.dtype, "int16")

            lines = zip(*(_spread(list(map(load, column))) for column in columns))
            for point, values in enumerate(value for line in lines for value in _spread(line)):
                b.store(row.view("int16") + point * 2 * self._turns + start, values)

        each_block(b, self.channels, 2 * b.lanes, piece)

    def _tile(
        self,
        b: Builder,
        rows: Pointer,
        panel: Pointer,
        corner: tuple[Value, Value],
        size: Pair,
        write: Writer,
    ) -> None:
        (height, filters), (out_height, out_width), width = size, self.out_size, self._width
        vectors, point_bytes = block_count(filters, b.lanes), 4 * self._turns
        products = b.stack(height * _POINTS * width, "int32")
        with b.loop(_POINTS) as point:
            weights = (panel + point * (width * point_bytes)).view("int16")
            sums = self._sums(b, rows + point * point_bytes, height, weights, [b.zeros("int32")] * vectors)
            for i, line in enumerate(sums):
                for j, total in enumerate(line):
                    b.store(products + (point + i * _POINTS) * width + j * b.lanes, total)
        with b.loop(height) as row:
            image, top, left = self._position(corner[0] + row)
            at = products + row * (_POINTS * width)
            columns = [
                [b.load(at + (4 * i + j) * width, lanes=vectors * b.lanes) for i in range(4)]
                for j in range(4)
            ]
            for i, halves in enumerate(zip(*map(_gathered, columns))):
                for j, total in enumerate(_gathered(halves)):
                    with b.when((top + i < out_height) & (left + j < out_width)):
                        pixel = (image * out_height + top + i) * out_width + left + j
                        write((total >> 2).to("float32"), pixel, corner[1], filters)
