"""Changing the height and width of feature maps."""

import math
from typing import Any

import numpy as np

from remx.cases.model import case, constant, positive, sample


def _upsampling(*xs: Any, scale: int, sample_type: str, multi_input_mode: str = "concat", **_: Any) -> Any:
    height, width = (scale * size for size in xs[0].shape[2:])
    if sample_type == "nearest":
        parts = [x.repeat(height // x.shape[2], 2).repeat(width // x.shape[3], 3) for x in xs]
        return sum(parts) if multi_input_mode == "sum" else np.concatenate(parts, 1)
    x, weight = xs
    kernel, pad = weight.shape[-1], math.ceil((scale - 1) / 2)
    y = np.zeros((*x.shape[:2], height + kernel, width + kernel))
    for row, column in np.ndindex(*x.shape[2:]):
        y[..., row * scale :, column * scale :][..., :kernel, :kernel] += (
            x[..., row, column, None, None] * weight[:, 0]
        )
    return y[..., pad : pad + height, pad : pad + width]


case(
    "UpSampling",
    _upsampling,
    samples=[
        sample((2, 2, 2, 3), scale=3, sample_type="nearest"),
        sample((1, 1, 1, 2), (1, 2, 2, 4), scale=4, sample_type="nearest"),
        sample((1, 2, 1, 2), (1, 2, 2, 4), scale=2, sample_type="nearest", multi_input_mode="sum"),
        sample((1, 2, 2, 3), (2, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=2),
        sample((2, 1, 2, 2), (1, 1, 5, 5), scale=3, sample_type="bilinear", num_filter=1),
        sample((0, 1, 2, 2), scale=2, sample_type="nearest"),
    ],
    refused=[
        sample((1, 2, 3), scale=2, sample_type="nearest"),
        sample((1, 1, 2, 2), scale=0, sample_type="nearest"),
        sample((1, 1, 2, 2), (1, 1, 3, 3), scale=2, sample_type="nearest"),
        sample((1, 1, 2, 2), (1, 2, 2, 2), scale=2, sample_type="nearest", multi_input_mode="sum"),
        sample((1, 2, 2, 2), (2, 1, 3, 3), scale=2, sample_type="bilinear", num_filter=2),
    ],
)


def _adaptive_average(x: Any, output_size: Any = 1) -> Any:
    def weights(size: int, count: int) -> Any:
        inside = np.array(
            [[i * size // count <= j < (i + 1) * size / count for j in range(size)] for i in range(count)]
        )
        return inside / inside.sum(1, keepdims=True)

    return np.einsum("ph,qw,nchw->ncpq", *map(weights, x.shape[2:], np.broadcast_to(output_size, 2)), x)


case(
    "_contrib_AdaptiveAvgPooling2D",
    _adaptive_average,
    samples=[
        sample((2, 1, 5, 4), output_size=(3, 2)),
        sample((1, 2, 2, 5), output_size=3),
        sample((2, 2, 2, 3)),
        sample((0, 2, 2, 3), output_size=2),
        sample(positive(1, 1, 60, 50)).but(
            differs="MXNet sums float16 bins in float16; remx sums them in float32."
        ),
    ],
    refused=[
        sample((2, 3, 3)),
        sample((1, 1, 3, 3), output_size=0),
        sample((1, 1, 3, 3), output_size=(1, 1, 1)),
    ],
)


def _bilinear_resize(
    x: Any, like: Any = None, *, mode: str = "size", align_corners: bool = True, **attrs: Any
) -> Any:
    def weights(axis: int, name: str) -> Any:
        size, scale = x.shape[axis], attrs.get(f"scale_{name}")
        if mode == "like":
            count = like.shape[axis]
        elif mode.startswith("to_"):
            nearby = (size, size + 1 if "up" in mode else size - 1)
            count = next(n for n in nearby if n % 2 == ("odd" in mode))
        elif mode == "odd_scale" and size % 2:
            count = int((size - 1) * scale) + 1
        else:
            count = attrs.get(name, 1) if scale is None else int(size * scale)
        points = np.linspace(0, size - 1, count)
        if not align_corners and count > 1:
            points = ((np.arange(count) + 0.5) * size / count - 0.5).clip(0, size - 1)
        return np.maximum(0, 1 - np.abs(points[:, None] - np.arange(size)))

    return np.einsum("ph,qw,nchw->ncpq", weights(2, "height"), weights(3, "width"), x)


case(
    "_contrib_BilinearResize2D",
    _bilinear_resize,
    samples=[
        sample((2, 2, 2, 4), height=5, width=3),
        sample((1, 1, 3, 4), scale_height=1.5, scale_width=0.75),
        sample((1, 1, 3, 4), scale_height=2, scale_width=1.5, mode="odd_scale"),
        sample((1, 2, 2, 3), constant(np.ones((2, 1, 3, 2))), mode="like"),
        *(
            sample((1, 1, 3, 4), mode=f"to_{parity}_{way}")
            for parity in ("even", "odd")
            for way in ("down", "up")
        ),
        sample((1, 1, 2, 5), height=5, width=3, align_corners=False),
        sample((1, 1, 3, 2), height=1, width=3, align_corners=False),
        sample((0, 1, 2, 2), height=3, width=3),
    ],
    refused=[
        sample((1, 3, 3), height=2, width=2),
        sample((1, 1, 3, 3), height=0, width=2),
        sample((1, 1, 3, 3), scale_height=0.1, scale_width=1),
        sample((1, 1, 3, 3), mode="odd_scale"),
    ],
)
