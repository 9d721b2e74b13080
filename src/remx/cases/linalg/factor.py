"""Factorizations, and the inverses and determinants that come from them."""

from typing import Any

import numpy as np

from remx.cases.linalg.matrices import regular, symmetric, transposed, triangle
from remx.cases.model import case, fixed, sample

NOT_SQUARE = [sample((2, 3)), sample((3,))]
_SINGULAR = fixed([[1, 2], [2, 4]])


def evened(a: Any) -> Any:
    """The gradient for a symmetric matrix is shared equally between its two triangles."""
    return (a + transposed(a)) / 2


def potrf(a: Any, lower: bool = True) -> Any:
    factor = np.linalg.cholesky(evened(a))
    return factor if lower else transposed(factor)


case(
    "_linalg_potrf",
    potrf,
    samples=[sample(symmetric(3, 3)), sample(symmetric(2, 2, 2), lower=False), sample(symmetric(0, 2, 2))],
    refused=[*NOT_SQUARE, sample(fixed([[1, 2], [2, 1]]))],
)


def _potri(a: Any, lower: bool = True) -> Any:
    factor = triangle(a if lower else transposed(a), lower=True)
    return np.linalg.inv(factor @ transposed(factor))


case(
    "_linalg_potri",
    _potri,
    samples=[sample(regular(3, 3)), sample(regular(2, 2, 2), lower=False), sample(regular(0, 2, 2))],
    refused=[*NOT_SQUARE, sample(fixed([[1, 0], [2, 0]]))],
)

_REGULAR = [
    sample(regular(3, 3)),
    sample(regular(2, 1, 2, 2)),
    sample(fixed([[0, 2], [1, 0.5]])),
    sample(regular(0, 2, 2)),
]

case("_linalg_inverse", np.linalg.inv, samples=_REGULAR, refused=[*NOT_SQUARE, sample(_SINGULAR)])

case(
    "_linalg_det",
    np.linalg.det,
    samples=[
        *_REGULAR,
        sample(_SINGULAR).but(
            differs="MXNet's gradient for a singular matrix is 0; remx gives the cofactors."
        ),
    ],
    refused=NOT_SQUARE,
)

case(
    "_linalg_slogdet",
    np.linalg.slogdet,
    samples=[*_REGULAR, sample(_SINGULAR).but(gradient=False)],
    refused=NOT_SQUARE,
)

case(
    "_linalg_gelqf",
    lambda a: [transposed(factor) for factor in np.linalg.qr(transposed(a))],
    samples=[sample(regular(3, 3)), sample(fixed([[[-1, 2, 3], [4, 0, 1]], [[2, 1, 0], [1, -1, 3]]]))],
    refused=[sample((3, 2)), sample((3,))],
)


def syevd(a: Any) -> Any:
    values, columns = np.linalg.eigh(evened(a))
    rows = transposed(columns)
    return np.where(rows.max(-1) > -rows.min(-1), 1, -1)[..., None] * rows, values


case(
    "_linalg_syevd",
    syevd,
    samples=[
        sample(symmetric(3, 3)),
        sample(symmetric(2, 2, 2)),
        sample(symmetric(1, 1)),
        sample(symmetric(0, 2, 2)),
    ],
    refused=NOT_SQUARE,
)
