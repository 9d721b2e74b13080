"""The equations, inverses and ranks of `np.linalg`."""

from typing import Any

import numpy as np

from remx.cases.linalg.matrices import regular
from remx.cases.model import Input, case, constant, fixed, sample
from remx.cases.notes import LINALG_GRADIENT, NEWER
from remx.cases.numpy.factor import WIDE

_VECTORS = "np.linalg.solve has a gradient when b holds vectors; MXNet fails in backward."
_SINGULAR = constant([[1, 2], [2, 4]])
_TALL = fixed([[2, 1], [1, 3], [0, -2]])
_FADING = constant([np.diag([4, 1, 0.25]), np.diag([1, 2, 0])])


def _solve(a: Any, b: Any) -> Any:
    return (np.linalg.inv(a) @ b[..., None])[..., 0] if b.ndim == a.ndim - 1 else np.linalg.inv(a) @ b


case(
    "_npi_solve",
    _solve,
    samples=[
        sample(regular(3, 3), (3,)).but(differs=_VECTORS),
        sample(regular(2, 2, 2), (2, 2)).but(differs=_VECTORS),
        sample(regular(2, 2, 2), (2, 2, 3)),
        sample(regular(0, 2, 2), (0, 2, 1)),
    ],
    refused=[sample((2, 3), (2,)), sample(regular(2, 2), (3,)), sample(_SINGULAR, (2,))],
)


def _folded(size: int, *shape: int) -> Input:
    return Input(shape, lambda random, kind: regular(size, size).draw(random, kind).reshape(shape))


case(
    "_npi_tensorinv",
    lambda a, ind=2: np.linalg.tensorinv(a, ind),
    samples=[sample(_folded(4, 2, 2, 4)), sample(_folded(6, 6, 2, 3), ind=1)],
    refused=[sample((2, 3, 5)), sample((2, 2), ind=0), sample(_SINGULAR, ind=1)],
)
case(
    "_npi_tensorsolve",
    lambda a, b, a_axes=None: np.linalg.tensorsolve(a, b, a_axes),
    samples=[sample(_folded(6, 6, 2, 3), (6,)), sample(_folded(4, 4, 2, 2), (2, 2), a_axes=(0,))],
    refused=[sample((2, 3), (2,)), sample((2, 2), (2,), a_axes=(2,)), sample(_SINGULAR, (2,))],
)
case(
    "_npi_pinv",
    lambda a, rcond: np.linalg.pinv(a, rcond),
    samples=[sample(_TALL, constant(0.001)), sample(_FADING, constant([0.1, 0.75]))],
    refused=[sample((3,), constant(0)), sample((2, 2), constant([0, 0]))],
    differs={"all": LINALG_GRADIENT},
)
case(
    "_npi_pinv_scalar_rcond",
    lambda a, rcond=1e-15, hermitian=False: np.linalg.pinv(a, rcond, hermitian),
    samples=[sample(fixed(WIDE)), sample(_FADING, rcond=0.1, hermitian=True), sample((0, 2))],
    refused=[sample((3,)), sample((2, 3), hermitian=True), sample(fixed([[np.nan]]))],
    differs={"all": LINALG_GRADIENT},
)

_RANK: dict[str, Any] = {"result": "int64", "differentiable": False, "differs": {"all": NEWER}}
case(
    "_npi_matrix_rank",
    lambda a, tol, hermitian=False: np.linalg.matrix_rank(a, tol, hermitian),
    samples=[sample(_FADING, constant([0.5, 1.5])), sample(_FADING, constant(0.125), hermitian=True)],
    refused=[sample(_FADING, constant([1, 2, 3]))],
    **_RANK,
)
case(
    "_npi_matrix_rank_none_tol",
    lambda a: np.linalg.matrix_rank(a),
    samples=[sample(item) for item in (_FADING, _SINGULAR, _TALL, constant([0, 3]), constant([0, 0]))],
    refused=[sample((2, 3), hermitian=True)],
    **_RANK,
)
case(
    "_npi_lstsq",
    lambda a, b, rcond=-1: np.linalg.lstsq(a, b, rcond),
    samples=[
        sample(_TALL, (3,)),
        sample(_TALL, (3, 2)),
        sample(fixed(WIDE[0]), (2,)),
        sample(_SINGULAR, (2,), rcond=0.01),
    ],
    refused=[sample(_TALL, (2,)), sample((2, 2, 2), (2,))],
    result=lambda dtype, **attrs: [dtype, dtype, "int64", dtype],
    differs={"all": NEWER},
)
