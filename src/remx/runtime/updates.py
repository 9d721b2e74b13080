"""Optimizer steps as one generated kernel, which is compiled once for each rule and dtype."""

import array
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from torch import Tensor
from torch.autograd.graph import increment_version

from remx.core import dtypes, settings
from remx.core.dtypes import DType
from remx.kernels.launch import Launch
from remx.kernels.update import Update
from remx.ops.optimizer.formula import UpdateFormula
from remx.runtime.boundary import are_apart
from remx.runtime.bulk import launch_of

# Fewer elements than this are done before other threads would have woken.
_PARALLEL = 1 << 14


def run(formula: UpdateFormula, rows: Sequence[Sequence[Any]], numbers: Sequence[Sequence[Any]]) -> bool:
    """Step each row of (place for the new weight, weight, gradient, *states), with its `numbers` as settings.

    The states change in place. Nothing is done, and the answer is False, unless the kernel suits every row.
    """
    dtype = rows[0][0].dtype
    if not settings.compile or dtype not in (dtypes.float32, dtypes.float64):
        return False
    table, written, total = [len(rows)], list[Tensor](), 0
    for row in rows:
        if len(row) != formula.arity + 1:
            return False
        shape = row[0].shape
        for x in row:
            if type(x) is not Tensor or x.dtype is not dtype or x.shape != shape:
                return False
            if not x.is_cpu or not x.is_contiguous():
                return False
        total += (length := row[0].numel())
        table += length, *map(Tensor.data_ptr, row)
        written += row[0], *row[3:]
    if not _are_independent(tuple(table), formula.arity + 2, dtype.itemsize):
        return False
    if (launch := _launch(formula, dtype, total >= _PARALLEL)) is None:
        return False
    try:
        values = array.array("d", [number for own in numbers for number in own])
    except TypeError:
        return False  # the operator's own checks will say what is wrong
    if len(values) != len(rows) * len(formula.defaults):
        return False
    addresses = array.array("q", table)
    launch.run([addresses.buffer_info()[0], values.buffer_info()[0]])
    increment_version(written)  # so that weights folded for inference are worked out again
    return True


@lru_cache(maxsize=256)
def _are_independent(table: tuple[int, ...], width: int, itemsize: int) -> bool:
    """Whether the kernel would write nothing that it has still to read. A weight may be its own place."""
    written, read = [], []
    for start in range(1, len(table), width):
        length, *addresses = table[start : start + width]
        out, weight, gradient, *states = [(address, address + length * itemsize) for address in addresses]
        written += [out, *states]
        read += [gradient] if weight == out else [weight, gradient]
    return are_apart(written, read)


@cache
def _launch(formula: UpdateFormula, dtype: DType, parallel: bool) -> Launch | None:
    kernel = Update(*formula.parts, len(formula.defaults), dtypes.name(dtype))
    return launch_of(kernel, threads=None if parallel else 1)
