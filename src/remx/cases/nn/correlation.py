"""The correlation layer of optical flow networks."""

from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from remx.cases.model import case, sample


def _correlation(
    first: Any,
    second: Any,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Any:
    padding = [(0, 0), (0, 0), (pad_size, pad_size), (pad_size, pad_size)]
    first, second = (
        sliding_window_view(np.pad(x, padding), (kernel_size, kernel_size), (2, 3)) for x in (first, second)
    )
    rows, columns = np.ix_(
        *(range(max_displacement, size - max_displacement, stride1) for size in first.shape[2:4])
    )
    shifts = [shift for shift in range(-max_displacement, max_displacement + 1) if shift % stride2 == 0]
    maps = []
    for down, across in product(shifts, shifts):
        here, there = first[:, :, rows, columns], second[:, :, rows + down, columns + across]
        maps.append((here * there if is_multiply else np.abs(here - there)).mean((1, 4, 5)))
    return np.stack(maps, 1)


case(
    "Correlation",
    _correlation,
    samples=[
        sample((2, 2, 3, 4), (2, 2, 3, 4)),
        sample(
            (1, 1, 5, 6), (1, 1, 5, 6), kernel_size=3, max_displacement=3, stride1=2, stride2=2, pad_size=2
        ),
        sample((1, 2, 2, 3), (1, 2, 2, 3), is_multiply=False, pad_size=2),
        sample((0, 1, 3, 3), (0, 1, 3, 3)),
    ],
    refused=[
        sample((1, 1, 5, 5), (1, 1, 5, 4)),
        sample((1, 1, 5, 5), (1, 1, 5, 5), kernel_size=2),
        sample((1, 1, 4, 5), (1, 1, 4, 5), max_displacement=2),
        sample((1, 1, 5, 5), (1, 1, 5, 5), stride1=0),
    ],
)
