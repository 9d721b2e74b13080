"""Conversion to the layout and range of a network's input."""

import numpy as np

from remx.cases.model import FLOATS, Input, case, sample

PIXEL_TYPES = (*FLOATS, "uint8")
TRUE_GRADIENT = "MXNet has no gradient here, or passes it on unchanged; remx gives the true one."


def picture(*shape: int, differentiable: bool = False) -> Input:
    """Values from 0 to 255, which in a small image all differ."""
    size = int(np.prod(shape))
    return Input(
        shape,
        lambda random, kind: random.choice(256, size, replace=size > 256).reshape(shape),
        None,
        differentiable,
    )


case(
    "_image_to_tensor",
    lambda x: np.moveaxis(x, -1, -3) / 255,
    samples=[
        sample(picture(2, 4, 3)),
        sample(picture(2, 3, 2, 1)),
        sample((2, 2, 3)).but(differs=TRUE_GRADIENT),
        sample((0, 2, 2, 3)),
    ],
    refused=[sample((2, 3)), sample((1, 1, 2, 2, 3))],
    dtypes=PIXEL_TYPES,
    result="float32",
)
case(
    "_image_normalize",
    lambda x, mean=0, std=1: (x - np.reshape(mean, (-1, 1, 1))) / np.reshape(std, (-1, 1, 1)),
    samples=[
        sample((3, 2, 4), mean=(0.5, 1, -1), std=(2, 0.25, 3)),
        sample((2, 3, 2, 2), mean=0.5, std=(1, 2, 3)),
        sample((2, 1, 2, 2), mean=1, std=4),
        sample((3, 1, 2), mean=1).but(
            differs="MXNet refuses its own default mean and std; remx takes 0 and 1."
        ),
    ],
    refused=[sample((3, 2), mean=0, std=1), sample((2, 2, 2), mean=(0, 1, 2), std=1)],
)
