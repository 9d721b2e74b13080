"""The instructions that multiply bytes and bfloat16: a few rows of inputs times a panel of filters.

Each sums a `run` of neighbouring products into one 32-bit lane, so a panel is (turns, filters, run).
"""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from remx.kernels.blocks import block_count, pieces
from remx.kernels.builder import Builder
from remx.kernels.target import Target
from remx.kernels.values import Index, Pointer, Value, itemsize

LINE = 64  # bytes in a cache line, and in a row of an AMX tile
_TILE = 16  # rows in an AMX tile, and lanes in each

# The sums of one row, a vector for each `lanes` filters, and that row's number.
RowSums = tuple[Index, list[Value]]


@dataclass(frozen=True)
class Operands:
    """`height` rows and the first `filters` of a panel that is `width` wide."""

    rows: Pointer
    row_bytes: int
    height: int
    panel: Pointer
    width: int
    filters: int
    turns: int
    prefetch: Callable[[Index, int], None]  # called with the first and the number of the turns at hand


@dataclass(frozen=True)
class Multiplier(abc.ABC):
    """Rows hold `element`, panels hold `weight`, and the products add up in `total`."""

    label: ClassVar[str]
    element: ClassVar[str]
    weight: ClassVar[str]
    total: ClassVar[str] = "int32"
    height: ClassVar[int] = 6  # the rows of one `multiply`
    stride: ClassVar[int] = 1  # the turns that it takes at once

    @property
    def run(self) -> int:
        return 4 // itemsize(self.element)

    def widest(self, target: Target) -> int:
        """The filters in a full panel."""
        return target.lanes * (target.vector_registers // 8)

    @contextlib.contextmanager
    def prepared(self, b: Builder) -> Iterator[None]:
        """Encloses all of a kernel's uses."""
        yield

    @abc.abstractmethod
    def multiply(self, b: Builder, operands: Operands) -> Iterator[RowSums]:
        """Emit the products. The iterator then gives each row's sums, perhaps from inside a loop."""


@dataclass(frozen=True)
class _InVectors(Multiplier):
    # By the bytes in a vector: the feature that the instruction needs, and its intrinsic.
    intrinsics: ClassVar[dict[int, tuple[str, str]]]

    @classmethod
    def intrinsic(cls, target: Target) -> str | None:
        feature, name = cls.intrinsics.get(target.vector_bytes, ("", ""))
        return name if feature in target.enabled else None

    def multiply(self, b: Builder, operands: Operands) -> Iterator[RowSums]:
        vectors, lanes = range(block_count(operands.filters, b.lanes)), b.lanes * self.run
        totals = [[b.variable(b.zeros(self.total)) for _ in vectors] for _ in range(operands.height)]
        with b.loop(operands.turns) as turn:
            operands.prefetch(turn, 1)
            at = operands.panel + turn * (operands.width * self.run)
            weights = [b.load(at + j * lanes, lanes=lanes) for j in vectors]
            for i, line in enumerate(totals):
                x = b.broadcast((operands.rows + i * operands.row_bytes).view("int32") + turn)
                for total, vector in zip(line, weights):
                    total.value = self._add(b, total.value, x, vector)
        return enumerate([[total.value for total in line] for line in totals])

    @abc.abstractmethod
    def _add(self, b: Builder, total: Value, x: Value, weights: Value) -> Value:
        """`total` plus, in each lane, the products of the run in `x` with a run of `weights`."""


@dataclass(frozen=True)
class Pairs(_InVectors):
    """Bytes widened to int16. AVX2's product of bytes would save the widening, but saturates at 16 bits."""

    label, element, weight = "pairs", "int16", "int8"
    height = 5  # the products need registers too, and a sum that spills is slow
    intrinsics = {32: ("avx2", "llvm.x86.avx2.pmadd.wd"), 64: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512")}

    def _add(self, b: Builder, total: Value, x: Value, weights: Value) -> Value:
        x, weights = x.view("int16"), weights.to("int16")
        if name := self.intrinsic(b.target):
            return total + b.call(total.type, name, x, weights)
        return _add_neighbours(b, total, x.to("int32") * weights.to("int32"))


@dataclass(frozen=True)
class Quads(_InVectors):
    """VNNI, which takes the rows for uint8."""

    label, element, weight = "VNNI", "int8", "int8"
    intrinsics = {
        32: ("avxvnni", "llvm.x86.avx512.vpdpbusd.256"),
        64: ("avx512vnni", "llvm.x86.avx512.vpdpbusd.512"),
    }

    def _add(self, b: Builder, total: Value, x: Value, weights: Value) -> Value:
        if name := self.intrinsic(b.target):
            return b.call(total.type, name, total, x, weights.view("int32"))
        return _add_neighbours(b, total, (x.view("int8").to("int32") & 255) * weights.to("int32"))


@dataclass(frozen=True)
class BfloatPairs(_InVectors):
    """AVX-512 BF16. The bits of a bfloat16 are held as int16."""

    label, element, weight, total = "pairs", "int16", "int16", "float32"
    intrinsics = {64: ("avx512bf16", "llvm.x86.avx512bf16.dpbf16ps.512")}

    def _add(self, b: Builder, total: Value, x: Value, weights: Value) -> Value:
        if name := self.intrinsic(b.target):
            return b.call(total.type, name, total, x.view("bfloat16"), weights.view("bfloat16"))
        left, right = ((half.view("int16").to("int32") << 16).view("float32") for half in (x, weights))
        return _add_neighbours(b, total, left * right)


def _add_neighbours(b: Builder, total: Value, products: Value) -> Value:
    run = products.lanes // total.lanes
    return sum((b.shuffle(products, range(i, products.lanes, run)) for i in range(run)), total)


@dataclass(frozen=True)
class _InTiles(Multiplier):
    """AMX. Of its eight registers, four hold 2 x 2 tiles of sums, two hold rows, and two hold filters."""

    label, height, stride = "AMX", 2 * _TILE, _TILE
    feature: ClassVar[str]
    instruction: ClassVar[str]

    @classmethod
    def suits(cls, target: Target) -> bool:
        return target.lanes == _TILE and cls.feature in target.enabled

    def widest(self, target: Target) -> int:
        return 2 * _TILE

    @contextlib.contextmanager
    def prepared(self, b: Builder) -> Iterator[None]:
        palette, row_bytes, rows = [1, *[0] * 15], [LINE, 0] * 8 + [0] * 16, [_TILE] * 8 + [0] * 8
        b.perform("llvm.x86.ldtilecfg", b.table([*palette, *row_bytes, *rows], "int8"))
        yield
        b.perform("llvm.x86.tilerelease")

    def multiply(self, b: Builder, operands: Operands) -> Iterator[RowSums]:
        """It reads whole tiles of rows. What lies past `height` reaches no sum that is used."""
        down, across = (range(block_count(size, _TILE)) for size in (operands.height, operands.filters))
        panel, turn_bytes = operands.panel.view("int8"), 4 * operands.width

        def perform(name: str, registers: Sequence[int], *place: Pointer | Value) -> None:
            b.perform(f"llvm.x86.{name}", *(b.constant(number, "int8", 1) for number in registers), *place)

        for i in down:
            for j in across:
                perform("tilezero", [2 * i + j])
        with b.loop(0, operands.turns, _TILE) as turn:
            for i in down:
                at = operands.rows + i * (_TILE * operands.row_bytes) + turn * 4
                perform("tileloadd64", [4 + i], at, b.value(operands.row_bytes))
                for j in across:
                    if i == 0:
                        perform(
                            "tileloadd64", [6 + j], panel + turn * turn_bytes + j * LINE, b.value(turn_bytes)
                        )
                    perform(self.instruction, [2 * i + j, 4 + i, 6 + j])
            operands.prefetch(turn, _TILE)
        sums, width = b.stack(self.height * 2 * _TILE, self.total), 2 * _TILE
        for i in down:
            for j in across:
                perform("tilestored64", [2 * i + j], sums + (i * width + j) * _TILE, b.value(4 * width))

        def rows() -> Iterator[RowSums]:
            with b.loop(operands.height) as row:
                yield (
                    row,
                    [b.load(sums + row * width + first) for first, _ in pieces(operands.filters, _TILE)],
                )

        return rows()


@dataclass(frozen=True)
class ByteTiles(_InTiles):
    """Like `Quads`, it takes the rows for uint8."""

    element, weight, feature, instruction = "int8", "int8", "amx-int8", "tdpbusd"


@dataclass(frozen=True)
class BfloatTiles(_InTiles):
    element, weight, total, feature, instruction = "int16", "int16", "float32", "amx-bf16", "tdpbf16ps"


def for_bytes(target: Target) -> Multiplier:
    if ByteTiles.suits(target):
        return ByteTiles()
    return Quads() if Quads.intrinsic(target) else Pairs()


def for_bfloat16(target: Target) -> Multiplier | None:
    if BfloatTiles.suits(target):
        return BfloatTiles()
    # On Intel's processors, pairs are slower than float32.
    return BfloatPairs() if BfloatPairs.intrinsic(target) and target.cpu.startswith("znver") else None
