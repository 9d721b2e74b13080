"""Matrix and tensor products."""

from functools import reduce
from typing import Any

import numpy as np

from remx.cases.model import FLOATS, NUMBERS, case, positive, sample
from remx.cases.notes import NO_GRADIENT


def _dot(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, **_: Any) -> Any:
    return np.atleast_1d(np.tensordot(a, b, (0 if transpose_a else -1, -1 if transpose_b else 0)))


case(
    "dot",
    _dot,
    samples=[
        sample((2, 3), (3, 4)),
        sample((3, 2), (4, 3), transpose_a=True, transpose_b=True),
        sample((3,), (3,)),
        sample((0,), (0,)),
        sample((2, 3), (3,)),
        sample((3,), (3, 2)),
        sample((2, 2, 3), (3, 1, 2)),
        sample((3, 2, 4), (3, 2), transpose_a=True),
        sample((2, 3), (2, 4, 3), transpose_b=True),
        sample((2, 0), (0, 3)),
        sample(positive(3000), positive(3000)),
    ],
    refused=[
        sample((2, 3), (2, 3)),
        sample((3,), (2,)),
        sample((), (2,)),
        sample((2, 3), (3, 2), transpose_a=True),
    ],
)


def matrix_product(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return np.einsum(f"...{'ki' if transpose_a else 'ik'},...{'jk' if transpose_b else 'kj'}->...ij", a, b)


case(
    "batch_dot",
    matrix_product,
    samples=[
        sample((2, 2, 3), (2, 3, 4)),
        sample((2, 3, 2), (2, 3, 1), transpose_a=True),
        sample((2, 2, 1, 3), (2, 2, 2, 3), transpose_b=True),
        sample((1, 3, 2), (1, 4, 3), transpose_a=True, transpose_b=True),
        sample((2, 3, 0), (2, 0, 2)),
        sample((0, 3, 2), (0, 2, 2)),
        sample(positive(1, 1, 3000), positive(1, 3000, 1)),
    ],
    refused=[
        sample((2, 2, 3), (1, 3, 2)),
        sample((2, 2, 3), (2, 2, 3)),
        sample((2, 3), (3, 2)),
        sample((2, 2, 3), (3, 2)),
        sample((2, 2, 2), (2, 2, 2), forward_stype="csr"),
    ],
)

case(
    "khatri_rao",
    lambda *matrices: np.stack([reduce(np.kron, columns) for columns in zip(*(m.T for m in matrices))], 1),
    samples=[sample((2, 3)), sample((2, 3), (3, 3)), sample((2, 2), (1, 2), (3, 2))],
    refused=[sample((2, 3), (2, 2)), sample((2,), (2,))],
    dtypes=NUMBERS,
    differs={"float32": NO_GRADIENT},
)

case(
    "_contrib_div_sqrt_dim",
    lambda x: x / np.sqrt(x.shape[-1]),
    samples=[
        sample((2, 4)),
        sample((2, 2, 3)).but(dtypes=FLOATS),
        sample((0, 4)),
        sample((2, 3)).but(
            dtypes=["int32"], differs="For integers MXNet drops the root's fraction; remx keeps it."
        ),
    ],
    refused=[sample(())],
    dtypes=NUMBERS,
)
