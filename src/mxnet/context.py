"""Devices."""

from remx.core import context as _core
from remx.core.context import Context

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "gpu_memory_info", "num_gpus"]


def cpu(device_id: int = 0) -> Context:
    """The host. Every `device_id` is the same memory and the same cores."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """The host, for arrays that are on their way to a GPU."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """A CUDA device. If there is none, putting an array on it raises `MXNetError`."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """How many CUDA devices can be used."""
    return _core.gpu_count()


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """The free and the total bytes of a GPU."""
    return _core.gpu_memory(device_id)


def current_context() -> Context:
    """Where this thread puts new arrays: `cpu(0)`, or the context of the enclosing `with` block."""
    return _core.current()
