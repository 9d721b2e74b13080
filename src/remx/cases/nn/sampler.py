"""Sampling images at a grid of points."""

from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample, values


def _sample(x: Any, grid: Any) -> Any:
    def weights(position: Any, size: int) -> Any:
        return np.maximum(0, 1 - np.abs((position[..., None] + 1) * (size - 1) / 2 - np.arange(size)))

    return np.einsum(
        "npqh,npqw,nchw->ncpq", weights(grid[:, 1], x.shape[2]), weights(grid[:, 0], x.shape[3]), x
    )


def _grid(x: Any, *, transform_type: str, target_shape: Any = None, **_: Any) -> Any:
    sizes = np.array(x.shape[2:] if transform_type == "warp" else target_shape)
    pixels = np.indices(tuple(sizes))[::-1] + (x if transform_type == "warp" else 0)
    points = 2 * pixels / np.maximum(sizes[::-1, None, None] - 1, 1) - 1
    if transform_type == "warp":
        return points
    return np.einsum("nij,jpq->nipq", x.reshape(-1, 2, 3), np.stack([*points, np.ones(sizes)]))


case(
    "BilinearSampler",
    _sample,
    samples=[
        sample((2, 2, 3, 4), values(2, 2, 2, 3, low=-1.4, high=1.4)),
        sample((1, 1, 2, 2), constant([[[[-1, 1, 60000]], [[1, -1, -60000]]]])),
        sample((0, 1, 2, 2), (0, 2, 1, 1)),
    ],
    refused=[
        sample((2, 1, 3, 3), (1, 2, 2, 2)),
        sample((1, 1, 3, 3), (1, 3, 2, 2)),
        sample((1, 3, 3), (1, 2, 2, 2)),
    ],
)
case(
    "GridGenerator",
    _grid,
    samples=[
        sample((2, 6), transform_type="affine", target_shape=(3, 4)),
        sample((2, 2, 3, 4), transform_type="warp"),
        sample((1, 6), transform_type="affine", target_shape=(1, 2)).but(
            differs="For a grid of one row or column MXNet gives NaN; remx places it at -1."
        ),
    ],
    refused=[
        sample((2, 6), transform_type="affine"),
        sample((2, 5), transform_type="affine", target_shape=(2, 2)),
        sample((2, 3, 2, 2), transform_type="warp"),
    ],
)

_AFFINE = {"transform_type": "affine", "sampler_type": "bilinear"}

case(
    "SpatialTransformer",
    lambda x, loc, **attrs: _sample(x, _grid(loc, **attrs)),
    samples=[
        sample((2, 2, 3, 4), values(2, 6, low=-0.9, high=0.9), target_shape=(2, 3), **_AFFINE),
        sample((0, 1, 2, 2), (0, 6), target_shape=(2, 2), **_AFFINE),
    ],
    refused=[
        sample((2, 1, 3, 3), (2, 6), **_AFFINE),
        sample((2, 1, 3, 3), (1, 6), target_shape=(2, 2), **_AFFINE),
    ],
)
