"""Running kernels: any number of them in one native call."""

from __future__ import annotations

import array
import struct
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import torch

from remx.core.cores import usable_cores
from remx.kernels import jit
from remx.kernels.kernel import Kernel
from remx.kernels.threads import SHARED, WAIT, runtime

# A kernel, and for each of its arguments a slot and a byte offset from that slot's address.
Call: TypeAlias = tuple[Kernel, Sequence[tuple[int, int]]]

# In cycles of `Kernel.work`: what repays a barrier, and what repays waking the pool.
SHARED_WORK = 4_000
PARALLEL_WORK = 20_000


class Launch:
    """`calls`, compiled and ready to run in order. Raises `KernelError` if one cannot be built.

    Each run uses `torch.get_num_threads()` threads, but never more than `scratch_bytes` was sized for: the
    number of cores, or torch's setting when the launch was made if that is higher. For tests and benchmarks,
    `threads` fixes the number, however small the work.
    """

    def __init__(self, calls: Iterable[Call], *, threads: int | None = None) -> None:
        self.calls = tuple(calls)
        for kernel, operands in self.calls:
            if len(operands) != len(kernel.arguments):
                raise ValueError(f"{kernel.name} takes {len(kernel.arguments)} pointers, not {len(operands)}")
            if any(slot < 0 for slot, _ in operands):
                raise ValueError(f"{kernel.name} was given a negative slot")
        kernels = [kernel for kernel, _ in self.calls]
        self._code = jit.compile_all(kernels)
        self._runtime = runtime()

        shared = [threads is not None or kernel.work >= SHARED_WORK for kernel in kernels]
        work = sum(kernel.work for kernel, is_shared in zip(kernels, shared) if is_shared)
        if not self._runtime.is_parallel or (threads is None and work < PARALLEL_WORK):
            threads = 1
        self._fixed_threads = threads
        self.max_threads = threads or max(usable_cores(), torch.get_num_threads())
        sizes = (kernel.scratch_bytes(count) for kernel in kernels for count in {1, self.max_threads})
        self.scratch_bytes = max(sizes, default=0)

        words = list(self._runtime.functions)
        for position, ((_, operands), code) in enumerate(zip(self.calls, self._code)):
            # Small calls in a row all run on the first thread, so they need no barrier.
            waits = position > 0 and (shared[position] or shared[position - 1])
            words += [code.address, SHARED * shared[position] | WAIT * waits, 3 + 2 * len(operands)]
            words += [word for operand in operands for word in operand]
        self._table = array.array("q", [*words, 0])
        self._table_address = self._table.buffer_info()[0]
        self.slots = 1 + max((slot for _, operands in self.calls for slot, _ in operands), default=-1)
        self._pack = struct.Struct(f"{3 + self.slots}Q").pack
        self._drive = self._runtime.drive

    def run(self, addresses: Sequence[int], scratch_address: int = 0) -> None:
        """Run every call, without the GIL. `addresses[slot]` is where each slot's memory starts.

        The scratch memory has `scratch_bytes` bytes and is 64-byte aligned. Threads may run one launch at the
        same time, each with scratch and outputs of its own.
        """
        if len(addresses) != self.slots:
            if len(addresses) < self.slots:
                raise ValueError(f"the launch needs {self.slots} addresses, not {len(addresses)}")
            addresses = addresses[: self.slots]
        if self.scratch_bytes and not scratch_address:
            raise ValueError(f"the launch needs {self.scratch_bytes} bytes of scratch memory")
        threads = self._fixed_threads or min(torch.get_num_threads(), self.max_threads)
        self._drive(self._pack(self._table_address, scratch_address, threads, *addresses))


class Bound:
    """One kernel tied to CPU tensors, one for each argument. Calling it runs the kernel on them."""

    def __init__(self, kernel: Kernel, *tensors: torch.Tensor, threads: int | None = None) -> None:
        self.launch = Launch([(kernel, [(slot, 0) for slot in range(len(tensors))])], threads=threads)
        for tensor, dtype in zip(tensors, kernel.arguments):
            if tensor.dtype != getattr(torch, dtype) or not tensor.is_cpu:
                raise ValueError(f"{kernel.name} takes {dtype} on cpu, not {tensor.dtype} on {tensor.device}")
        self._tensors = tensors
        self._addresses = [tensor.data_ptr() for tensor in tensors]
        self._scratch = torch.empty(self.launch.scratch_bytes, dtype=torch.uint8, device="cpu")

    def __call__(self) -> None:
        self.launch.run(self._addresses, self._scratch.data_ptr())
