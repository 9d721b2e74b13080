"""Products of two activations, as in `dot`, `batch_dot` and attention."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from remx.core.errors import require
from remx.kernels.blocks import block_count, each_block, one_block
from remx.kernels.builder import Builder
from remx.kernels.epilogue import Epilogue, Extra, Output, offset
from remx.kernels.gemm.blocking import LINE_FLOATS, choose_tiling, odd_lines, round_up
from remx.kernels.gemm.product import Product, Rows, Segments, strided_rows
from remx.kernels.gemm.scratch import BufferedKernel
from remx.kernels.kernel import Kernel
from remx.kernels.values import Index, Pointer, Value

# Each block of rows packs the right operand anew, so blocks are long.
_BLOCK_TILES = 48


@dataclass(frozen=True)
class Strides:
    """The distances, in elements, between a matrix's rows, its columns, and its neighbours in the batch.

    A transposed matrix has `row=1`. A batch stride of 0 repeats the matrix.
    """

    row: int
    column: int = 1
    batch: tuple[int, int] = (0, 0)


@dataclass(frozen=True, eq=False)
class BatchedGemm(BufferedKernel):
    """`epilogue(left @ right)` over two batch axes; left is `rows` x `depth`, right `depth` x `columns`.

    Arguments: left, right, output, the epilogue's. The operands may have any strides; the output's columns
    must be adjacent.
    """

    batch: tuple[int, int]
    rows: int
    columns: int
    depth: int
    left: Strides
    right: Strides
    output: Strides
    epilogue: Epilogue = field(default_factory=Epilogue)

    def __post_init__(self) -> None:
        require(min(*self.batch, self.rows, self.columns, self.depth) > 0, f"{self.name} has an empty axis")
        require(
            self.output.column == 1 or self.columns == 1,
            f"{self.name} cannot write columns {self.output.column} apart",
        )

    @property
    def name(self) -> str:
        return f"gemm {math.prod(self.batch)} of {self.rows}x{self.depth}x{self.columns}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * (3 + self.epilogue.pointers)

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.batch) * self.rows * self.columns * self.depth

    @property
    def work(self) -> int:
        return self._product.cycles

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        product = self._product
        copied = product.block * self._strip_floats if self._copies_left else 0
        return product.scratch_floats, product.chunk * product.tiling.width, copied

    @property
    def _copies_left(self) -> bool:
        """Whether it is transposed, with steps so far apart that each would be a cache line of its own."""
        return self.left.row == 1 and self.left.column > 4 * LINE_FLOATS

    @property
    def _strip_floats(self) -> int:
        # The last step's whole vector is stored, so it needs room.
        return odd_lines(self.depth * self._product.step + LINE_FLOATS)

    @functools.cached_property
    def _product(self) -> Product:
        tiling = choose_tiling(self.rows, self.columns, self.target)
        block = block_count(tiling.tiles, block_count(tiling.tiles, _BLOCK_TILES))
        step = tiling.height if self._copies_left else self.left.column
        return Product(tiling, math.prod(self.batch), 1, self.depth, block, self.target, step, streams=False)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        left, right, *rest = pointers
        output = Output.bind(b, self.epilogue, Extra(self.output.row, self.output.batch), rest)
        product, width = self._product, self._product.tiling.width
        held, packed, copied = self.buffers(b)

        def position(group: Value) -> tuple[Value, Value]:
            return group // self.batch[1], group % self.batch[1]

        def rows(group: Value, first: Value, last: Value) -> Rows:
            matrix = left + offset(position(group), self.left.batch)
            if not self._copies_left:
                return strided_rows(matrix, self.left.row)
            return self._copy_strips(b, matrix, first, last, copied)

        def chunk(group: Value, panel: Value, columns: int, start: Index, length: Index) -> Pointer:
            strides = (*self.right.batch, self.right.row, self.right.column)
            source = right + offset((*position(group), start, panel * width), strides)
            _pack(b, source, self.right, columns, length, packed, width)
            return packed

        product.emit(b, rows, chunk, lambda group: output.at(batch=position(group)), held)

    def _copy_strips(self, b: Builder, matrix: Pointer, first: Value, last: Value, copied: Pointer) -> Rows:
        """Copy the rows from `first` to `last` so that each strip is one run of memory."""
        tiling, step = self._product.tiling, self._product.step
        top, lanes = tiling.tile_at(b, first), 1 << max(step - 1, 1).bit_length()

        def steps(start: Index, count: int) -> None:
            for tile, row, height in tiling.each_tile(b, top, tiling.tile_at(b, last)):
                source = matrix + start * self.left.column + row
                target = copied + (tile - top) * self._strip_floats + start * step
                for k in range(count):
                    b.store(target + k * step, b.load(source + k * self.left.column, height, lanes=lanes))

        def rows(row: Value, height: int) -> Segments:
            strip = copied + (tiling.tile_at(b, row) - top) * self._strip_floats
            return lambda _: [strip + i for i in range(height)]

        each_block(b, self.depth, 8, steps)
        return rows


@dataclass(frozen=True, eq=False)
class PackPanels(Kernel):
    """A `depth` x `columns` matrix as `Gemm` reads its weight, for one that changes between calls.

    Arguments: the matrix, and `floats` of output.
    """

    depth: int
    columns: int
    strides: Strides
    width: int

    arguments = ("float32", "float32")

    @property
    def name(self) -> str:
        return f"pack {self.depth}x{self.columns}"

    @property
    def floats(self) -> int:
        return round_up(self.columns, self.width) * self.depth

    @property
    def work(self) -> int:
        return self.floats // 2

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        matrix, panels = pointers

        def panel(first: Index, columns: int) -> None:
            source = matrix + first * self.strides.column
            _pack(b, source, self.strides, columns, self.depth, panels + first * self.depth, self.width)

        with b.loop(*b.share(block_count(self.columns, self.width))) as number:
            one_block(b, number, self.columns, self.width, panel)


def _pack(
    b: Builder, source: Pointer, strides: Strides, columns: int, length: Index, panel: Pointer, width: int
) -> None:
    """Copy `length` rows of `columns` elements into a panel, filling their last vector with zeros."""
    vectors = [range(first, min(first + b.lanes, columns)) for first in range(0, columns, b.lanes)]
    done: Index = 0
    if strides.row == 1 and strides.column != 1:
        done = length - length % 4
        for vector in vectors:
            with b.loop(0, done, 4) as k:
                quads = [b.load(source + k + column * strides.column, lanes=4) for column in vector]
                quads += [b.zeros(lanes=4)] * (b.lanes - len(vector))
                for i, row in enumerate(_transpose(b, quads)):
                    b.store(panel + k * width + (i * width + vector.start), row)
    with b.loop(done, length) as k:
        start = source + k * strides.row
        for vector in vectors:
            if strides.column == 1:
                row = b.load(start + vector.start, len(vector))
            else:
                row = b.gather(start, [column * strides.column for column in vector])
            b.store(panel + k * width + vector.start, row)


def _transpose(b: Builder, quads: Sequence[Value]) -> list[Value]:
    """Four vectors, of which vector `i` holds element `i` of each of `quads`.

    Shuffles stay within groups of four lanes, where every processor has them as single instructions.
    """

    def join(parts: Sequence[Value]) -> Value:
        if len(parts) == 1:
            return parts[0]
        half = len(parts) // 2
        return b.shuffle(join(parts[:half]), range(4 * len(parts)), join(parts[half:]))

    def mix(x: Value, y: Value, picks: Sequence[int]) -> Value:
        groups = range(0, b.lanes, 4)
        return b.shuffle(x, [group + pick % 4 + pick // 4 * b.lanes for group in groups for pick in picks], y)

    w, x, y, z = (join(quads[i::4]) for i in range(4))
    pairs = [(mix(w, x, picks), mix(y, z, picks)) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [mix(*pair, picks) for pair in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]
