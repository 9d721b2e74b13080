"""The product of activations with constant weights, as in FullyConnected."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import torch

from remx.core.errors import require
from remx.kernels.builder import Builder
from remx.kernels.epilogue import Epilogue, Extra, Output
from remx.kernels.gemm.blocking import block_tiles, choose_tiling
from remx.kernels.gemm.packing import checked_weight, pack_panels
from remx.kernels.gemm.product import Product, strided_rows
from remx.kernels.gemm.scratch import BufferedKernel
from remx.kernels.values import Pointer


@dataclass(frozen=True, eq=False)
class Gemm(BufferedKernel):
    """`epilogue(input @ weight.T)`, for an input of `rows` x `depth` and a weight of `columns` x `depth`.

    Arguments: input, `pack(weight)`, output, the epilogue's. The strides are between rows, and default to
    rows that follow one another.
    """

    rows: int
    columns: int
    depth: int
    epilogue: Epilogue = field(default_factory=Epilogue)
    input_stride: int | None = None
    output_stride: int | None = None

    def __post_init__(self) -> None:
        require(min(self.rows, self.columns, self.depth) > 0, f"{self.name} has an empty axis")
        require(
            self.output_stride is None or self.output_stride >= self.columns,
            f"{self.name} cannot write rows {self.output_stride} apart",
        )

    @property
    def name(self) -> str:
        return f"gemm {self.rows}x{self.depth}x{self.columns}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * (3 + self.epilogue.pointers)

    @property
    def flops(self) -> int:
        return 2 * self.rows * self.columns * self.depth

    @property
    def work(self) -> int:
        return self._product.cycles

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        return (self._product.scratch_floats,)

    @property
    def panel_width(self) -> int:
        return self._product.tiling.width

    @property
    def weight_layout(self) -> tuple[object, ...]:
        """Kernels with equal layouts pack a weight alike, and can share the result."""
        return ("rows", self.panel_width)

    def pack(self, weight: torch.Tensor) -> torch.Tensor:
        weight = checked_weight(self.name, weight, (self.columns, self.depth))
        return pack_panels(weight[None], self.panel_width)

    @functools.cached_property
    def _product(self) -> Product:
        tiling = choose_tiling(self.rows, self.columns, self.target)
        block = block_tiles(tiling, self.depth, self.depth, self.target)
        return Product(tiling, 1, 1, self.depth, block, self.target)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        source, weights, *rest = pointers
        output = Output.bind(b, self.epilogue, Extra(self.output_stride or self.columns), rest)
        rows = strided_rows(source, self.depth if self.input_stride is None else self.input_stride)
        product = self._product
        product.emit(b, lambda *_: rows, product.packed(weights), lambda _: output, *self.buffers(b))
