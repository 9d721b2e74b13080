"""Max pooling of regions of interest."""

import math
from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample


def _bin(first: int, last: int, number: int, count: int) -> slice:
    length = max(last - first + 1, 1)
    return slice(
        max(first + number * length // count, 0), max(first + math.ceil((number + 1) * length / count), 0)
    )


def _roi_pooling(x: Any, rois: Any, *, pooled_size: Any, spatial_scale: float) -> Any:
    y = np.zeros((len(rois), x.shape[1], *pooled_size))
    for n, row, column in np.ndindex(len(rois), *pooled_size):
        left, top, right, bottom = (
            int(corner + math.copysign(0.5, corner)) for corner in rois[n, 1:] * spatial_scale
        )
        if 0 <= (image := int(rois[n, 0])) < len(x):
            window = x[
                image, :, _bin(top, bottom, row, pooled_size[0]), _bin(left, right, column, pooled_size[1])
            ]
            y[n, :, row, column] = window.max((1, 2)) if window.size else 0
    return y


case(
    "ROIPooling",
    _roi_pooling,
    samples=[
        sample(
            (2, 2, 4, 5),
            constant([[1, 0, 0, 8, 6], [0, 1, 1, 5, 7], [1, 2, 2, 2, 2]]),
            pooled_size=(2, 3),
            spatial_scale=0.5,
        ),
        sample(
            (1, 1, 4, 4),
            constant([[0, -3, -1.5, 1, 2], [0, 3, 3, 60000, 9], [0, 3, 3, 1, 1], [-1, 0, 0, 2, 2]]),
            pooled_size=(2, 2),
            spatial_scale=1,
        ),
        sample((1, 2, 2, 2), constant(np.zeros((0, 5))), pooled_size=(1, 2), spatial_scale=1),
    ],
    refused=[
        sample((1, 1, 3, 3), constant([[1, 0, 0, 2, 2]]), pooled_size=(2, 2), spatial_scale=1),
        sample((1, 1, 3, 3), (1, 4), pooled_size=(2, 2), spatial_scale=1),
        sample((1, 1, 3, 3), (1, 5), pooled_size=(2, 0), spatial_scale=1),
        sample((1, 3, 3), (1, 5), pooled_size=(2, 2), spatial_scale=1),
    ],
)
