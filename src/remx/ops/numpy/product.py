"""The matrix products of `mx.np`."""

import torch
from torch import Tensor

from remx.core.shapes import broadcast
from remx.ops.axes import at_least
from remx.ops.product import contract
from remx.registry import FLOATS, Attrs, ShapeSlot, op, same


@op("_np_dot", dtypes=same(FLOATS))
def dot(a: Tensor, b: Tensor) -> Tensor:
    """Sums over the last axis of `a` and the last but one of `b`, or its only one. A 0-d input scales."""
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    return torch.matmul(a, b) if b.ndim <= 2 else torch.tensordot(a, b, ([-1], [-2]))


@dot.shapes
def _(a: ShapeSlot, b: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if a.dims == () or b.dims == ():
        out.unify(b if a.dims == () else a)
    elif a.dims is not None and b.dims is not None:
        contract(a, b, -1, max(len(b.dims) - 2, 0))
        out.unify((*a.dims[:-1], *b.dims[:-2], *b.dims[1:][-1:]))


@op("_npi_matmul", dtypes=same(FLOATS))
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The matrix product over the last two axes; those before them broadcast. A vector loses its axis."""
    return torch.matmul(a, b)


@matmul.shapes
def _(a: ShapeSlot, b: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(a, 1)
    at_least(b, 1)
    if a.dims is not None and b.dims is not None:
        contract(a, b, -1, max(len(b.dims) - 2, 0))
        batch = broadcast(a.dims[:-2], b.dims[:-2]) or ()
        out.unify((*batch, *a.dims[-2:-1], *b.dims[1:][-1:]))
