"""Factorizations, and the inverses and determinants that come from them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from remx.ops.axes import at_least, numbered_outputs
from remx.ops.linalg.matrices import linalg, one_per_matrix, square, triangle
from remx.ops.linalg.multiply import trsm
from remx.registry import Attrs, ShapeSlot, require
from remx.scalar.evaluate import BULK


@linalg("potrf")
def potrf(A: Tensor, *, lower: bool = True) -> Tensor:
    """The Cholesky factor of a symmetric positive definite A: the lower triangular L with L @ L.T = A.

    Only the lower triangle of A is read. With lower=False it is the upper one, and the result is L.T.
    """
    factor: Tensor = torch.linalg.cholesky(A, upper=not lower)
    return factor


@linalg("potri")
def potri(A: Tensor, *, lower: bool = True) -> Tensor:
    """The inverse of the matrix whose Cholesky factor, as `potrf` gives it, is A."""
    require(A.diagonal(0, -2, -1).all(), "A has a zero on its diagonal, so there is no inverse")
    return torch.cholesky_inverse(triangle(A, lower), upper=not lower)


@linalg("inverse", "_npi_inv")
def inverse(A: Tensor) -> Tensor:
    """The inverse of A. A singular matrix is refused."""
    if A.is_cpu and not A.requires_grad and A.numel() >= BULK and 16 <= A.shape[-1] <= 256:
        # At these sizes `trsm` is several times as fast as the substitutions inside LAPACK.
        order, lower, upper = torch.linalg.lu(A)
        if upper.diagonal(0, -2, -1).all():
            solution: Tensor = trsm(upper, trsm(lower, order.mT), lower=False)
            return solution
    result: Tensor = torch.linalg.inv(A.mT).mT  # LAPACK's layout, so that nothing is copied
    return result


@potrf.shapes
@potri.shapes
@inverse.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(A)
    square(A)
    out.unify(A)


@linalg("det", "_npi_det", outputs=["output0"])
def det(A: Tensor) -> Sequence[Tensor]:
    """The determinant of A."""
    return [torch.linalg.det(A)]


def _cofactors(A: Tensor) -> Tensor:
    """det(A) * inverse(A).T, computed in a way that needs no inverse."""
    left, values, right = torch.linalg.svd(A)
    itself = torch.eye(A.shape[-1], dtype=torch.bool, device=A.device)
    others = torch.where(itself, 1, values.unsqueeze(-2)).prod(-1)
    cofactors: Tensor = (
        torch.linalg.det(left @ right)[..., None, None] * (left * others.unsqueeze(-2)) @ right
    )
    return cofactors


@det.gradient
def _(grad: Sequence[Tensor], A: Tensor, out: Sequence[Tensor], attrs: Attrs) -> Tensor:
    shape = (*A.shape[:-2], 1, 1)
    cofactors: Tensor = out[0].reshape(shape) * torch.linalg.inv_ex(A).inverse.mT
    # torch gives 0 for a singular matrix, whose determinant still changes with it.
    if (singular := out[0].reshape(A.shape[:-2]) == 0).any():
        cofactors[singular] = _cofactors(A[singular])
    return grad[0].reshape(shape) * cofactors


@linalg("slogdet", "_npi_slogdet", outputs=numbered_outputs(2))
def slogdet(A: Tensor) -> Sequence[Tensor]:
    """The sign of the determinant of A, and the logarithm of its size: 0 and -inf for a singular matrix."""
    return tuple(torch.linalg.slogdet(A))


@det.shapes
@slogdet.shapes
def _(A: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    for slot in out:
        one_per_matrix(A, slot)


@linalg("gelqf", outputs=numbered_outputs(2))
def gelqf(A: Tensor) -> tuple[Tensor, Tensor]:
    """Q with orthonormal rows and a lower triangular L, for which L @ Q = A. A is (m, n) with m <= n."""
    orthonormal, upper = torch.linalg.qr(A.mT)
    return orthonormal.mT, upper.mT


@gelqf.shapes
def _(A: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    out[0].unify(A)
    at_least(A, 2)
    if A.dims is not None:
        rows, columns = A.dims[-2:]
        require(
            rows is None or columns is None or rows <= columns,
            f"A must not have more rows than columns, but has {rows} and {columns}",
        )
        out[1].unify((*A.dims[:-1], rows))


@linalg("syevd", outputs=numbered_outputs(2))
def syevd(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvectors U, in rows, and the rising eigenvalues L of a symmetric A: A = U.T @ diag(L) @ U.

    Only the lower triangle of A is read. The element of largest size in each eigenvector is positive.
    """
    values, columns = torch.linalg.eigh(A)
    vectors = columns.mT
    if vectors.numel():
        vectors = vectors * vectors.gather(-1, vectors.abs().argmax(-1, keepdim=True)).sign()
    return vectors, values


@syevd.shapes
def _(A: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    out[0].unify(A)
    square(A)
    if A.dims is not None:
        out[0].unify(A)
        out[1].unify(A.dims[:-1])


@syevd.gradient
def _(grad: Sequence[Tensor], A: Tensor, out: Sequence[Tensor], attrs: Attrs) -> Tensor:
    vectors, values = out
    turn = grad[0] @ vectors.mT
    # Equal eigenvalues leave their vectors free to turn into each other. That adds 0, where torch has 0 / 0.
    gaps = values.unsqueeze(-1) - values.unsqueeze(-2)
    mixing = (turn - turn.mT) / (2 * gaps.masked_fill(gaps == 0, torch.inf))
    return vectors.mT @ (mixing + grad[1].diag_embed()) @ vectors
