"""Reordering axes, and the elements along them."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, sample
from remx.cases.notes import NEGATIVE_AXIS

case(
    "transpose",
    np.transpose,
    samples=[
        sample((2, 3, 4)),
        sample((2, 3, 4), axes=(1, 2, 0)),
        sample((2, 3, 2), axes=(-1, 0, 1)).but(differs=NEGATIVE_AXIS),
        sample(()),
        sample((0, 2)),
    ],
    refused=[sample((2, 3), axes=(0,)), sample((2, 3), axes=(0, 0)), sample((2, 3), axes=(0, 2))],
    dtypes=ALL,
)

case(
    "SwapAxis",
    lambda x, dim1=0, dim2=0: np.swapaxes(x, dim1, dim2),
    samples=[sample((2, 3, 4), dim1=0, dim2=-1), sample((2, 3)), sample((0, 2), dim2=1)],
    refused=[sample((2, 3), dim1=2), sample((2, 3), dim2=-3)],
    dtypes=ALL,
)

case(
    "reverse",
    np.flip,
    samples=[
        sample((2, 3, 2), axis=1),
        sample((2, 3, 2), axis=(0, 2)),
        sample((2, 3), axis=-1).but(differs=NEGATIVE_AXIS),
        sample((0, 2), axis=1),
    ],
    refused=[sample((2, 3)), sample((2, 3), axis=2), sample((2, 3), axis=(1, 1))],
    dtypes=ALL,
)


def _depth_to_space(x: Any, block_size: int) -> Any:
    channels = x.shape[1] // block_size**2
    out = np.zeros((len(x), channels, x.shape[2] * block_size, x.shape[3] * block_size), x.dtype)
    for number, (row, column) in enumerate(np.ndindex(block_size, block_size)):
        out[:, :, row::block_size, column::block_size] = x[:, number * channels : (number + 1) * channels]
    return out


case(
    "depth_to_space",
    _depth_to_space,
    samples=[
        sample((2, 8, 1, 2), block_size=2),
        sample((1, 9, 2, 1), block_size=3),
        sample((0, 4, 1, 1), block_size=2),
    ],
    refused=[
        sample((1, 6, 2, 2), block_size=2),
        sample((1, 4, 0, 2), block_size=2),
        sample((4, 2, 2), block_size=2),
        sample((1, 4, 2, 2), block_size=-2),
    ],
    dtypes=ALL,
)

case(
    "space_to_depth",
    lambda x, block_size: np.concatenate(
        [x[:, :, row::block_size, column::block_size] for row, column in np.ndindex(block_size, block_size)],
        1,
    ),
    samples=[
        sample((2, 2, 2, 4), block_size=2),
        sample((1, 1, 6, 3), block_size=3),
        sample((0, 1, 2, 2), block_size=2),
    ],
    refused=[
        sample((1, 1, 2, 3), block_size=2),
        sample((1, 0, 2, 2), block_size=2),
        sample((4, 2, 2), block_size=2),
        sample((1, 4, 2, 2), block_size=0),
    ],
    dtypes=ALL,
)
