"""Broadcasting, tiling and repeating."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, case, sample, values
from remx.cases.notes import NEGATIVE_AXIS


def _stretched(x: Any, axes: Any, sizes: Any) -> Any:
    for axis, size in zip(np.atleast_1d(axes), np.atleast_1d(sizes)):
        x = x if x.shape[axis] == size else x.repeat(size, axis)
    return x


case(
    "broadcast_to",
    lambda x, shape: np.broadcast_to(x, [new or old for old, new in zip(x.shape, shape)]),
    samples=[
        sample((1, 3, 1), shape=(2, 3, 2)),
        sample((2, 1), shape=(0, 3)),
        sample((0, 1), shape=(0, 3)),
        sample((1, 2), shape=(3000, 2)).but(dtypes=FLOATS),
    ],
    refused=[sample((2, 3), shape=(4, 3)), sample((3,), shape=(2, 3)), sample((1, 3), shape=(-1, 3))],
    dtypes=ALL,
)

case(
    "broadcast_axis",
    lambda x, axis=(), size=(): _stretched(x, axis, size),
    samples=[
        sample((2, 1), axis=1, size=3),
        sample((1, 2, 1), axis=(2, 0), size=(3, 2)),
        sample((2, 1), axis=-1, size=3).but(differs=NEGATIVE_AXIS),
        sample((2, 1)),
        sample((0, 1), axis=1, size=3),
    ],
    refused=[
        sample((2, 1), axis=0, size=2),
        sample((1, 1), axis=(0, 1), size=2),
        sample((1,), axis=0, size=-2),
    ],
    dtypes=ALL,
)

case(
    "broadcast_like",
    lambda x, like, lhs_axes=None, rhs_axes=None: (
        _stretched(x, lhs_axes, np.take(like.shape, rhs_axes)) if lhs_axes else np.broadcast_to(x, like.shape)
    ),
    samples=[
        sample((1, 3), (2, 3)),
        sample((1, 2, 1), values(4, 3, dtype="int32"), lhs_axes=(0, -1), rhs_axes=(-1, 0)),
        sample((1, 3), (0, 3)),
    ],
    refused=[
        sample((2, 3), (1, 3)),
        sample((3,), (2, 3)),
        sample((1, 3), (2, 3), lhs_axes=(0,)),
        sample((1, 3), (2, 3), lhs_axes=(), rhs_axes=()),
        sample((1, 3), (2, 3), lhs_axes=(0,), rhs_axes=(2,)),
    ],
    dtypes=ALL,
)

case(
    "tile",
    np.tile,
    samples=[
        sample((2, 3), reps=(2, 2)),
        sample((2, 3), reps=2),
        sample((2,), reps=(2, 1, 3)),
        sample((2,), reps=()),
        sample((), reps=(3,)),
        sample((2, 3), reps=(0, 2)).but(np_shape=True),
        sample((2, 1), reps=(60, 50)).but(dtypes=FLOATS),
    ],
    refused=[sample((2,)), sample((2,), reps=-1), sample((2,), reps=0)],
    dtypes=ALL,
)

case(
    "repeat",
    np.repeat,
    samples=[
        sample((2, 3), repeats=2),
        sample((2, 3), repeats=3, axis=0),
        sample((2, 3), repeats=2, axis=-1),
        sample((), repeats=2),
        sample((2, 3), repeats=0, axis=1).but(
            np_shape=True, differs="For 0 repeats MXNet gives shape (0,); remx keeps the other axes."
        ),
        sample((2,), repeats=3000).but(dtypes=FLOATS),
    ],
    refused=[sample((2,), repeats=-1), sample((2,), repeats=2, axis=1)],
    dtypes=ALL,
)
