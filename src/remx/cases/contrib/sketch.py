"""Fourier transforms and count sketches."""

from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample
from remx.cases.notes import GPU_ONLY


def _waves(size: int) -> Any:
    """For each position, the cosine and negated sine of each frequency in turn."""
    angles = 2 * np.pi * np.outer(np.arange(size), np.arange(size)) / max(size, 1)
    return np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(size, 2 * size)


case(
    "_contrib_fft",
    lambda x, compute_size=128: x @ _waves(x.shape[-1]),
    samples=[sample((3, 4)), sample((2, 1, 2, 5), compute_size=1), sample((0, 3))],
    refused=[sample(())],
    differs={"all": GPU_ONLY},
)
case(
    "_contrib_ifft",
    lambda x: x @ _waves(x.shape[-1] // 2).T,
    samples=[sample((3, 8)), sample((2, 1, 2, 6)), sample((0, 4))],
    refused=[sample((2, 3))],
    differs={"all": GPU_ONLY},
)

_PLACES, _SIGNS = constant([[2, 0, 2, 3, 0]]), constant([[1, -1, -1, 1, 1]])
case(
    "_contrib_count_sketch",
    lambda x, h, s, out_dim: x @ (s.T * (np.arange(out_dim) == h.T)),
    samples=[sample(shape, _PLACES, _SIGNS, out_dim=4) for shape in [(3, 5), (2, 1, 2, 5), (0, 5)]],
    refused=[sample((3, 5), _PLACES, _SIGNS, out_dim=3), sample((3, 4), _PLACES, _SIGNS, out_dim=4)],
    differs={"all": GPU_ONLY},
)
