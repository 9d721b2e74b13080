"""Runs an eager formula on large tensors as one generated kernel, instead of one ATen pass per primitive."""

import ctypes
import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, settings
from remx.kernels.flat import Flat
from remx.kernels.formula import SUPPORTED
from remx.kernels.kernel import KernelError
from remx.kernels.launch import Launch
from remx.scalar import expr
from remx.scalar.expr import Expr


def evaluate(root: Expr, inputs: Sequence[Tensor], largest: Tensor) -> Tensor | None:
    """`root` of the inputs that it reads, in ascending order; or None where ATen must do it."""
    full = tuple([x.shape == largest.shape for x in inputs])
    for x, is_full in zip(inputs, full):
        plain = x.is_cpu and x.dtype is largest.dtype and x.is_contiguous() and not x.requires_grad
        if not plain or not (is_full or (x.numel() == 1 and x.ndim <= largest.ndim)):
            return None
    if not settings.compile or (launch := _launch(root, largest.dtype, full)) is None:
        return None
    out, length = torch.empty_like(largest), ctypes.c_int64(largest.numel())
    launch.run([ctypes.addressof(length), *[x.data_ptr() for x in inputs], out.data_ptr()])
    return out


@lru_cache(maxsize=1024)
def _launch(root: Expr, dtype: Any, full: tuple[bool, ...]) -> Launch | None:
    primitives = {node.op for node in expr.postorder([root]) if node.args}
    if dtype not in (dtypes.float32, dtypes.float64) or not primitives <= SUPPORTED:
        return None
    renumbered = {old: expr.variable(new) for new, old in enumerate(expr.inputs_used([root]))}
    kernel = Flat(expr.substitute([root], renumbered)[0], dtypes.name(dtype), full)
    try:
        return Launch([(kernel, [(slot, 0) for slot in range(len(kernel.arguments))])])
    except KernelError as error:
        warnings.warn(f"Operators run uncompiled, which is slower: {error}", RuntimeWarning, stacklevel=1)
        return None
