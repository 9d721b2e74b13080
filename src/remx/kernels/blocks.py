"""Cutting a range into blocks of one size and a shorter last one, each with code of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import overload

from remx.kernels.builder import Builder
from remx.kernels.values import Index, Value

# Emits the work on one block, given its start and its length.
Body = Callable[[Index, int], None]


@overload
def block_count(count: int, size: int) -> int: ...
@overload
def block_count(count: Value, size: Index) -> Value: ...
def block_count(count: Index, size: Index) -> Index:
    """`count / size`, rounded up."""
    return (count + (size - 1)) // size


def pieces(count: int, size: int) -> list[tuple[int, int]]:
    """The start and length of each block, for unrolling."""
    return [(start, min(size, count - start)) for start in range(0, count, size)]


def each_block(b: Builder, count: int, size: int, body: Body) -> None:
    """Run `body` on every block in turn."""
    whole = count - count % size
    if whole:
        with b.loop(0, whole, size) as start:
            body(start, size)
    if whole < count:
        body(whole, count - whole)


def one_block(b: Builder, number: Value, count: int, size: int, body: Body) -> None:
    """Run `body` on the block with the given `number`."""
    whole, rest = divmod(count, size)
    if whole:
        with b.when(number < whole if rest else True):
            body(number * size, size)
    if rest:
        with b.when(number == whole if whole else True):
            body(whole * size, rest)
