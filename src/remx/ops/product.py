"""Matrix and tensor products."""

import math
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.core.shapes import describe
from remx.ops.axes import at_least, tie
from remx.registry import FLOATS, Attrs, ShapeSlot, op, require, same

StorageType: TypeAlias = Literal["csr", "default", "row_sparse"]


def contract(lhs: ShapeSlot, rhs: ShapeSlot, left: int, right: int) -> None:
    """Learn that the two axes which a product sums over are equally long."""
    require(
        None in (lhs[left], rhs[right]) or lhs[left] == rhs[right],
        f"{lhs.name} {describe(lhs.dims)} and {rhs.name} {describe(rhs.dims)} cannot be multiplied: "
        f"the summed axes have sizes {lhs[left]} and {rhs[right]}",
    )
    tie(lhs, rhs, [(left, right)])


@op(dtypes=same(FLOATS))
def dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: StorageType | None = None,
) -> Tensor:
    """The sum of products over the last axis of `lhs` and the first of `rhs`: (a, b, k) and (k, c) give (a, b, c).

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
    if lhs.dims is None or rhs.dims is None:
        return
    rhs.unify((*lhs.dims[:-2], None, None))
    lhs.unify((*rhs.dims[:-2], None, None))
    rows, left = (-1, -2) if attrs.transpose_a else (-2, -1)
    right, columns = (-1, -2) if attrs.transpose_b else (-2, -1)
    contract(lhs, rhs, left, right)
    out.unify((*lhs.dims[:-2], lhs[rows], rhs[columns]))
