"""Runs an eager formula on many records as a generated kernel, instead of strided ATen passes."""

import math
from collections.abc import Sequence
from functools import lru_cache

from torch import Tensor

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.kernels.launch import Launch
from remx.kernels.pointwise import Pointwise
from remx.runtime.boundary import suits_a_kernel
from remx.runtime.bulk import launch_of
from remx.scalar.expr import Expr

# The kernel takes this many records at a time, so that one compilation serves every shape.
BLOCK = 1 << 14


def evaluate(roots: tuple[Expr, ...], tensors: Sequence[Tensor]) -> Tensor | None:
    """The result of a `RecordFormula`, or None where ATen must do it."""
    first = tensors[0]
    count = math.prod(shape := first.shape[:-1])
    if not suits_a_kernel(count, BLOCK, *tensors):
        return None
    layout = tuple([(x.shape[-1], x.shape[-1] * (x.ndim > 1)) for x in tensors])
    if (launch := _launch(roots, first.dtype, layout)) is None:
        return None
    out = first.new_empty((*shape, len(roots)))
    arrays = [*((x.expand(*shape, -1) if x.ndim > 1 else x).contiguous() for x in tensors), out]
    steps = [(x.data_ptr(), x.shape[-1] * (x.ndim > 1) * x.itemsize) for x in arrays]
    for start in (*range(0, count - BLOCK, BLOCK), count - BLOCK):  # the last two may overlap
        launch.run([address + start * step for address, step in steps])
    return out


@lru_cache(maxsize=256)
def _launch(roots: tuple[Expr, ...], dtype: DType, layout: tuple[tuple[int, int], ...]) -> Launch | None:
    """`layout` has each input's number of fields, and the distance from one of its records to the next."""
    arrays = [*layout, (len(roots), len(roots))]
    fields = tuple((dtypes.name(dtype), (stride,)) for width, stride in arrays for _ in range(width))
    operands = [(slot, k * dtype.itemsize) for slot, (width, _) in enumerate(arrays) for k in range(width)]
    return launch_of(Pointwise(roots, (BLOCK,), fields[: -len(roots)], fields[-len(roots) :]), operands)
