"""The fully connected layer."""

from typing import Any

import numpy as np

from remx.cases.model import case, positive, sample


def _fully_connected(x: Any, weight: Any, bias: Any = 0, *, flatten: bool = True, **_: Any) -> Any:
    return np.einsum("...i,oi->...o", x.reshape(len(x), weight.shape[1]) if flatten else x, weight) + bias


case(
    "FullyConnected",
    _fully_connected,
    samples=[
        sample((2, 3, 2), (4, 6), (4,), num_hidden=4),
        sample((2, 3, 5), (4, 5), (4,), num_hidden=4, flatten=False),
        sample((3,), (2, 1), num_hidden=2, no_bias=True),
        sample((0, 3), (2, 3), (2,), num_hidden=2),
        # Too long a sum for float16.
        sample(positive(1, 3000), positive(1, 3000), num_hidden=1, no_bias=True),
    ],
    refused=[
        sample((2, 3), (4, 2), (4,), num_hidden=4),
        sample((2, 3), (4, 3), (3,), num_hidden=4),
        sample((2, 3), (4, 3), num_hidden=4),
        sample((2, 3), (4, 3), (4,), num_hidden=0),
    ],
)
