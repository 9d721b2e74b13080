"""Products of general and triangular matrices, and triangular systems."""

import torch
from torch import Tensor

from remx.ops.linalg.matrices import linalg, scaled, square, triangle
from remx.ops.product import matrix_product
from remx.ops.shortcuts import Shortcuts
from remx.registry import Attrs, ShapeSlot


@linalg("gemm2")
def gemm2(
    A: Tensor,
    B: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    axis: int = -2,
) -> Tensor:
    """alpha * A @ B, with A or B transposed first if asked. The batch axes must be equal.

    The rows of all matrices lie along `axis`, and the columns along the last axis.
    """
    left, right = A.movedim(axis, -2), B.movedim(axis, -2)
    result = (left.mT if transpose_a else left) @ (right.mT if transpose_b else right)
    return scaled(result, alpha).movedim(-2, axis)


@gemm2.shapes
def _(A: ShapeSlot, B: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    matrix_product(A, B, out, attrs.transpose_a, attrs.transpose_b, attrs.axis)


@linalg("gemm")
def gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
) -> Tensor:
    """`gemm2` plus beta * C. As in BLAS, C is not read if beta is 0."""
    result: Tensor = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    return result.add_(C, alpha=beta) if beta else result


@gemm.shapes
def _(A: ShapeSlot, B: ShapeSlot, C: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    matrix_product(A, B, out, attrs.transpose_a, attrs.transpose_b, attrs.axis)
    C.unify(out)


@linalg("syrk")
def syrk(A: Tensor, *, transpose: bool = False, alpha: float = 1) -> Tensor:
    """alpha * A @ A.T, or with `transpose` alpha * A.T @ A."""
    return scaled(A.mT @ A if transpose else A @ A.mT, alpha)


@syrk.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    matrix_product(A, A, out, attrs.transpose, not attrs.transpose)


def _triangular(A: Tensor, B: Tensor, transpose: bool, rightside: bool, lower: bool, solve: bool) -> Tensor:
    """The product of a triangle of A with B, or with `solve` that of its inverse."""
    factor, lower = (A.mT, not lower) if transpose else (A, lower)
    left, right = (factor.mT, B.mT) if rightside else (factor, B)
    if (result := Shortcuts.triangular(left, right, lower=lower != rightside, solve=solve)) is not None:
        return result.mT if rightside else result
    if solve:
        solution: Tensor = torch.linalg.solve_triangular(factor, B, upper=not lower, left=not rightside)
        return solution
    return B @ triangle(factor, lower) if rightside else triangle(factor, lower) @ B


@linalg("trmm")
def trmm(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    """alpha * T @ B, or with `rightside` alpha * B @ T.

    T is the lower or upper triangle of A, transposed if asked. The rest of A is not read.
    """
    return scaled(_triangular(A, B, transpose, rightside, lower, solve=False), alpha)


@linalg("trsm")
def trsm(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    """The X for which T @ X, or with `rightside` X @ T, is alpha * B.

    T is the lower or upper triangle of A, transposed if asked. The rest of A is not read.
    """
    return scaled(_triangular(A, B, transpose, rightside, lower, solve=True), alpha)


@trmm.shapes
@trsm.shapes
def _(A: ShapeSlot, B: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    square(A)
    left, right = (B, A) if attrs.rightside else (A, B)
    matrix_product(left, right, out, False, False)
    B.unify(out)
