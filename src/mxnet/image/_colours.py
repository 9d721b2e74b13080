"""Colour spaces, and the statistics of ImageNet's colours on the scale from 0 to 255."""

from typing import Any

import numpy as np

from mxnet._expect import expect
from remx.ops.image import color

RGB_TO_YIQ = np.array([color.LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
YIQ_TO_RGB = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])
LUMA = RGB_TO_YIQ[0]

EIGENVALUES, EIGENVECTORS = np.array(color.EIGENVALUES), np.array(color.EIGENVECTORS)
_MEAN, _DEVIATION = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)


def mean_and_deviation(mean: Any, std: Any, white: float = 255) -> tuple[Any, Any]:
    """The arguments `mean` and `std` as arrays or None. True stands for ImageNet's, from 0 to `white`."""
    return _statistic("mean", mean, _MEAN, white), _statistic("std", std, _DEVIATION, white)


def _statistic(name: str, given: Any, usual: tuple[float, ...], white: float) -> np.ndarray | None:
    if given is None or given is False:
        return None
    values = np.divide(usual, 255 / white) if given is True else np.atleast_1d(np.asarray(given))
    expect(len(values) in (1, 3), f"{name} must be True or hold 1 or 3 values, got {given!r}")
    return values
