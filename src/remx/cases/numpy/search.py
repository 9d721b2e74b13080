"""Finding values and their positions in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, NUMBERS, case, constant, indices, sample

case(
    "_npx_nonzero",
    lambda x: np.argwhere(np.atleast_1d(x)),
    samples=[sample(constant(data)) for data in ([[0, 1, 1], [1, 0, 0]], [0, 0], 1, np.zeros((0, 2)))],
    refused=[sample(constant([1], "int16"))],
    dtypes=ALL,
    result="int64",
    differentiable=False,
)
case(
    "_npi_take",
    lambda a, places, axis=0, mode="clip": np.take(a, places.astype(int), axis, mode=mode),
    samples=[
        sample((4, 3), indices(2, 3, low=-3, below=7)),
        sample((2, 3), indices(5, low=-7, below=7), axis=-1, mode="wrap"),
        sample((3,), indices(below=3, dtype="int64"), mode="raise"),
        sample((3, 2), constant([-1, 0, -3, 2], "int32"), mode="raise").but(
            differs="np.take counts a negative index from the end; MXNet refuses it."
        ),
    ],
    refused=[sample((3,), constant([place], "int64"), mode="raise") for place in (3, -4)],
    dtypes=ALL,
)
case(
    "_npi_unravel_index",
    lambda data, shape: np.stack(np.unravel_index(data.astype(int), shape)),
    samples=[
        sample(indices(*size, below=24, dtype=None), shape=(2, 3, 4)) for size in ((5,), (2, 2), (), (0,))
    ],
    refused=[sample(constant([6]), shape=(2, 3)), sample(constant([-1]), shape=(2, 3))],
    dtypes=NUMBERS,
    result="int64",
    differentiable=False,
    differs={"all": "np.unravel_index gives int64, whatever the dtype of its positions."},
)


def _unique(data: Any, **attrs: Any) -> Any:
    found = np.unique(data, **attrs)
    return (found[0], *map(np.ravel, found[1:])) if isinstance(found, tuple) else found


_EVERYTHING = {"return_index": True, "return_inverse": True, "return_counts": True}
_ROWS = constant([[1, 0, 1], [0, 1, 0], [1, 0, 1], [0, 0, 0]])
case(
    "_npi_unique",
    _unique,
    samples=[
        sample(indices(3, 4, below=5, dtype=None), **_EVERYTHING),
        sample(_ROWS, axis=0, **_EVERYTHING),
        sample(_ROWS, axis=-1, return_counts=True),
        sample(constant(1)),
        sample(constant([]), **_EVERYTHING),
        sample(constant([np.nan, 2, np.nan, 1]), return_counts=True).but(
            dtypes=FLOATS, differs="To np.unique all NaNs are one value, as in NumPy."
        ),
    ],
    refused=[sample((2, 3), axis=2)],
    dtypes=ALL,
    result=lambda own, axis=None, **extras: [own, *["int64"] * len(extras)],
    differentiable=False,
)
case(
    "_npi_share_memory",
    np.shares_memory,
    samples=[sample((2, 3), (2, 3)), sample((0,), (2,))],
    refused=[sample((2,))],
    dtypes=ALL,
    result="bool",
    differentiable=False,
)
