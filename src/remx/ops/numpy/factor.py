"""The factorizations of `np.linalg`. Each works on the last two axes."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import torch
from torch import Tensor

from remx.ops.axes import at_least, numbered_outputs
from remx.ops.linalg.factor import potrf, syevd
from remx.ops.linalg.matrices import require_finite, square
from remx.registry import FLOATS, NUMBERS, Attrs, ShapeSlot, TypeRule, TypeSlot, op, require, same

Triangle: TypeAlias = Literal["L", "U"]
_FLOATS = same(FLOATS)


@op("_npi_cholesky", dtypes=_FLOATS, shapes=potrf.shape_rule)
def cholesky(A: Tensor, *, lower: bool = True) -> Tensor:
    """The lower triangular L with L @ L.T = A, for a symmetric positive definite A; or its transpose."""
    factor: Tensor = potrf(A, lower=lower)
    return factor


@op("_npi_svd", dtypes=_FLOATS, outputs=numbered_outputs(3))
def svd(A: Tensor) -> tuple[Tensor, ...]:
    """U, the falling singular values S, and V, for which U @ diag(S) @ V = A.

    For A of (m, n) and k = min(m, n), U is (m, k) and V is (k, n). The largest element of each row of V is
    positive.
    """
    require_finite("A", A)
    left, values, right = torch.linalg.svd(A, full_matrices=False)
    if not right.numel():
        return left, values, right
    signs = right.detach().gather(-1, right.abs().argmax(-1, keepdim=True)).sign()
    return left * signs.mT, values, right * signs


@op("_npi_qr", dtypes=_FLOATS, outputs=numbered_outputs(2))
def qr(A: Tensor) -> tuple[Tensor, ...]:
    """Q with orthonormal columns and an upper triangular R, for which Q @ R = A, each as small as can be."""
    return tuple(torch.linalg.qr(A))


@svd.shapes
@qr.shapes
def _(A: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    at_least(A, 2)
    if A.known is not None:
        *batch, rows, columns = A.known
        first, *values, last = out
        first.unify((*batch, rows, min(rows, columns)))
        last.unify((*batch, min(rows, columns), columns))
        for slot in values:
            slot.unify((*batch, min(rows, columns)))


def _eigen_types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    inputs[0].require(NUMBERS)
    if (dtype := inputs[0].dtype) is not None:
        for slot in outputs:
            slot.unify(dtype if dtype.is_floating_point else torch.float64)


_EIGEN = TypeRule(NUMBERS, _eigen_types)  # these alone take integers, as in MXNet


def _floats(A: Tensor) -> Tensor:
    require_finite("A", A)
    return A if A.is_floating_point() else A.double()


def _real(values: Tensor) -> Tensor:
    require(not values.imag.any(), "A has complex eigenvalues, and there is no complex dtype")
    return values.real


@op("_npi_eigvals", dtypes=_EIGEN)
def eigvals(A: Tensor) -> Tensor:
    """The eigenvalues of A, in no particular order. They must be real."""
    return _real(torch.linalg.eig(_floats(A)).eigenvalues)


@op("_npi_eig", dtypes=_EIGEN, outputs=numbered_outputs(2))
def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of A, which must be real, and in columns their eigenvectors, of length 1."""
    values, vectors = torch.linalg.eig(_floats(A))
    return _real(values), vectors.real


@op("_npi_eigvalsh", dtypes=_EIGEN)
def eigvalsh(A: Tensor, *, UPLO: Triangle = "L") -> Tensor:
    """The rising eigenvalues of a symmetric A, of which only the triangle `UPLO` is read."""
    values: Tensor = torch.linalg.eigvalsh(_floats(A), UPLO)
    return values


@op("_npi_eigh", dtypes=_EIGEN, outputs=numbered_outputs(2))
def eigh(A: Tensor, *, UPLO: Triangle = "L") -> tuple[Tensor, Tensor]:
    """`eigvalsh`, and in columns the eigenvectors, whose largest elements are positive."""
    vectors, values = syevd(_floats(A if UPLO == "L" else A.mT))
    return values, vectors.mT


@eigh.gradient
def _(grad: Sequence[Tensor], A: Tensor, out: Sequence[Tensor], attrs: Attrs) -> Any:
    assert syevd.gradient_rule is not None
    return syevd.gradient_rule([grad[1].mT, grad[0]], A, [out[1].mT, out[0]], attrs)


@eigvals.shapes
@eigvalsh.shapes
@eig.shapes
@eigh.shapes
def _(A: ShapeSlot, out: ShapeSlot | Sequence[ShapeSlot], attrs: Attrs) -> None:
    square(A)
    if A.dims is not None:
        for slot, dims in zip([out] if isinstance(out, ShapeSlot) else out, (A.dims[:-1], A.dims)):
            slot.unify(dims)
