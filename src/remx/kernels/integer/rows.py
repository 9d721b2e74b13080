"""Quantizing, dequantizing and pooling."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.blocks import each_block
from remx.kernels.builder import Builder
from remx.kernels.integer.bytes import load_factor, load_floats, load_step, pointee, store_floats
from remx.kernels.integer.layer import Rows
from remx.kernels.kernel import Kernel
from remx.kernels.pool import Pool
from remx.kernels.values import Index, Pointer, Value


@dataclass(frozen=True, eq=False)
class Convert(Kernel):
    """Rows of float32 to bytes, or back. The arguments are the input, the bytes' range and the output."""

    rows: int
    width: int
    x: Rows
    out: Rows

    @property
    def name(self) -> str:
        return f"{self.x.dtype} to {self.out.dtype}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return pointee(self.x.dtype), "float32", "float32", pointee(self.out.dtype)

    @property
    def work(self) -> int:
        return self.rows * (1 + self.width // 4)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, low, high, out = pointers
        if self.x.dtype == "float32":
            factor = load_factor(b, self.out.dtype, low, high)
        else:
            factor = load_step(b, self.x.dtype, low, high)
        with b.loop(*b.share(self.rows)) as row:

            def piece(start: Index, count: int) -> None:
                values = load_floats(b, x + row * self.x.stride + start, self.x.dtype, count, count)
                store_floats(b, out + row * self.out.stride + start, self.out.dtype, values * factor, count)

            each_block(b, self.width, 2 * b.lanes, piece)


@dataclass(frozen=True, eq=False)
class IntegerPool(Pool):
    """`Pool` from bytes to bytes."""

    dtype: str = "uint8"

    arguments = ("int8", "int8")

    def load(self, b: Builder, address: Pointer, count: int) -> Value:
        return load_floats(b, address, self.dtype, count, b.lanes)

    def store(self, b: Builder, address: Pointer, values: Value, count: int) -> None:
        store_floats(b, address, self.dtype, values.to("float32"), count)
