"""Joining arrays along an axis, and splitting them again."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, sample, values

for _name in ("Concat", "_rnn_param_concat"):
    case(
        _name,
        lambda *arrays, dim=1: np.concatenate(arrays, dim),
        samples=[
            sample((2, 1), (2, 3), (2, 2)),
            sample((1, 2), (3, 2), dim=0),
            sample((2, 1, 2), (2, 1, 1), dim=-1),
            sample((2, 2)),
            sample((2, 0), (2, 3)),
        ],
        refused=[
            sample((2, 3), (3, 3)),
            sample((2,), (2,)),
            sample((2, 2), (2,), dim=0),
            sample((2, 2), values(2, 2, dtype="int32")),
        ],
        dtypes=ALL,
    )

case(
    "stack",
    lambda *arrays, axis=0: np.stack(arrays, axis),
    samples=[
        sample((2, 3), (2, 3)),
        sample((2,), (2,), (2,), axis=1),
        sample((2, 3), axis=-2),
        sample((), ()),
        sample((0,), (0,)),
    ],
    refused=[sample((2, 3), (3, 2)), sample((2,), (2,), axis=2)],
    dtypes=ALL,
)


def _squeezed(parts: Any, axis: int, squeeze_axis: bool) -> Any:
    return [part.squeeze(axis) if squeeze_axis else part for part in parts]


case(
    "SliceChannel",
    lambda x, num_outputs, axis=1, squeeze_axis=False: _squeezed(
        np.split(x, num_outputs, axis), axis, squeeze_axis
    ),
    samples=[
        sample((2, 6), num_outputs=3),
        sample((2, 3), num_outputs=1, axis=0),
        sample((2, 1, 3), num_outputs=3, axis=-1, squeeze_axis=True),
        sample((2,), num_outputs=2, axis=0, squeeze_axis=True).but(
            differs="MXNet squeezes the parts of a vector to shape (); remx gives (1,), as everywhere else."
        ),
        sample((2,), num_outputs=2, axis=0, squeeze_axis=True).but(np_shape=True),
        sample((0, 4), num_outputs=2),
    ],
    refused=[
        sample((2, 5), num_outputs=2),
        sample((2, 4), num_outputs=2, squeeze_axis=True),
        sample((4,), num_outputs=2),
        sample((2, 4), num_outputs=0),
    ],
    dtypes=ALL,
)

case(
    "_split_v2",
    lambda x, indices, axis=1, squeeze_axis=False, sections=0: _squeezed(
        np.array_split(x, sections or indices[1:], axis), axis, squeeze_axis
    ),
    samples=[
        sample((2, 6), indices=(0, 1, 4)),
        sample((5, 2), indices=(), sections=3, axis=0),
        sample((2, 3), indices=(0, 1, 2), axis=-1, squeeze_axis=True),
        sample((2, 3), indices=(0, 1, 1)).but(np_shape=True),
    ],
    refused=[
        *(sample((2, 4), indices=indices) for indices in [(), (1, 2), (0, 3, 2), (0, 5)]),
        sample((2, 2), indices=(0, 2), squeeze_axis=True),
    ],
    dtypes=ALL,
)
