"""The factorizations of `np.linalg`."""

from typing import Any

import numpy as np

from remx.cases.linalg.factor import _NOT_SQUARE, _evened, _potrf, _syevd
from remx.cases.linalg.matrices import regular, symmetric, transposed
from remx.cases.model import case, fixed, sample
from remx.cases.random.distributions import _NEWER

_WIDE = [[[-1, 2, 3], [4, 0, 1]], [[2, 1, 0], [1, -1, 3]]]
_SYMMETRIC = [sample(symmetric(3, 3)), sample(symmetric(2, 2, 2)), sample(symmetric(0, 2, 2))]
_NO_GRADIENT = (
    "np.linalg's eigenvalues, pinv and norms have true gradients; MXNet gives zeros or fails for some."
)

case("_npi_cholesky", _potrf, samples=_SYMMETRIC, refused=[*_NOT_SQUARE, sample(fixed([[1, 2], [2, 1]]))])


def _svd(a: Any) -> Any:
    left, values, right = np.linalg.svd(a, full_matrices=False)
    signs = np.where(right.max(-1) > -right.min(-1), 1, -1)
    return left * signs[..., None, :], values, right * signs[..., None]


case(
    "_npi_svd",
    _svd,
    samples=[
        sample(regular(3, 3)),
        sample(fixed(_WIDE)),
        sample(fixed(transposed(np.array(_WIDE)))).but(differs="np.linalg.svd also takes tall matrices."),
    ],
    refused=[sample((3,)), sample(fixed([[np.nan]]))],
)
case(
    "_npi_qr",
    lambda a: tuple(np.linalg.qr(a)),
    samples=[sample(regular(3, 3)), sample(fixed(_WIDE)), sample(fixed(transposed(np.array(_WIDE))))],
    refused=[sample((3,))],
    differs={"all": _NEWER},
)

# The order and signs of a general matrix's eigenvectors are LAPACK's choice, which small changes leave alone.
_GENERAL: dict[str, Any] = {
    "samples": [sample(fixed([[2, 7], [1, 3]])), sample(fixed([[[1, 2], [0.5, -3]], [[4, 1], [2, 1]]]))],
    "refused": [*_NOT_SQUARE, sample(fixed([[0, -1], [1, 0]])), sample(fixed([[np.inf]]))],
    "differs": {"all": _NO_GRADIENT},
}
case("_npi_eig", lambda a: [part.real for part in np.linalg.eig(a)], **_GENERAL)
case("_npi_eigvals", lambda a: np.linalg.eigvals(a).real, **_GENERAL)


def _eigh(a: Any, UPLO: str = "L") -> Any:
    rows, values = _syevd(a)
    return values, transposed(rows)


_HERMITIAN: dict[str, Any] = {
    "samples": [*_SYMMETRIC, sample(symmetric(2, 2), UPLO="U")],
    "refused": [*_NOT_SQUARE, sample(symmetric(2, 2), UPLO="X")],
    "differs": {"all": _NO_GRADIENT},
}
case("_npi_eigh", _eigh, **_HERMITIAN)
case("_npi_eigvalsh", lambda a, UPLO="L": np.linalg.eigvalsh(_evened(a)), **_HERMITIAN)
