"""The matrix products of `mx.np`."""

import numpy as np

from remx.cases.model import case, sample

_SHARED = [
    ((3, 4), (4, 2)),
    ((4,), (4,)),
    ((2, 3, 4), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 0), (0, 3)),
    ((1, 600), (600, 1)),
]

_BROADCAST_GRADIENT = (
    "MXNet's np.matmul gives a wrong gradient when a batch axis other than the first is broadcast; "
    "remx sums over that axis."
)

case(
    "_np_dot",
    lambda a, b: np.dot(a, b),
    samples=[sample(*pair) for pair in (*_SHARED, ((2, 3), (2, 3, 2)), ((), (2, 3)), ((2,), ()), ((), ()))],
    refused=[sample((2, 3), (2, 3)), sample((3,), (2,))],
)
case(
    "_npi_matmul",
    np.matmul,
    samples=[sample(*pair) for pair in (*_SHARED, ((0, 2, 3), (3, 2)))]
    + [sample((2, 1, 2, 3), (3, 3, 2)).but(differs=_BROADCAST_GRADIENT)],
    refused=[sample((2, 3), (2, 3)), sample((), (2,)), sample((2, 2, 2), (3, 2, 2))],
)
