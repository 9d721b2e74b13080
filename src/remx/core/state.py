"""The switches that each thread has its own copy of."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from remx.core import api


class ThreadState(threading.local):
    """A new thread starts from the class attributes."""

    recording = False
    training = False
    np_shape = api.NUMPY_MODE  # 0-d arrays exist, and 0 in a shape means empty rather than unknown
    np_array = api.NUMPY_MODE  # Gluon and the loaders make `mx.np` arrays
    np_default_dtype = False  # the default float of `mx.np` is float64, as in NumPy
    tracing = False  # `mx.np` functions without array arguments make symbols
    trace: Any = None  # the `runtime.tracer.Trace` to which calls on arrays add nodes


state = ThreadState()


@contextmanager
def switched(**switches: Any) -> Iterator[None]:
    """Set some of this thread's switches for the length of a block."""
    before = {name: getattr(state, name) for name in switches}
    vars(state).update(switches)
    try:
        yield
    finally:
        vars(state).update(before)
