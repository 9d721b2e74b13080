"""Batched matrix transposes, which also move images between channels first and channels last."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from remx.kernels.blocks import block_count, each_block, one_block, pieces
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, require, require_strides
from remx.kernels.values import Index, Pointer, Value

# A block is one cache line each way, so that every line it touches is used up at once.
_BLOCK = 16
_NARROW = 4


@dataclass(frozen=True, eq=False)
class Transpose(Kernel):
    """`out[n, j, i] = x[n, i, j]` for `x` of shape (batch, rows, columns). The arguments are `x` and `out`.

    `x_stride` and `out_stride` are the elements from one row of each to the next, if there is a gap; the
    matrices follow each other at the same pace. From NCHW to NHWC, `rows` is C and `out_stride` the pixel
    stride. On the way back, `columns` is C and `x_stride` the pixel stride.
    """

    batch: int
    rows: int
    columns: int
    x_stride: int | None = None
    out_stride: int | None = None

    arguments = ("float32", "float32")

    def __post_init__(self) -> None:
        require(self, min(self.batch, self.rows, self.columns) >= 0, "has a negative extent")
        require_strides(self, self.columns, self.x_stride)
        require_strides(self, self.rows, self.out_stride)

    @property
    def name(self) -> str:
        return f"transpose {self.batch}x{self.rows}x{self.columns}"

    @property
    def work(self) -> int:
        return self.batch * self.rows * self.columns // 2

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        x, out = pointers
        x_stride, out_stride = self.x_stride or self.columns, self.out_stride or self.rows
        short, long = sorted((self.rows, self.columns))
        if not short:
            return
        blocks = block_count(long, _BLOCK)
        with b.loop(*b.share(self.batch * blocks)) as task:
            source = x + task // blocks * (self.rows * x_stride)
            result = out + task // blocks * (self.columns * out_stride)

            def block(row: Index, rows: int, column: Index, columns: int) -> None:
                for j, width in pieces(columns, b.lanes):
                    for i, height in pieces(rows, b.lanes):
                        origin = source + row * x_stride + column + (i * x_stride + j)
                        goal = result + column * out_stride + row + (j * out_stride + i)
                        _move_tile(b, origin, x_stride, goal, out_stride, height, width)

            def panel(start: Index, length: int) -> None:
                if long == self.rows:
                    each_block(b, short, _BLOCK, lambda j, width: block(start, length, j, width))
                else:
                    each_block(b, short, _BLOCK, lambda i, height: block(i, height, start, length))

            one_block(b, task % blocks, long, _BLOCK, panel)


@dataclass(frozen=True, eq=False)
class AnyTranspose(Kernel):
    """As `Transpose` without gaps, for eager calls: it learns its sizes when it runs, and so compiles once.

    The arguments are three int64 (batch, rows, columns), `x` and `out`. No side is shorter than a vector.
    """

    arguments = ("int64", "float32", "float32")

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, x, out = pointers
        batch, rows, columns = (b.load(sizes + position, lanes=1) for position in range(3))
        lanes = b.lanes
        panels = (columns + (lanes - 1)) // lanes
        # The last tile along each side overlaps the one before it.
        with b.loop(*b.share(batch * panels)) as task:
            matrix, column = (
                task // panels * rows * columns,
                b.minimum(task % panels * lanes, columns - lanes),
            )
            with b.loop(0, rows, lanes) as start:
                row = b.minimum(start, rows - lanes)
                tile = [b.load(x + matrix + (row + i) * columns + column) for i in range(lanes)]
                for j, vector in enumerate(transposed(b, tile)):
                    b.store(out + matrix + (column + j) * rows + row, vector)


def _move_tile(
    b: Builder, x: Pointer, x_stride: int, out: Pointer, out_stride: int, rows: int, columns: int
) -> None:
    lanes = b.lanes
    if x_stride == columns <= _NARROW:
        packed = [b.load(x + start, count) for start, count in pieces(rows * columns, lanes)]
        for j in range(columns):
            b.store(out + j * out_stride, _pick(b, packed, range(j, rows * columns, columns)), rows)
        return
    vectors = [b.load(x + i * x_stride, columns) for i in range(rows)]
    if out_stride == rows <= _NARROW:
        order = [i * lanes + j for j in range(columns) for i in range(rows)]
        for start, count in pieces(len(order), lanes):
            b.store(out + start, _pick(b, vectors, order[start : start + count]), count)
        return
    for j, vector in enumerate(transposed(b, vectors + vectors[-1:] * (lanes - rows))[:columns]):
        b.store(out + j * out_stride, vector, rows)


def _pick(b: Builder, vectors: Sequence[Value], positions: Sequence[int]) -> Value:
    """A vector that starts with the given elements of `vectors` laid end to end."""
    lanes, result = b.lanes, vectors[0]
    for number, vector in enumerate(vectors):
        picks = list(range(lanes))
        for lane, position in enumerate(positions):
            if position // lanes == number:
                picks[lane] = lanes + position % lanes
        result = b.shuffle(result, picks, vector)
    return result


def transposed(b: Builder, vectors: Sequence[Value]) -> list[Value]:
    """The columns of the square whose rows are `vectors`: 4, 8 or 16 of them."""
    lanes, result = len(vectors), list(vectors)

    def exchange(distance: int, low: Sequence[int], shift: int) -> None:
        for i in (i for i in range(lanes) if not i & distance):
            pair = result[i], result[i + distance]
            result[i] = b.shuffle(pair[0], low, pair[1])
            result[i + distance] = b.shuffle(pair[0], [pick + shift for pick in low], pair[1])

    # Within 128 bits x86 interleaves cheaply, which leaves the middle two of every four columns swapped.
    exchange(1, [lane // 4 * 4 + lane % 4 // 2 + lane % 2 * lanes for lane in range(lanes)], 2)
    for distance in (size for size in (2, 4, 8) if size < lanes):
        exchange(distance, [i + lanes - distance if i & distance else i for i in range(lanes)], distance)
    return [result[i // 4 * 4 + (0, 2, 1, 3)[i % 4]] for i in range(lanes)]
