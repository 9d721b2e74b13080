"""What is checked before a tensor's address goes to generated code, which checks nothing itself."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from remx.core import dtypes, settings
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.core.shapes import Shape

Span = tuple[int, int]  # the address of a first byte, and the one after the last


def require_fit(tensor: Tensor, shape: Shape, dtype: DType, device: torch.device) -> None:
    """Refuse a tensor other than the contiguous one that compiled code was built for."""
    if tensor.shape != shape or tensor.dtype is not dtype or tensor.device != device:
        raise MXNetError(
            f"the graph was compiled for {dtypes.name(dtype)} {tuple(shape)} on {device}, "
            f"but got {dtypes.name(tensor.dtype)} {tuple(tensor.shape)} on {tensor.device}"
        )
    if not tensor.is_contiguous():
        raise MXNetError(f"the graph was compiled for contiguous data, but got the strides {tensor.stride()}")


def suits_a_kernel(size: int, least: int, *tensors: Tensor) -> bool:
    """Whether an eager call of this `size` may leave ATen for a kernel that pays from `least` on.

    Operators also run inside `remx.to_torch` modules, on any kind of tensor. There, what a kernel does would
    be hidden from torch's autograd and its tracers.
    """
    # Comparing the size first would bound it in an exported program.
    if not settings.compile or torch.compiler.is_exporting() or size < least:
        return False
    if torch.jit.is_tracing() or is_in_torch_dispatch_mode():
        return False
    dtype = tensors[0].dtype
    is_float = dtype is dtypes.float32 or dtype is dtypes.float64
    return is_float and all(x.dtype is dtype and _is_plain(x) for x in tensors)


def _is_plain(x: Tensor) -> bool:
    """Whether its values are just what lies in the host's memory, and no derivative hangs on it."""
    is_stored = type(x) is Tensor and x.is_cpu and torch._C._has_storage(x) and not x.is_neg()
    return is_stored and not x.requires_grad and unpack_dual(x).tangent is None


def span_of(tensor: Tensor) -> Span:
    """The memory of a contiguous tensor."""
    start = tensor.data_ptr()
    return start, start + tensor.nbytes


def are_apart(written: Iterable[Span], read: Iterable[Span]) -> bool:
    """Whether each of `written` overlaps no other, and none of `read`. Those may overlap each other."""
    spans = sorted(span for span in written if span[0] < span[1])
    if any(first[1] > second[0] for first, second in pairwise(spans)):
        return False
    for start, stop in read:
        before = bisect_left(spans, (stop,))
        if before and start < stop and spans[before - 1][1] > start:
            return False
    return True
