"""A Winograd kernel that falls back on the direct sum by itself."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.gemm.blocking import LINE_FLOATS
from remx.kernels.gemm.scratch import reserved
from remx.kernels.kernel import Kernel, require
from remx.kernels.values import Pointer


@dataclass(frozen=True, eq=False)
class Repaired(Kernel):
    """Runs `fast`, and then `plain` if that raised its flag. The output must overlap no other argument.

    Inference makes the whole call again instead. A training step cannot, since it updates state.
    """

    fast: Kernel
    plain: Kernel

    def __post_init__(self) -> None:
        is_pair = self.fast.arguments == (*self.plain.arguments, "int32")
        require(self, is_pair, "needs two kernels whose arguments differ by a flag")

    @property
    def name(self) -> str:
        return self.fast.name

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.plain.arguments

    @property
    def flops(self) -> int:
        return getattr(self.plain, "flops", 0)

    @property
    def work(self) -> int:
        return self.fast.work

    def scratch_bytes(self, threads: int) -> int:
        return 4 * LINE_FLOATS + max(self.fast.scratch_bytes(threads), self.plain.scratch_bytes(threads))

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        with reserved(b, LINE_FLOATS) as line:
            flag = line.view("int32")
            with b.when(b.thread == 0):
                b.store(flag, b.constant(0, "int32", 1))
            b.barrier()
            self.fast.emit(b, *pointers, flag)
            b.barrier()
            with b.when(b.load(flag, lanes=1) != 0, rarely=True):
                self.plain.emit(b, *pointers)
