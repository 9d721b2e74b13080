"""Products with, and systems of, many small triangular matrices. One kernel serves every size."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Pointer


@dataclass(frozen=True, eq=False)
class Triangular(Kernel):
    """`out = T @ x`, or with `solve` the `out` for which `T @ out = x`, for each matrix of a batch.

    The arguments are five int64 (batch, size, columns, and T's strides between rows and between columns), T,
    x and the output. Only the `lower` or upper triangle of T is read. x and the output are contiguous,
    (batch, size, columns), and their rows fill at least `vectors` registers.
    """

    dtype: str
    solve: bool
    lower: bool
    vectors: int

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("int64", *[self.dtype] * 3)

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, factors, x, out = pointers
        batch, size, columns, down, across = (b.load(sizes + position, lanes=1) for position in range(5))
        lanes = b.lanes_of(self.dtype)
        width = self.vectors * lanes
        offsets, strips = range(0, width, lanes), (columns + (width - 1)) // width

        with b.loop(*b.share(batch * strips)) as task, b.loop(size) as step:
            matrix, row = task // strips, step if self.lower else size - 1 - step
            # The last strip overlaps the one before it. Both write the same bits there.
            corner = matrix * size * columns + b.minimum(task % strips * width, columns - width)
            here, factor_row = corner + row * columns, factors + matrix * size * size + row * down
            totals = [b.variable(b.zeros(self.dtype)) for _ in offsets]
            with b.loop(*((0, row) if self.lower else (row + 1, size))) as other:
                factor = b.broadcast(factor_row + other * across)
                source = (out if self.solve else x) + corner + other * columns
                for total, offset in zip(totals, offsets):
                    total.value = b.fma(factor, b.load(source + offset), total.value)
            diagonal = b.broadcast(factor_row + row * across)
            for total, offset in zip(totals, offsets):
                given = b.load(x + here + offset)
                result = (
                    (given - total.value) / diagonal if self.solve else b.fma(diagonal, given, total.value)
                )
                b.store(out + here + offset, result)
