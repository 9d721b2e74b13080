"""Resizing planes by linear interpolation. One kernel serves every size."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Pointer, Value


@dataclass(frozen=True, eq=False)
class Bilinear(Kernel):
    """Each output pixel as the weighted sum of two rows and two columns of its plane.

    The arguments are five int64 (planes, height, width, new height, new width); for the rows and then for the
    columns, two positions and two weights for each new one; the contiguous input; and the output.
    """

    dtype: str

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("int64", *["int64", self.dtype] * 2, self.dtype, self.dtype)

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, rows, row_weights, columns, column_weights, x, out = pointers
        planes, height, width, new_height, new_width = (b.load(sizes + i, lanes=1) for i in range(5))

        def pair(table: Pointer, index: Value) -> list[Value]:
            return [b.load(table + index * 2 + side, lanes=1) for side in range(2)]

        def mix(weights: list[Value], values: list[Value]) -> Value:
            return b.fma(weights[0], values[0], weights[1] * values[1])

        with b.loop(*b.share(planes * new_height)) as line:
            plane, row = line // new_height, line % new_height
            sources = [x + (plane * height + source) * width for source in pair(rows, row)]
            vertical = pair(row_weights, row)
            with b.loop(new_width) as column:
                places, horizontal = pair(columns, column), pair(column_weights, column)
                mixed = [mix(horizontal, [b.load(source + i, lanes=1) for i in places]) for source in sources]
                b.store(out + line * new_width + column, mix(vertical, mixed))
