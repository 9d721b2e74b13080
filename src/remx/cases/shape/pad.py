"""Borders around images and volumes."""

from typing import Any

import numpy as np

from remx.cases.model import case, sample


def _pad(x: Any, mode: Any, pad_width: Any, constant_value: float = 0) -> Any:
    extra = {"constant_values": constant_value} if mode == "constant" else {}
    return np.pad(x, np.reshape(pad_width, (-1, 2)), mode, **extra)


case(
    "Pad",
    _pad,
    samples=[
        *(
            sample(shape, mode=mode, pad_width=(0, 0, 0, 0, *widths))
            for mode in ("constant", "edge", "reflect")
            for shape, widths in [((2, 2, 3, 2), (2, 1, 0, 1)), ((1, 2, 2, 3, 2), (1, 0, 1, 2, 1, 1))]
        ),
        sample((1, 1, 2, 2), mode="constant", pad_width=(0, 0, 0, 0, 3, 0, 0, 1), constant_value=-1.5),
        sample((0, 1, 2, 2), mode="edge", pad_width=(0, 0, 0, 0, 1, 1, 1, 1)),
    ],
    refused=[
        sample((2, 2), mode="constant", pad_width=(0, 0, 1, 1)),
        sample((1, 1, 2, 2), mode="constant", pad_width=(0, 0, 1, 0, 1, 1, 1, 1)),
        sample((1, 1, 2, 2), mode="reflect", pad_width=(0, 0, 0, 0, 2, 0, 0, 0)),
        sample((1, 1, 2, 2), mode="wrap", pad_width=(0, 0, 0, 0, 1, 1, 1, 1)),
        sample((1, 1, 2, 2, 2), mode="edge", pad_width=(0, 0, 0, 0, 1, 1, 1, 1)),
    ],
)
