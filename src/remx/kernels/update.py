"""An optimizer's step on any number of weights, of any lengths, in one call."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels import formula
from remx.kernels.builder import Builder
from remx.kernels.gemm.scratch import load_address
from remx.kernels.kernel import Kernel
from remx.kernels.values import Index, Pointer, Type, Value, itemsize
from remx.scalar.expr import Expr

_VECTORS_PER_TILE = 2


@dataclass(frozen=True, eq=False)
class Update(Kernel):
    """For each weight, `results` of its arrays and of the `factors` of its `settings` numbers.

    The arrays are the weight, its gradient and its states; the results are the new weight and states. The
    first argument is a table of int64: the number of weights, and for each its length, the address for the
    new weight, and those of its arrays. The second holds each weight's settings in float64.
    """

    factors: tuple[Expr, ...]
    results: tuple[Expr, ...]
    settings: int
    dtype: str

    arguments = ("int64", "float64")

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        table, numbers = pointers
        vector = Type(self.dtype, self.target.vector_bytes // itemsize(self.dtype))
        lanes, tile, width = vector.lanes, vector.lanes * _VECTORS_PER_TILE, len(self.results) + 3
        with b.loop(b.load(table, lanes=1)) as number:
            row = table + 1 + number * width
            length = b.load(row, lanes=1)
            out, *arrays = (load_address(b, row.view("float32"), k).view(self.dtype) for k in range(1, width))
            given = [b.load(numbers + number * self.settings + k, lanes=1) for k in range(self.settings)]
            factors = formula.render(b, self.factors, given, Type("float64"))
            steady = [b.splat(factor.to(self.dtype), lanes) for factor in factors]

            def compute(start: Value, count: Index | None = None) -> list[Value]:
                return formula.render(
                    b, self.results, [*(b.load(x + start, count) for x in arrays), *steady], vector
                )

            def store(start: Value, results: list[Value], count: Index | None = None) -> None:
                for target, result in zip([out, *arrays[2:]], results):
                    b.store(target + start, result, count)

            with b.loop(*b.share(length // tile)) as index:
                starts = [index * tile + step for step in range(0, tile, lanes)]
                for start, results in zip(starts, b.interleave(compute, starts)):
                    store(start, results)
            with b.when(b.thread < 1), b.loop(length // tile * tile, length, lanes) as start:
                count = b.minimum(length - start, lanes)
                store(start, compute(start, count), count)
