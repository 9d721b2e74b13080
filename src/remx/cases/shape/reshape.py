"""New shapes for the same elements in the same order."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, sample, values

# The shape of the input, the attributes, and the shape that they mean.
_RESHAPES: list[tuple[Any, dict[str, Any], Any]] = [
    ((2, 3, 2), {"shape": (4, 3)}, (4, 3)),
    ((2, 3, 2), {"shape": (0, -1)}, (2, 6)),
    ((2, 3, 2), {"shape": (-1, 0)}, (4, 3)),
    ((2, 3, 2), {"shape": (-1, 0), "reverse": True}, (6, 2)),
    ((2, 3, 2), {"shape": (2, -2, 1)}, (2, 3, 2, 1)),
    ((2, 3, 2), {"shape": (-3, -2)}, (6, 2)),
    ((2, 3, 2), {"shape": (-2, -3), "reverse": True}, (2, 6)),
    ((6, 1, 2), {"shape": (-4, -1, 2, -3)}, (3, 2, 2)),
    ((2, 6), {"shape": (0, 2, -1, -4), "reverse": True}, (2, 2, 3)),
    ((2, 3, 2), {"target_shape": (0, 4)}, (3, 4)),
    ((2, 3, 2), {"target_shape": (7, 0), "keep_highest": True}, (2, 6)),
    ((), {"shape": (1, -1)}, (1, 1)),
    ((0, 4), {"shape": (-1, 2)}, (0, 2)),
]

case(
    "Reshape",
    lambda x, **attrs: x.reshape(
        next(new for old, given, new in _RESHAPES if (old, given) == (x.shape, attrs))
    ),
    samples=[sample(old, **attrs) for old, attrs, _ in _RESHAPES],
    refused=[
        sample((2, 6), shape=shape)
        for shape in [
            (),
            (2, 3),
            (5, -1),
            (-1, -1),
            (0, 0, 0),
            (0, -3),
            (0, -4, 4, -1),
            (0, -4, -1, -1),
            (-4, 2),
            (-5, 6),
        ]
    ],
    dtypes=ALL,
)

case(
    "Flatten",
    lambda x: x.reshape(len(x), int(np.prod(x.shape[1:]))),
    samples=[sample((2, 3, 2)), sample((3,)), sample((0, 2, 3))],
    refused=[sample(())],
    dtypes=ALL,
)

case(
    "expand_dims",
    np.expand_dims,
    samples=[*(sample((2, 3), axis=axis) for axis in (0, 2, -2)), sample((), axis=0), sample((0,), axis=-1)],
    refused=[sample((2, 3), axis=3), sample((2, 3), axis=-4), sample((2, 3))],
    dtypes=ALL,
)

case(
    "squeeze",
    lambda x, axis=None: np.atleast_1d(x.squeeze(axis)),
    samples=[
        sample((1,)).but(np_shape=True),
        sample((1, 3, 1, 2)),
        sample((1, 3, 1), axis=-1),
        sample((1, 3, 1, 1), axis=(0, 2)),
        sample((1, 3), axis=()),
        sample((1, 1)),
        sample((1, 0)),
    ],
    refused=[sample((1, 3), axis=1), sample((1, 3), axis=2), sample((1, 3), axis=(0, -2))],
    dtypes=ALL,
)


def _reshape_like(
    lhs: Any, rhs: Any, lhs_begin: int = 0, lhs_end: Any = None, rhs_begin: int = 0, rhs_end: Any = None
) -> Any:
    shape = list(lhs.shape)
    shape[lhs_begin:lhs_end] = rhs.shape[rhs_begin:rhs_end]
    return lhs.reshape(shape)


case(
    "reshape_like",
    _reshape_like,
    samples=[
        sample((6,), (3, 2)),
        sample((6, 2), values(3, 2, 5, dtype="int32"), lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2),
        sample((2, 3, 2), (4, 6), lhs_begin=-2, rhs_begin=-1),
        sample((0, 2), (3, 0)),
    ],
    refused=[sample((6,), (2, 2)), sample((6,), (3, 2), lhs_begin=2), sample((6,), (3, 2), rhs_end=3)],
    dtypes=ALL,
)
