"""Where an array lives."""

import os
import re
import threading
from types import TracebackType
from typing import Any, Self

import torch

from remx.core.errors import InvalidValueError, MXNetError, blame

GPU, _PINNED = 2, 3  # values of `device_typeid`
_HOST = torch.device("cpu")

_used_gpus: set[int] = set()


class _WithDefault(type):
    @property
    def default_ctx(cls) -> "Context":
        """This thread's default context. Assigning to it changes that."""
        return current()

    @default_ctx.setter
    def default_ctx(cls, context: "Context") -> None:
        Context._default_ctx.value = context


class Context(metaclass=_WithDefault):
    """A device, such as `cpu(0)` or `gpu(1)`. As a context manager it sets this thread's default.

    Every CPU context is the same memory; the kind and number are only remembered.
    """

    __module__ = "mxnet.context"  # pickles and GluonTS models store this path

    devtype2str = {1: "cpu", GPU: "gpu", _PINNED: "cpu_pinned", 5: "cpu_shared"}
    devstr2type = {name: code for code, name in devtype2str.items()}
    _default_ctx = threading.local()

    device_typeid: int
    device_id: int

    def __init__(self, device_type: "str | Context", device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        self.device_typeid = self.devstr2type[device_type]
        self.device_id = device_id
        self._old_ctx: Context | None = None

    @property
    def device_type(self) -> str:
        return self.devtype2str[self.device_typeid]

    @property
    def default_ctx(self) -> "Context":
        return current()

    def empty_cache(self) -> None:
        """Hand a GPU's cached, unused memory back to the driver. A CPU has no such cache."""
        if self.device_typeid == GPU:
            with torch.cuda.device(torch_device(self)):
                torch.cuda.empty_cache()

    def __hash__(self) -> int:
        return hash((self.device_typeid, self.device_id))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Context):
            return False
        return self.device_id == other.device_id and self.device_typeid == other.device_typeid

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        # The stack belongs to the thread, so one object may be entered twice, or by two threads.
        vars(self._default_ctx).setdefault("outer", []).append(current())
        self._default_ctx.value = self
        return self

    def __exit__(self, ptype: object, value: object, trace: TracebackType | None) -> None:
        self._default_ctx.value = self._default_ctx.outer.pop()


CPU = Context("cpu")


def current() -> Context:
    """This thread's default context: `cpu(0)` outside any `with context:` block."""
    return getattr(Context._default_ctx, "value", CPU)


def parse(value: Any) -> Context:
    """`value` as a context: one already, or text such as "gpu(0)"."""
    if isinstance(value, Context):
        return value
    match = re.fullmatch(r"(\w+)(?:\((\d+)\))?", value) if isinstance(value, str) else None
    if match is None or match[1] not in Context.devstr2type:
        raise InvalidValueError(f"{value!r} is not a context such as mx.cpu() or mx.gpu(0)")
    return Context(match[1], int(match[2] or 0))


def is_gpu(context: Context) -> bool:
    return context.device_typeid == GPU


def for_results(context: Context) -> Context:
    """Where results computed from arrays on `context` go: pinned and shared memory are not inherited."""
    return context if context.device_typeid <= GPU else Context("cpu", context.device_id)


def gpu_count() -> int:
    return torch.cuda.device_count()


def compute_capability(device_id: int) -> int:
    """Such as 80, for compute capability 8.0."""
    major, minor = torch.cuda.get_device_capability(torch_device(Context("gpu", device_id)))
    return 10 * major + minor


def gpu_memory(device_id: int) -> tuple[int, int]:
    """Free and total bytes."""
    return torch.cuda.mem_get_info(torch_device(Context("gpu", device_id)))


def torch_device(context: Context) -> torch.device:
    if context.device_typeid != GPU:
        return _HOST
    if not 0 <= context.device_id < gpu_count():
        cause = (
            f"CUDA finds {gpu_count()} GPUs"
            if torch.backends.cuda.is_built()
            else f"the installed PyTorch ({torch.__version__}) is a build without CUDA"
        )
        raise MXNetError(f"{context} is not available: {cause}. Use mx.cpu(), or ask mx.context.num_gpus().")
    _used_gpus.add(context.device_id)
    return torch.device("cuda", context.device_id)


def pinned_for(context: Context, tensor: torch.Tensor) -> torch.Tensor:
    """A new `tensor`, moved to page-locked memory if `context` asks for that and a GPU is in use.

    Locking memory starts CUDA, which a process that has yet to fork its workers must not do unasked.
    """
    return tensor.pin_memory() if context.device_typeid == _PINNED and _used_gpus else tensor


def of_tensor(tensor: torch.Tensor) -> Context:
    if not tensor.is_cuda:
        return CPU
    _used_gpus.add(tensor.device.index)
    return Context("gpu", tensor.device.index)


def synchronize() -> None:
    """Wait for the GPUs in use: asking another would take memory on it. CPU work is never outstanding."""
    for index in tuple(_used_gpus):
        try:
            torch.cuda.synchronize(index)
        except RuntimeError as error:
            raise blame(f"earlier work on gpu({index})", error) from error


if hasattr(os, "register_at_fork"):  # a forked child cannot use its parent's GPUs
    os.register_at_fork(after_in_child=_used_gpus.clear)
