"""Questions about tensors' memory, and housekeeping."""

import ctypes
import sys
from collections.abc import Callable

import torch
from torch import Tensor

# Whether two tensors lie in one allocation. Asking their storages takes ten times as long.
shares_memory: Callable[[Tensor, Tensor], bool] = torch._C._is_alias_of  # type: ignore[attr-defined]


def return_freed_memory() -> None:
    """Hand back to the system what glibc keeps of freed memory. It takes a few milliseconds."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)) is not None:
        trim(ctypes.c_size_t(0))
