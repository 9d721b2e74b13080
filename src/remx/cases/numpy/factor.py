"""The factorizations of `np.linalg`."""

from typing import Any

import numpy as np

from remx.cases.linalg.factor import NOT_SQUARE, evened, potrf, syevd
from remx.cases.linalg.matrices import regular, symmetric, transposed
from remx.cases.model import case, fixed, sample
from remx.cases.notes import LINALG_GRADIENT, NEWER

WIDE = [[[-1, 2, 3], [4, 0, 1]], [[2, 1, 0], [1, -1, 3]]]
_SYMMETRIC = [sample(symmetric(3, 3)), sample(symmetric(2, 2, 2)), sample(symmetric(0, 2, 2))]

case("_npi_cholesky", potrf, samples=_SYMMETRIC, refused=[*NOT_SQUARE, sample(fixed([[1, 2], [2, 1]]))])


def _svd(a: Any) -> Any:
    left, values, right = np.linalg.svd(a, full_matrices=False)
    signs = np.where(right.max(-1) > -right.min(-1), 1, -1)
    return left * signs[..., None, :], values, right * signs[..., None]


case(
    "_npi_svd",
    _svd,
    samples=[
        sample(regular(3, 3)),
        sample(fixed(WIDE)),
        sample(fixed(transposed(np.array(WIDE)))).but(differs="np.linalg.svd also takes tall matrices."),
    ],
    refused=[sample((3,)), sample(fixed([[np.nan]]))],
)
case(
    "_npi_qr",
    lambda a: tuple(np.linalg.qr(a)),
    samples=[sample(regular(3, 3)), sample(fixed(WIDE)), sample(fixed(transposed(np.array(WIDE))))],
    refused=[sample((3,))],
    differs={"all": NEWER},
)

# The order and signs of a general matrix's eigenvectors are LAPACK's choice, which small changes leave alone.
_GENERAL: dict[str, Any] = {
    "samples": [sample(fixed([[2, 7], [1, 3]])), sample(fixed([[[1, 2], [0.5, -3]], [[4, 1], [2, 1]]]))],
    "refused": [*NOT_SQUARE, sample(fixed([[0, -1], [1, 0]])), sample(fixed([[np.inf]]))],
    "differs": {"all": LINALG_GRADIENT},
}
case("_npi_eig", lambda a: [part.real for part in np.linalg.eig(a)], **_GENERAL)
case("_npi_eigvals", lambda a: np.linalg.eigvals(a).real, **_GENERAL)


def _eigh(a: Any, UPLO: str = "L") -> Any:
    rows, values = syevd(a)
    return values, transposed(rows)


_HERMITIAN: dict[str, Any] = {
    "samples": [*_SYMMETRIC, sample(symmetric(2, 2), UPLO="U")],
    "refused": [*NOT_SQUARE, sample(symmetric(2, 2), UPLO="X")],
    "differs": {"all": LINALG_GRADIENT},
}
case("_npi_eigh", _eigh, **_HERMITIAN)
case("_npi_eigvalsh", lambda a, UPLO="L": np.linalg.eigvalsh(evened(a)), **_HERMITIAN)
