"""MXNet's setting for batching operators. Here each call runs at once, so it is only kept and given back."""

import operator
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Setting(threading.local):
    size = 0


_setting = _Setting()


def set_bulk_size(size: int) -> int:
    """Set this thread's bulk size, and return the one before. To fuse operators, use `hybridize()`."""
    before, _setting.size = _setting.size, operator.index(size)
    return before


@contextmanager
def bulk(size: int) -> Iterator[None]:
    """`set_bulk_size` for the length of a `with` block."""
    before = set_bulk_size(size)
    try:
        yield
    finally:
        set_bulk_size(before)
