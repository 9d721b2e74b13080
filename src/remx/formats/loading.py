"""What makes a large load quick: huge pages, several threads, and no search for garbage meanwhile."""

import contextlib
import gc
import mmap
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

HUGE_PAGE = 2 << 20
_MOST_THREADS = 8
_POPULATE_WRITE = 23  # Linux's advice to fetch all pages at once, which Python does not name


def pages(size: int) -> memoryview:
    """`size` bytes of their own, at least a huge page. Faults on small pages cost more than reading does."""
    if not hasattr(mmap, "MADV_HUGEPAGE"):
        return memoryview(mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    spare = -size % HUGE_PAGE
    # Linux aligns a mapping to huge pages only if its length is a multiple of them.
    memory = mmap.mmap(-1, size + spare, mmap.MAP_PRIVATE)
    huge = size + spare if spare <= size // 8 else size - size % HUGE_PAGE
    with contextlib.suppress(OSError):  # either advice is unknown to some kernels
        memory.madvise(mmap.MADV_HUGEPAGE, 0, huge)
    if huge < size:
        with contextlib.suppress(OSError):
            memory.madvise(_POPULATE_WRITE, huge, size - huge)
    return memoryview(memory)[:size]


def reading_threads(count: int) -> contextlib.AbstractContextManager[Executor | None]:
    """Up to `count` threads for `read_into`, or None where they would not help."""
    if count < 2 or not hasattr(os, "preadv"):
        return contextlib.nullcontext()
    return ThreadPoolExecutor(min(count, _MOST_THREADS), "remx-load")


def read_into(memory: memoryview, descriptor: int, offset: int, threads: Executor) -> bool:
    """Fill `memory` from `offset` of a file, a huge page to a task. False if the file ends too soon."""

    def fill(start: int) -> bool:
        end = min(start + HUGE_PAGE, len(memory))
        while start < end and (count := os.preadv(descriptor, [memory[start:end]], offset + start)):
            start += count
        return start == end

    return all(threads.map(fill, range(0, len(memory), HUGE_PAGE)))


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """Loading makes many objects and no cycles. Searching them for some doubled a large graph's time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
