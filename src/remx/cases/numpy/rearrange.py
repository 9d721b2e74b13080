"""Moving axes, and values along them, in `mx.np`."""

import numpy as np

from remx.cases.model import ALL, case, sample
from remx.cases.notes import NEWER

_BLOCK = (2, 3, 4)

case(
    "_npi_flip",
    np.flip,
    samples=[
        *(sample(_BLOCK, axis=axis) for axis in (None, 1, (0, 2))),
        sample(_BLOCK, axis=-1).but(differs="np.flip takes a negative axis, which MXNet refuses."),
        sample((), axis=None),
        sample((0, 2), axis=0),
    ],
    refused=[sample(_BLOCK, axis=3), sample(_BLOCK, axis=(0, 0))],
    dtypes=ALL,
)
case(
    "_np_roll",
    np.roll,
    samples=[
        sample(_BLOCK, shift=5),
        sample(_BLOCK, shift=-7, axis=-1),
        sample(_BLOCK, shift=(1, 2), axis=(0, 2)),
        sample(_BLOCK, shift=1, axis=(1, 2)),
        sample((), shift=1),
        sample((0, 2), shift=1, axis=0),
    ],
    refused=[sample(_BLOCK, shift=1, axis=3), sample(_BLOCK, shift=(1, 2), axis=(0, 1, 2))],
    dtypes=ALL,
)
case(
    "_npi_rot90",
    np.rot90,
    samples=[
        *(sample(_BLOCK, k=k, axes=(2, 0)) for k in (0, 2)),
        *(
            sample(_BLOCK, k=k, axes=(2, 0)).but(
                differs="MXNet turns the gradient of np.rot90 the wrong way."
            )
            for k in (-1, 1, 7)
        ),
        sample((0, 2), axes=(0, 1)),
    ],
    refused=[sample((3,)), sample(_BLOCK, axes=(1, 1)), sample(_BLOCK, axes=(0, 1, 2))],
    dtypes=ALL,
)
case(
    "_np_moveaxis",
    np.moveaxis,
    samples=[sample(_BLOCK, source=0, destination=-1), sample((2, 0, 3), source=(2, 0), destination=(0, 1))],
    refused=[sample(_BLOCK, source=(0, 1), destination=0), sample(_BLOCK, source=3, destination=0)],
    dtypes=ALL,
)
case(
    "_npi_rollaxis",
    np.rollaxis,
    samples=[sample(_BLOCK, axis=axis, start=start) for axis, start in ((2, 0), (0, 3), (0, -1), (-2, 1))],
    refused=[sample(_BLOCK, axis=3), sample(_BLOCK, axis=0, start=4)],
    dtypes=ALL,
    differs={"all": NEWER},
)
case(
    "_npi_repeats",
    np.repeat,
    samples=[
        sample((2, 3), repeats=(2,)),
        sample((2, 3), repeats=(3, 0, 1), axis=-1),
        sample((), repeats=(2,), axis=0),
        sample((0, 2), repeats=(2,), axis=0),
    ],
    refused=[sample((2, 3), repeats=(1, 2), axis=1), sample((2,), repeats=(-1,))],
    dtypes=ALL,
    differs={"all": NEWER},
)
