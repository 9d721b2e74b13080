"""Matrix and tensor products."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from remx.core.shapes import describe, product
from remx.ops.axes import at_least, set_size, tie, tie_others
from remx.registry import FLOATS, NUMBERS, Attrs, Positive, ShapeSlot, op, require, same
from remx.registry.storage import StorageType


def contract(lhs: ShapeSlot, rhs: ShapeSlot, left: int, right: int) -> None:
    """Learn that the two axes which a product sums over are equally long."""
    require(
        None in (lhs[left], rhs[right]) or lhs[left] == rhs[right],
        f"{lhs.name} {describe(lhs.dims)} and {rhs.name} {describe(rhs.dims)} cannot be multiplied: "
        f"the summed axes have sizes {lhs[left]} and {rhs[right]}",
    )
    tie(lhs, rhs, [(left, right)])


def matrix_product(
    lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, transpose_a: bool, transpose_b: bool, axis: int = -2
) -> None:
    """The shape rule for matrices whose rows lie along `axis` and whose columns lie along the last axis."""
    at_least(lhs, 2)
    tie_others(lhs, rhs, [axis, -1])
    for other in (lhs, rhs):
        tie_others(other, out, [axis, -1])
    if out.dims is not None:
        require(axis not in (-1, len(out.dims) - 1), f"axis {axis} must not be the last axis")
        rows, left = (-1, axis) if transpose_a else (axis, -1)
        right, columns = (-1, axis) if transpose_b else (axis, -1)
        contract(lhs, rhs, left, right)
        tie(lhs, out, [(rows, axis)])
        tie(rhs, out, [(columns, -1)])


@op(dtypes=same(FLOATS), always_lifts=True)
def dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: StorageType | None = None,
) -> Tensor:
    """Sums over the last axis of `lhs` and the first of `rhs`: (a, b, k) and (k, c) give (a, b, c).

    `transpose_a` sums over the first axis of `lhs` instead, and `transpose_b` over the last of `rhs`.
    `forward_stype` asks for a storage type of the result.
    """
    if lhs.ndim == rhs.ndim == 2:
        return torch.mm(lhs.t() if transpose_a else lhs, rhs.t() if transpose_b else rhs)
    left, right = lhs.movedim(0, -1) if transpose_a else lhs, rhs.movedim(-1, 0) if transpose_b else rhs
    rows, columns = left.shape[:-1], right.shape[1:]
    if not rows and not columns:
        return torch.dot(lhs, rhs)
    result = left.reshape(math.prod(rows), len(right)) @ right.reshape(len(right), math.prod(columns))
    return result.reshape(*rows, *columns)


@dot.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(lhs, 1)
    at_least(rhs, 1)
    if lhs.dims is not None and rhs.dims is not None:
        contract(lhs, rhs, 0 if attrs.transpose_a else -1, -1 if attrs.transpose_b else 0)
        rows = lhs.dims[1:] if attrs.transpose_a else lhs.dims[:-1]
        out.unify((*rows, *(rhs.dims[:-1] if attrs.transpose_b else rhs.dims[1:])))


@op("batch_dot", "_npx_batch_dot", dtypes=same(FLOATS))
def batch_dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: StorageType | None = None,
) -> Tensor:
    """One matrix product for each item of the batch axes: (..., m, k) and (..., k, n) give (..., m, n).

    The batch axes must be equal. `transpose_a` and `transpose_b` transpose each matrix of an input first.
    """
    return torch.matmul(lhs.mT if transpose_a else lhs, rhs.mT if transpose_b else rhs)


@batch_dot.shapes
def _(lhs: ShapeSlot, rhs: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.forward_stype in (None, "default"), f"the result cannot be stored as {attrs.forward_stype}")
    at_least(lhs, 3)
    if any(slot.dims is not None and None in slot.dims[1:] for slot in (lhs, rhs)):
        return  # MXNet infers nothing while more than the batch size is missing
    matrix_product(lhs, rhs, out, attrs.transpose_a, attrs.transpose_b)


@op(dtypes=same(NUMBERS), count="num_args")
def khatri_rao(*args: Tensor, num_args: Positive) -> Tensor:
    """The Kronecker product of matrices, column by column: (a, k) and (b, k) give (a * b, k)."""
    return reduce(lambda left, right: (left.unsqueeze(1) * right).flatten(0, 1), args)


@khatri_rao.shapes
def _(args: Sequence[ShapeSlot], out: ShapeSlot, attrs: Attrs) -> None:
    for matrix in args:
        matrix.require_rank(2)
        tie_others(out, matrix, [0])
    set_size(out, 0, product(matrix[0] for matrix in args))


@op("_contrib_div_sqrt_dim", dtypes=same(NUMBERS))
def div_sqrt_dim(data: Tensor) -> Tensor:
    """`data` divided by the square root of the size of its last axis, as before a product in attention."""
    return (data if data.is_floating_point() else data.double()) / math.sqrt(data.shape[-1])


@div_sqrt_dim.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(data, 1)
    out.unify(data)
