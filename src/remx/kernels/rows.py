"""Looking rows up in a table, as Embedding does, and the gradient of that."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.epilogue import each_vector
from remx.kernels.kernel import Kernel, require, require_strides
from remx.kernels.values import Pointer, Value


@dataclass(frozen=True, eq=False)
class _Lookup(Kernel):
    """`count` indices of `index_dtype` into a contiguous table of `rows` x `width`, and a row for each.

    Those rows lie `stride` apart. An index outside the table means its nearer end, and NaN means 0.
    """

    index_dtype: str
    count: int
    rows: int
    width: int
    stride: int

    def __post_init__(self) -> None:
        require(self, min(self.count, self.rows, self.width) > 0, "has an empty axis")
        require_strides(self, self.width, self.stride)

    @property
    def name(self) -> str:
        return f"{super().name} {self.count} of {self.rows}x{self.width}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return (self.index_dtype, "float32", "float32")

    @property
    def work(self) -> int:
        return self.count * (self.width // 2 + 20)

    def _position(self, b: Builder, at: Pointer) -> Value:
        index = b.load(at, lanes=1)
        index = index.to("float64" if index.type.is_float else "int64")
        return b.select(index > 0, b.minimum(index, self.rows - 1), 0).to("int64")


@dataclass(frozen=True, eq=False)
class GatherRows(_Lookup):
    """Arguments: the indices, the table, and the rows that it writes."""

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        indices, table, out = pointers
        with b.loop(*b.share(self.count)) as i:
            source, target = table + self._position(b, indices + i) * self.width, out + i * self.stride
            each_vector(b, self.width, lambda j, count: b.store(target + j, b.load(source + j, count), count))


@dataclass(frozen=True, eq=False)
class ScatterRows(_Lookup):
    """Arguments: the indices, the rows, and the table that it fills with their sums.

    Each thread owns a part of the table, so the order of each sum is that of the indices.
    """

    @property
    def work(self) -> int:
        return super().work + self.rows * self.width // 8

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        indices, terms, table = pointers
        first, last = b.share(self.rows)
        with b.loop(first, last) as row:
            each_vector(
                b, self.width, lambda j, count: b.store(table + row * self.width + j, b.zeros(), count)
            )
        with b.loop(self.count) as i:
            row = self._position(b, indices + i)
            with b.when((row >= first) & (row < last)):
                term, total = terms + i * self.stride, table + row * self.width
                each_vector(
                    b,
                    self.width,
                    lambda j, n: b.store(total + j, b.load(total + j, n) + b.load(term + j, n), n),
                )
