"""Reading at coordinates, and converting between coordinates and flat positions."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, NUMBERS, case, constant, indices, sample


def at(coordinates: Any) -> Any:
    return tuple(coordinates.astype("int64"))


case(
    "gather_nd",
    lambda x, coordinates: x[at(coordinates)],
    samples=[
        sample((3, 4), indices(2, 5, below=3)),
        sample((3, 4, 2), indices(2, 2, 3, below=3, dtype="int32")),
        sample((3, 2), indices(1, 4, below=3)),
        sample((3, 4), constant([[-1, 0], [1, -4]], "float32")).but(
            differs="MXNet misplaces the gradient of a negative index; remx sends it to the item read."
        ),
        sample((3, 4), indices(2, 0, below=3)),
        sample((2,), indices(1, 6000, below=2)).but(dtypes=["float16"]),
    ],
    refused=[
        sample((3, 4), constant([[0], [4]], "float32")),
        sample((3, 4), constant([[-4], [0]], "float32")),
        sample((3, 4), indices(3, 2, below=1)),
        sample((3, 4), indices(2, below=1)),
    ],
    dtypes=ALL,
)

case(
    "_ravel_multi_index",
    lambda x, shape: np.ravel_multi_index(at(x), (9, *shape[1:])),
    samples=[
        sample(indices(3, 5, below=3, dtype=None), shape=(3, 4, 5)),
        sample(indices(2, 5, below=4, dtype=None), shape=(-1, 4)),
        sample(indices(1, 2, below=4, dtype=None), shape=(4,)),
    ],
    refused=[
        sample(constant([[0], [4]]), shape=(3, 4)),
        sample(constant([[-1], [0]]), shape=(3, 4)),
        sample(constant([[4096], [1]]), shape=(5000, 4096)),  # float32 has no such number
        sample(indices(3, 2, below=1), shape=(3, 4)),
        sample(indices(2, 2, below=1), shape=(3, 0)),
        sample(indices(2, 2, below=1)),
    ],
    dtypes=NUMBERS,
    differentiable=False,
)

case(
    "_unravel_index",
    lambda x, shape: np.stack(np.unravel_index(x.astype("int64"), (9, *shape[1:]))),
    samples=[
        sample(indices(6, below=60, dtype=None), shape=(3, 4, 5)),
        sample(indices(5, below=30, dtype=None), shape=(-1, 4)),
        sample(indices(2, 3, below=12, dtype=None), shape=(3, 4)).but(
            differs="MXNet gives a wrong shape for positions with several axes; remx gives that of NumPy."
        ),
    ],
    refused=[
        sample(constant([-1]), shape=(3, 4)),
        sample(indices(2, below=1), shape=(3, 0)),
        sample(indices(2, below=1)),
    ],
    dtypes=NUMBERS,
    differentiable=False,
)
