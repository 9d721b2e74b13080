"""What a matrix product or a convolution does to its sums on their way to memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from remx.core.errors import require
from remx.kernels.blocks import Body, each_block
from remx.kernels.builder import Builder
from remx.kernels.formula import render
from remx.kernels.values import Index, Pointer, Value
from remx.scalar.expr import Expr, inputs_used, postorder

# Primitives of an instruction or two, and how many of them are worth repeating for each accumulator.
_CHEAP = frozenset({"add", "sub", "mul", "div", "neg", "abs", "maximum", "minimum", "lt", "le", "select"})
_MOST_CHEAP = 5


@dataclass(frozen=True)
class Extra:
    """A further input of a formula. Its element for a row (or pixel) is at `row * stride + channel`.

    A stride of 0 makes it one value per channel. `batch` has its strides along the axes of a batched product.
    """

    stride: int = 0
    batch: tuple[int, int] = (0, 0)


PER_CHANNEL = Extra()


@dataclass(frozen=True)
class Epilogue:
    """`formula(sum + bias[channel], *extras)`, or the biased sum itself if there is no formula.

    A kernel takes the bias, if there is one, and then each extra, as pointers that follow its output. The
    output may be the very memory of an extra that has the output's strides. It must overlap nothing else.
    """

    bias: bool = False
    formula: Expr | None = None
    extras: tuple[Extra, ...] = ()

    def __post_init__(self) -> None:
        last = max(inputs_used(self._roots), default=0)
        require(last <= len(self.extras), f"the formula reads input {last} but has {len(self.extras)} extras")

    @property
    def _roots(self) -> list[Expr]:
        return [] if self.formula is None else [self.formula]

    @property
    def pointers(self) -> int:
        """How many pointer arguments it adds to a kernel."""
        return self.bias + len(self.extras)

    @property
    def is_light(self) -> bool:
        """Whether it is small enough to apply in registers. Otherwise it gets a loop of its own."""
        steps = [node.op for node in postorder(self._roots) if node.args]
        return len(steps) <= _MOST_CHEAP and _CHEAP.issuperset(steps)


@dataclass(frozen=True)
class Output:
    """An epilogue tied to a kernel's pointers. `places` are the output's and then the extras'."""

    b: Builder
    epilogue: Epilogue
    bias: Pointer | None
    places: tuple[tuple[Pointer, Extra], ...]

    @classmethod
    def bind(cls, b: Builder, epilogue: Epilogue, layout: Extra, pointers: Sequence[Pointer]) -> Output:
        """`pointers` are the output, which has `layout`, and then the epilogue's."""
        output, *rest = pointers
        bias = rest.pop(0) if epilogue.bias else None
        return cls(b, epilogue, bias, tuple(zip((output, *rest), (layout, *epilogue.extras), strict=True)))

    def at(self, row: Index = 0, channel: Index = 0, batch: tuple[Index, Index] = (0, 0)) -> Output:
        """The same output with its origin moved."""
        places = tuple(
            (pointer + offset((*batch, row), (*layout.batch, layout.stride)) + channel, layout)
            for pointer, layout in self.places
        )
        return replace(self, bias=None if self.bias is None else self.bias + channel, places=places)

    def take_bias(self, count: int) -> tuple[list[Value], Output]:
        """Vectors for sums over `count` channels to start from, and the output that then adds no bias."""
        b = self.b
        starts = [
            b.zeros() if self.bias is None else b.load(self.bias + first, count - first)
            for first in range(0, count, b.lanes)
        ]
        return starts, replace(self, bias=None)

    def prefetch(self, count: int, level: int = 1) -> None:
        """Ask for the lines that writing `count` channels at the origin will touch."""
        for pointer, layout in self.places:
            for first in range(0, count if layout.stride else 0, 16):
                self.b.prefetch(pointer + first, level=level)

    def write(self, total: Value, count: int) -> None:
        """Finish the first `count` lanes of `total`, and store them at the origin."""
        b = self.b
        if self.bias is not None:
            total += b.load(self.bias, count)
        if self.epilogue.formula is not None:
            extras = [b.load(pointer, count) for pointer, _ in self.places[1:]]
            (total,) = render(b, [self.epilogue.formula], [total, *extras])
        b.store(self.places[0][0], total, count)

    def write_rows(self, totals: Sequence[Value], count: int, rows: Index) -> None:
        """`write` the first `rows` of `totals`, which is one at least, to consecutive rows."""
        b = self.b
        if not self.epilogue.is_light:
            held = b.stack(len(totals) * b.lanes)
            for position, total in enumerate(totals):
                b.store(held + position * b.lanes, total)
            with b.loop(rows) as row:
                self.at(row).write(b.load(held + row * b.lanes), count)
            return
        for position, total in enumerate(totals):
            with b.when(position == 0 or rows > position):
                self.at(position).write(total, count)


def offset(indices: Sequence[Index], strides: Sequence[int]) -> Index:
    """The sum of each index times its stride."""
    total: Index = 0
    for index, stride in zip(indices, strides, strict=True):
        if stride:
            total = total + index * stride
    return total


def each_vector(b: Builder, length: int, body: Body) -> None:
    """Cover `length` elements with `body(start, count)`: a loop of whole vectors, and then the rest."""
    each_block(b, length, b.lanes, body)
