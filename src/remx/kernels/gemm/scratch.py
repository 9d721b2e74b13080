"""Each thread's own part of a kernel's scratch memory, and the tables of addresses kept there."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.gemm.blocking import LINE_FLOATS, round_up
from remx.kernels.kernel import Kernel
from remx.kernels.values import INDEX, Index, Pointer

ADDRESS_FLOATS = 2


@dataclass(frozen=True, eq=False)
class BufferedKernel(Kernel):
    """A kernel whose threads each work in buffers of their own."""

    @property
    @abc.abstractmethod
    def buffer_floats(self) -> tuple[int, ...]:
        """The size of each of a thread's buffers."""

    @property
    def _sizes(self) -> list[int]:
        return [round_up(floats, LINE_FLOATS) for floats in self.buffer_floats]

    def scratch_bytes(self, threads: int) -> int:
        return 4 * threads * sum(self._sizes)

    def buffers(self, b: Builder) -> list[Pointer]:
        """The running thread's buffers, each aligned to a cache line."""
        sizes = self._sizes
        own = b.scratch + b.thread * sum(sizes)
        return [own + sum(sizes[:position]) for position in range(len(sizes))]


@contextlib.contextmanager
def reserved(b: Builder, floats: int) -> Iterator[Pointer]:
    """Take the start of the scratch memory, in whole lines. Code emitted inside the block gets the rest."""
    whole, b.scratch = b.scratch, b.scratch + round_up(floats, LINE_FLOATS)
    yield whole
    b.scratch = whole


def clear(b: Builder, buffer: Pointer, floats: int) -> None:
    """Zero the start of a buffer, in whole vectors."""
    with b.loop(0, floats, b.lanes) as i:
        b.store(buffer + i, b.zeros())


def store_address(b: Builder, table: Pointer, position: Index, address: Pointer) -> None:
    b.statement(f"store {address}, {table + position * ADDRESS_FLOATS}")


def load_address(b: Builder, table: Pointer, position: Index) -> Pointer:
    return Pointer(b, "float32", b.instruction(INDEX, f"load ptr, {table + position * ADDRESS_FLOATS}").name)
