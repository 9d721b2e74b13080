"""Fixtures that run kernels between guard zones, on every vector width."""

import ctypes
import mmap

import numpy as np
import pytest

from remx.kernels import target as targets
from remx.kernels.launch import Launch

PAGE = mmap.PAGESIZE
FENCE = 16 * PAGE
# All ones is NaN in every float format, so a result that depends on a guard zone shows it.
POISON = 0xFF

RUNNABLE = {
    "host": targets.host(),
    "avx2": targets.AVX2 if targets.AVX2.runs_here() else targets.emulated(targets.AVX2),
    "like-avx512": targets.emulated(targets.AVX512),
    "like-neon": targets.emulated(targets.NEON),
}


@pytest.fixture(params=RUNNABLE)
def target(request):
    """Each target that this machine can run, with the blocking of AVX2, AVX-512 and NEON among them."""
    return RUNNABLE[request.param]


@pytest.fixture(params=["AVX512", "NEON"])
def foreign_target(request):
    """Targets to compile for with `jit.to_object`."""
    return getattr(targets, request.param)


class Guarded:
    """Bytes between two unmapped fences and flush against one, with poison up to the other."""

    def __init__(self, size, at_end):
        room = (size // PAGE + 2) * PAGE
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * FENCE), np.uint8)
        for start in (0, FENCE + room):
            address = ctypes.c_void_p(whole.ctypes.data + start)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(FENCE), 0) == 0
        inside = whole[FENCE : FENCE + room]
        inside[:] = POISON
        start = room - size if at_end else 0
        self.bytes = inside[start : start + size]
        self.address = inside.ctypes.data + start
        self.margins = inside[:start], inside[start + size :]

    def is_intact(self):
        return all((margin == POISON).all() for margin in self.margins)


def run_between_guards(kernel, *arrays, threads=(1, 3)):
    assert [array.dtype.name for array in arrays] == list(kernel.arguments)
    distinct = list({id(array): array for array in arrays}.values())
    slots = [next(slot for slot, other in enumerate(distinct) if other is array) for array in arrays]
    results = []
    for attempt, count in enumerate(threads):
        launch = Launch([(kernel, [(slot, 0) for slot in slots])], threads=count)
        at_end = (len(threads) - attempt) % 2 == 1
        buffers = [Guarded(array.nbytes, at_end) for array in distinct]
        for buffer, array in zip(buffers, distinct):
            buffer.bytes[:] = np.frombuffer(array.tobytes(), np.uint8)
        scratch = Guarded(-(-launch.scratch_bytes // 64) * 64, at_end)
        launch.run([buffer.address for buffer in buffers], scratch.address)
        assert all(buffer.is_intact() for buffer in [*buffers, scratch]), f"{kernel} wrote out of bounds"
        results.append([buffer.bytes.view(a.dtype).reshape(a.shape) for buffer, a in zip(buffers, distinct)])
    for other in results[1:]:
        for first, second in zip(results[0], other):
            np.testing.assert_array_equal(first, second, f"{kernel} depends on the number of threads")
    for array, result in zip(distinct, results[-1]):
        array[...] = result


@pytest.fixture
def run_guarded():
    """`run_guarded(kernel, *arrays, threads=(1, 3))` runs a kernel on NumPy arrays, in place.

    It runs once for each thread count, on fresh copies that touch an unmapped page at their start or
    their end, so a stray read faults. Scratch starts as NaN. The runs must agree exactly. An array that is
    passed twice is one buffer.
    """
    return run_between_guards
