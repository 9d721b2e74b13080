"""Formulas over contiguous arrays of any length, so that eager calls compile once and not for each shape."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels import formula
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Index, Pointer, Type, Value, itemsize
from remx.scalar.expr import Expr

_VECTORS_PER_TILE = 4


@dataclass(frozen=True, eq=False)
class Flat(Kernel):
    """`out[i] = expr(inputs[0][i], ...)`. An input that is not `full` is one number.

    The arguments are the length as an int64, the inputs, and the output. It is meant for long arrays.
    """

    expr: Expr
    dtype: str
    full: tuple[bool, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("int64", *[self.dtype] * (len(self.full) + 1))

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        counter, *inputs, out = pointers
        vector = Type(self.dtype, self.target.vector_bytes // itemsize(self.dtype))
        lanes, tile = vector.lanes, vector.lanes * _VECTORS_PER_TILE
        length = b.load(counter, lanes=1)
        numbers = {k: b.broadcast(x, lanes) for k, x in enumerate(inputs) if not self.full[k]}

        def compute(start: Value, count: Index | None = None) -> Value:
            loaded = [numbers[k] if k in numbers else b.load(x + start, count) for k, x in enumerate(inputs)]
            return formula.render(b, [self.expr], loaded, vector)[0]

        with b.loop(*b.share(length // tile)) as index:
            starts = [index * tile + step for step in range(0, tile, lanes)]
            for start, result in zip(starts, b.interleave(compute, starts)):
                b.store(out + start, result)
        with b.when(b.thread < 1), b.loop(length // tile * tile, length, lanes) as start:
            count = b.minimum(length - start, lanes)
            b.store(out + start, compute(start, count), count)
