"""3x3 convolutions of bytes by Winograd's F(2x2, 3x3): 16 products for 36, and exact in integers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from remx.kernels.blocks import block_count, each_block
from remx.kernels.builder import Builder
from remx.kernels.conv.multipliers import Multiplier, Operands, Pairs
from remx.kernels.conv.spec import ConvSpec, unravel
from remx.kernels.conv.unfolded import Narrow, Unfolded, Writer
from remx.kernels.integer.conv import IntegerConv
from remx.kernels.values import Index, Pointer, Value

_POINTS = 16
# Twice the usual transform, so that it is whole. The sums come out four times too large.
_FILTER = ((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2))
# Enough to repay the transforms, and few enough for int32.
_CHANNELS = range(32, 2**31 // (4 * 9 * 255 * 128))


def suits_winograd(spec: ConvSpec, multiplier: Multiplier) -> bool:
    """Transformed values need 16 bits, so where bytes can be multiplied the plain sums are as quick."""
    is_plain = (spec.kernel, spec.stride, spec.dilation, spec.groups) == ((3, 3), (1, 1), (1, 1), 1)
    return is_plain and multiplier == Pairs() and spec.channels in _CHANNELS and min(spec.output_size) > 4


def _spread(x: Sequence[Value]) -> list[Value]:
    return [x[0] - x[2], x[1] + x[2], x[2] - x[1], x[1] - x[3]]


def _gathered(x: Sequence[Value]) -> list[Value]:
    return [x[0] + x[1] + x[2], x[1] - x[2] - x[3]]


@dataclass(frozen=True, eq=False)
class IntegerWinograd(IntegerConv):
    method = "Winograd"

    @property
    def _product(self) -> Unfolded:
        return _Transformed(self.spec, self.multiplier, self.target)


@dataclass(frozen=True)
class _Transformed(Unfolded):
    """A row stands for 2x2 output pixels, and holds the channels of each of their 16 transformed inputs."""

    @property
    def _grid(self) -> tuple[int, int]:
        height, width = self.spec.output_size
        return block_count(height, 2), block_count(width, 2)

    @property
    def _rows(self) -> int:
        return self.spec.batch * math.prod(self._grid)

    @property
    def _turns(self) -> int:
        return block_count(self.spec.channels, 2)

    @property
    def _panel_bytes(self) -> int:
        return self._width * self._filled_bytes

    @property
    def _filled_bytes(self) -> int:
        return _POINTS * 4 * self._turns

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "integer Winograd", self._width

    def pack(self, weight: Tensor) -> Tensor:
        """Each panel is (points, turns, filters, 2) int16."""
        transform = torch.tensor(_FILTER, dtype=torch.float32, device=weight.device)
        points = (weight.flatten(2).float() @ torch.kron(transform, transform).T).to(torch.int16)
        padding = (0, 0, 0, self.spec.channels % 2, 0, -self.spec.filters % self._width)
        panels = torch.nn.functional.pad(points, padding).reshape(-1, self._width, self._turns, 2, _POINTS)
        return panels.permute(0, 4, 2, 1, 3).contiguous()

    def _position(self, row: Value) -> tuple[Value, Value, Value]:
        """The image, and the output's row and column where a square starts."""
        image, down, across = unravel(row, *self._grid)
        return image, down * 2, across * 2

    def _unfold(self, b: Builder, x: Pointer, pixel: Value, row: Pointer, narrow: Narrow) -> None:
        spec, (image, top, left) = self.spec, self._position(pixel)
        top, left, zeros = top - spec.pad[0], left - spec.pad[1], b.table([0] * spec.channels, "int8")
        columns = [
            [spec.pixel_or_zeros(b, x, image, top + i, left + j, zeros) for i in range(4)] for j in range(4)
        ]

        def piece(start: Index, lanes: int) -> None:
            lines = zip(
                *(_spread([narrow(b.load(at + start, lanes=lanes)) for at in column]) for column in columns)
            )
            for point, values in enumerate(value for line in lines for value in _spread(line)):
                b.store(row + point * 2 * self._turns + start, values)

        each_block(b, spec.channels, 2 * b.lanes, piece)

    def _tile(self, b: Builder, operands: Operands, row: Value, channel: Index, writer: Writer) -> None:
        (out_height, out_width), width, turns = self.spec.output_size, self._width, self._turns
        products = b.stack(operands.height * _POINTS * width, "int32")
        with b.loop(_POINTS) as point:
            one_point = replace(
                operands,
                rows=operands.rows + point * (4 * turns),
                panel=operands.panel.view("int16") + point * (2 * width * turns),
                prefetch=lambda first, count: operands.prefetch(point * turns + first, count),
            )
            for i, line in self.multiplier.multiply(b, one_point):
                for j, total in enumerate(line):
                    b.store(products + (point + i * _POINTS) * width + j * b.lanes, total)
        write = writer(channel, operands.filters)
        with b.loop(operands.height) as square:
            image, top, left = self._position(row + square)
            at = products + square * (_POINTS * width)
            vectors = [_outputs(b, at + first, width) for first in range(0, operands.filters, b.lanes)]
            for (i, j), sums in zip(itertools.product(range(2), range(2)), zip(*vectors)):
                with b.when((top + i < out_height) & (left + j < out_width)):
                    write((image * out_height + top + i) * out_width + left + j, list(sums))


def _outputs(b: Builder, products: Pointer, stride: int) -> list[Value]:
    """A square's four sums, row by row, from the 16 vectors of its products."""
    columns = [_gathered([b.load(products + (4 * i + j) * stride) for i in range(4)]) for j in range(4)]
    return [total >> 2 for halves in zip(*columns) for total in _gathered(halves)]
