"""Convolutions and dense layers of bytes, on the processor's integer products."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from remx.kernels.blocks import pieces
from remx.kernels.builder import Builder
from remx.kernels.conv.multipliers import Multiplier
from remx.kernels.conv.unfolded import Unfolded
from remx.kernels.gemm.packing import allocate
from remx.kernels.integer.bytes import widened
from remx.kernels.integer.layer import IntegerLayer, Writer
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class IntegerConv(IntegerLayer):
    """Multipliers of bytes take uint8. For them int8 data is raised by 128, and each sum corrected for that.

    The packed weight is the int32 correction for each filter, and then the panels.
    """

    multiplier: Multiplier

    @property
    def method(self) -> str:
        return self.multiplier.label

    @property
    def _product(self) -> Unfolded:
        return Unfolded(self.spec, self.multiplier, self.target)

    @property
    def _is_raised(self) -> bool:
        return self.multiplier.element == self.x_dtype == "int8"

    @property
    def _corrections(self) -> int:
        """Whole lines, and enough that a panel's last vector can be loaded whole."""
        return 16 * (self.spec.filters // 16 + 2) if self._is_raised else 0

    @property
    def work(self) -> int:
        return self._product.work

    def scratch_bytes(self, threads: int) -> int:
        return self._product.scratch_bytes(threads)

    @property
    def weight_layout(self) -> object:
        return *self._product.weight_layout, self._is_raised

    def pack(self, weight: Tensor) -> Tensor:
        weight = weight.reshape(self.spec.weight_shape)
        panels = self._product.pack(weight).flatten().view(torch.int32)
        packed = allocate((self._corrections + len(panels),)).view(torch.int32)
        packed[self._corrections :] = panels
        if self._is_raised:
            packed[: len(weight)] = weight.flatten(1).sum(1, dtype=torch.int32) * -128
        return packed.view(torch.int8)

    def convolve(self, b: Builder, x: Pointer, weight: Pointer, writer: Writer) -> None:
        def narrow(values: Value) -> Value:
            if self.multiplier.element == "int16":
                return widened(values, self.x_dtype, "int16")
            return values ^ -128 if self._is_raised else values

        def panel_writer(channel: Index, count: int) -> Callable[[Index, list[Value]], None]:
            # Two vectors at once narrow to bytes in fewer instructions.
            pairs = [
                (first // b.lanes, writer(channel + first, length, math.ceil(length / b.lanes) * b.lanes))
                for first, length in pieces(count, 2 * b.lanes)
            ]

            def write(pixel: Index, sums: list[Value]) -> None:
                if self._is_raised:
                    corrections = weight.view("int32") + channel
                    sums = [total + b.load(corrections + j * b.lanes) for j, total in enumerate(sums)]
                for first, write_pair in pairs:
                    one, *other = sums[first : first + 2]
                    both = b.shuffle(one, range(2 * b.lanes), other[0]) if other else one
                    write_pair(pixel, both.to("float32"))

            return write

        self._product.emit(b, x, weight + 4 * self._corrections, narrow, panel_writer)
