"""The windows of a convolution as the columns of a matrix, and back."""

from functools import cache
from typing import Any

import numpy as np

from remx.cases.model import Sample, case, sample


@cache
def _reads(sizes: Any, kernel: Any, stride: Any = 1, dilate: Any = 1, pad: Any = 0) -> Any:
    """For each tap, window and pixel, 1 if that tap of that window reads that pixel."""
    stride, dilate, pad = map(np.array, (stride, dilate, pad))
    stops = (sizes + 2 * pad - dilate * np.subtract(kernel, 1) - 1) // stride + 1
    pixels = list(np.ndindex(*sizes))
    return np.array(
        [
            [
                [tuple(stop * stride + tap * dilate - pad) == pixel for pixel in pixels]
                for stop in np.ndindex(*stops)
            ]
            for tap in np.ndindex(*kernel)
        ],
        "float64",
    )


def _im2col(x: Any, **window: Any) -> Any:
    reads = _reads(x.shape[2:], **window)
    columns = np.einsum("twp,ncp->nctw", reads, x.reshape(*x.shape[:2], reads.shape[2]))
    return columns.reshape(len(x), x.shape[1] * len(reads), reads.shape[1])


def _col2im(x: Any, output_size: Any, **window: Any) -> Any:
    reads = _reads(output_size, **window)
    channels = x.shape[1] // len(reads)
    image = np.einsum("twp,nctw->ncp", reads, x.reshape(len(x), channels, *reads.shape[:2]))
    return image.reshape(len(x), channels, *output_size)


def _noted(call: Sample) -> Sample:
    flat = len(call.attrs["kernel"]) == 2
    return (
        call if flat else call.but(differs="MXNet fails for any but 2 spatial axes; remx takes any number.")
    )


# The shape of the image, that of its columns, and the window.
_WINDOWS: list[tuple[Any, Any, dict[str, Any]]] = [
    ((2, 2, 3, 3), (2, 8, 4), {"kernel": (2, 2)}),
    ((1, 1, 4, 5), (1, 6, 6), {"kernel": (3, 2), "stride": (2, 1), "dilate": (1, 2), "pad": (1, 0)}),
    ((1, 2, 5), (1, 6, 3), {"kernel": (3,), "stride": (2,), "dilate": (1,), "pad": (1,)}),
    (
        (1, 1, 2, 3, 2),
        (1, 4, 8),
        {"kernel": (2, 2, 1), "stride": (1, 1, 1), "dilate": (1, 1, 1), "pad": (0, 0, 1)},
    ),
    ((0, 1, 3, 3), (0, 4, 4), {"kernel": (2, 2)}),
]

case(
    "im2col",
    _im2col,
    samples=[_noted(sample(image, **window)) for image, _, window in _WINDOWS],
    refused=[
        sample((1, 1, 3, 3), kernel=(4, 1)),
        sample((1, 1, 3), kernel=(2, 2)),
        sample((1, 1, 3, 3), kernel=(2, 2), stride=(1,)),
        sample((1, 1, 3, 3), kernel=(2, 2), stride=(1, 0)),
    ],
)

case(
    "col2im",
    _col2im,
    samples=[_noted(sample(columns, output_size=image[2:], **window)) for image, columns, window in _WINDOWS],
    refused=[
        sample((1, 4, 3), output_size=(3, 3), kernel=(2, 2)),
        sample((1, 6, 4), output_size=(3, 3), kernel=(2, 2)),
        sample((1, 4, 4), output_size=(3,), kernel=(2, 2)),
    ],
)
