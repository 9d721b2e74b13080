"""The products of `mx.np`."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

import torch
from torch import Tensor

from remx.core.shapes import broadcast, distinct_axes
from remx.ops.axes import at_least
from remx.ops.numpy.promotion import alike, promoting
from remx.ops.product import contract
from remx.registry import (
    FLOATS,
    NUMBERS,
    Attrs,
    Ints,
    NonNegative,
    Shape,
    ShapeSlot,
    normalize_axis,
    op,
    require,
    same,
)


def summed_products(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """`function` of the inputs in their common dtype. cuBLAS has no integers, so a GPU uses float64."""
    factors = alike(*inputs)
    if factors[0].is_cpu or factors[0].is_floating_point():
        return function(*factors)
    wide = [x.double() for x in factors]
    exact = (function(*(x.abs() for x in wide)) < 2**53).all()
    require(exact, "on a GPU, sums of products of integers must stay below 2**53")
    return function(*wide).long()


@op("_np_dot", "_npi_dot", dtypes=same(FLOATS))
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


def _summed(a: int, b: int, attrs: Attrs) -> tuple[Ints, Ints]:
    """The axes that a tensordot sums over, for inputs of these ranks."""
    if hasattr(attrs, "axes"):
        require(attrs.axes <= min(a, b), f"axes is {attrs.axes}, but the inputs have {a} and {b} axes")
        return tuple(range(a - attrs.axes, a)), tuple(range(attrs.axes))
    left, right = attrs.a_axes_summed, attrs.b_axes_summed
    require(len(left) == len(right), f"the summed axes {left} and {right} must be equally many")
    return distinct_axes(left, a), distinct_axes(right, b)


@op("_npi_tensordot", dtypes=promoting(NUMBERS))
def tensordot(a: Tensor, b: Tensor, *, a_axes_summed: Ints, b_axes_summed: Ints) -> Tensor:
    """Sums the products over pairs of axes. The other axes of `a` come before those of `b`."""
    return summed_products(partial(torch.tensordot, dims=(list(a_axes_summed), list(b_axes_summed))), a, b)


@op("_npi_tensordot_int_axes", dtypes=promoting(NUMBERS))
def tensordot_int_axes(a: Tensor, b: Tensor, *, axes: NonNegative) -> Tensor:
    """Sums the products over the last `axes` axes of `a` and the first of `b`. A 0-d input scales."""
    return summed_products(partial(torch.tensordot, dims=axes if a.ndim and b.ndim else 0), a, b)


@tensordot.shapes
@tensordot_int_axes.shapes
def _(a: ShapeSlot, b: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if hasattr(attrs, "axes") and () in (a.dims, b.dims):
        out.unify(b if a.dims == () else a)
    elif a.dims is not None and b.dims is not None:
        left, right = _summed(len(a.dims), len(b.dims), attrs)
        for pair in zip(left, right):
            contract(a, b, *pair)
        sides = ((a.dims, left), (b.dims, right))
        out.unify(size for dims, summed in sides for axis, size in enumerate(dims) if axis not in summed)


@op("_npi_kron", dtypes=promoting(NUMBERS))
def kron(a: Tensor, b: Tensor) -> Tensor:
    """The Kronecker product: a block, `b` scaled, for each element of `a`."""
    return torch.kron(*(x.contiguous() for x in alike(a, b)))


@kron.output_shape
def _(a: Shape, b: Shape, attrs: Attrs) -> Shape:
    return tuple(left * right for left, right in zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]


@op("_npi_cross", dtypes=promoting(NUMBERS))
def cross(a: Tensor, b: Tensor, *, axisa: int = -1, axisb: int = -1, axisc: int = -1) -> Tensor:
    """The cross products of the vectors along `axisa` and `axisb`, along `axisc`. The other axes broadcast.

    A vector of 2 has a third component of 0. If both are such, the result is the third component alone.
    """
    p, q = (x.unbind(axis) for x, axis in zip(alike(a, b), (axisa, axisb)))
    third = p[0] * q[1] - p[1] * q[0]
    if len(p) == len(q) == 2:
        return third
    p, q = ((*x, torch.zeros_like(x[0])) for x in (p, q))
    return torch.stack([p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], third], axisc)


@cross.output_shape
def _(a: Shape, b: Shape, attrs: Attrs) -> list[int | None]:
    left, right = list(a), list(b)
    lengths = left.pop(normalize_axis(attrs.axisa, len(a))), right.pop(normalize_axis(attrs.axisb, len(b)))
    require(set(lengths) <= {2, 3}, f"the vectors must have 2 or 3 components, but have {lengths}")
    shape = list(broadcast(tuple(left), tuple(right)) or ())
    if 3 in lengths:
        shape.insert(normalize_axis(attrs.axisc, len(shape) + 1), 3)
    return shape
