"""Convolutions and dense layers on the processor's bfloat16 products."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from remx.kernels.blocks import pieces
from remx.kernels.builder import Builder
from remx.kernels.conv.multipliers import Multiplier
from remx.kernels.conv.spec import Convolution
from remx.kernels.conv.unfolded import Unfolded
from remx.kernels.gemm.packing import allocate
from remx.kernels.kernel import require
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class BfloatConv(Convolution):
    """The input and the weight are float32 that hold bfloat16 values, so narrowing them loses nothing.

    The sums are float32. The instructions take subnormal numbers for zero.
    """

    multiplier: Multiplier = field(kw_only=True)

    def __post_init__(self) -> None:
        require(self, not self.spec.planar and self.spec.prologue is None, "takes plain channels-last input")

    @property
    def method(self) -> str:
        return f"bfloat16 {self.multiplier.label}"

    @property
    def _product(self) -> Unfolded:
        return Unfolded(self.spec, self.multiplier, self.target)

    @property
    def work(self) -> int:
        return self._product.work

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return (self._product.scratch_bytes(1) // 4,)

    @property
    def weight_layout(self) -> tuple[object, ...]:
        return "bfloat16", *self._product.weight_layout

    def pack(self, weight: torch.Tensor) -> torch.Tensor:
        """It may also be a dense layer's matrix."""
        return super().pack(weight[..., None, None] if weight.ndim == 2 else weight)

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        panels = self._product.pack(weight.bfloat16()).flatten().view(torch.float32)
        return allocate(panels.shape).copy_(panels)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        output = self._output(b, pointers)

        def writer(channel: Index, count: int) -> Callable[[Index, list[Value]], None]:
            def write(pixel: Index, sums: list[Value]) -> None:
                for total, (first, length) in zip(sums, pieces(count, b.lanes)):
                    output.at(pixel, channel + first).write(total, length)

            return write

        def upper_halves(values: Value) -> Value:
            return (values.view("int32") >> 16).to("int16")

        self._product.emit(b, pointers[0], pointers[1], upper_halves, writer)
