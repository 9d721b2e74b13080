"""Convolution and its transpose."""

from typing import Any

import numpy as np

from remx.cases.model import case, positive, sample

_CHANNELS_LAST = "MXNet convolves channels-last data on the GPU only; remx does so on every device."


def _geometry(kernel: Any, stride: Any = 1, dilate: Any = 1, pad: Any = 0, **_: Any) -> Any:
    return [np.broadcast_to(item, len(kernel)) for item in (kernel, stride, dilate, pad)]


def _taps(kernel: Any, stride: Any, dilate: Any, counts: Any) -> Any:
    """For each kernel position, its index, and the index of the padded positions that it meets."""
    for tap in np.ndindex(*kernel):
        starts = np.array(tap) * dilate
        yield (..., *tap), (..., *map(slice, starts, starts + (counts - 1) * stride + 1, stride))


def _in_any_layout(compute: Any) -> Any:
    def reference(
        x: Any, weight: Any, bias: Any = 0, *, layout: str = "NC", num_group: int = 1, **attrs: Any
    ) -> Any:
        axis = -1 if layout.endswith("C") and len(layout) > 2 else 1
        groups = zip(
            np.split(np.moveaxis(x, axis, 1), num_group, 1), np.split(np.moveaxis(weight, axis, 1), num_group)
        )
        y = np.concatenate([compute(part, filters, **attrs) for part, filters in groups], 1)
        return np.moveaxis(np.moveaxis(y, 1, -1) + bias, -1, axis)

    return reference


@_in_any_layout
def _convolution(x: Any, weight: Any, **attrs: Any) -> Any:
    kernel, stride, dilate, pad = _geometry(**attrs)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pad, pad)])
    counts = (np.array(x.shape[2:]) - dilate * (kernel - 1) - 1) // stride + 1
    return sum(
        np.einsum("nc...,fc->nf...", x[met], weight[tap])
        for tap, met in _taps(kernel, stride, dilate, counts)
    )


@_in_any_layout
def _deconvolution(x: Any, weight: Any, adj: Any = 0, target_shape: Any = None, **attrs: Any) -> Any:
    kernel, stride, dilate, pad = _geometry(**attrs)
    counts = np.array(x.shape[2:])
    full = (counts - 1) * stride + dilate * (kernel - 1) + 1
    y: Any = np.zeros((len(x), weight.shape[1], *(full + adj)))
    for tap, met in _taps(kernel, stride, dilate, counts):
        y[met] += np.einsum("nc...,cf->nf...", x, weight[tap])
    if target_shape is None:
        return y[(..., *map(slice, pad, full + adj - pad))]
    start = np.ceil((full - target_shape) / 2).astype(int)
    return y[(..., *map(slice, start, start + target_shape))]


_PLANAR = [
    sample((2, 2, 4, 3), (3, 2, 2, 3), (3,), kernel=(2, 3), num_filter=3, pad=(0, 1), stride=(2, 1)),
    sample((1, 4, 4, 3), (2, 2, 2, 2), kernel=(2, 2), num_filter=2, num_group=2, dilate=(2, 1), no_bias=True),
]
_REFUSED = [
    sample((1, 2, 3, 3), (2, 3, 1, 1), (2,), kernel=(1, 1), num_filter=2),
    sample((1, 2, 3, 3), (2, 2, 1, 1), (3,), kernel=(1, 1), num_filter=2),
    sample((1, 2, 3), (2, 2, 1, 1), (2,), kernel=(1, 1), num_filter=2),
    sample((1, 3, 3, 3), (2, 1, 1, 1), (2,), kernel=(1, 1), num_filter=2, num_group=2),
    sample((1, 2, 3, 3), (2, 2, 1, 1), (2,), kernel=(1, 1), num_filter=2, stride=(0, 1)),
    sample((1, 2, 3, 3), (2, 2, 1, 1), (2,), kernel=(1, 1), num_filter=2, pad=(1,)),
    sample((1, 2, 3, 3), (2, 2, 1, 1), (2,), kernel=(1, 1), num_filter=2, layout="NCDHW"),
]

case(
    "Convolution",
    _convolution,
    samples=[
        *_PLANAR,
        sample((2, 2, 6), (2, 2, 3), (2,), kernel=(3,), num_filter=2, stride=(2,), pad=(3,), dilate=(2,)),
        sample((1, 1, 3, 3, 2), (2, 1, 2, 2, 1), (2,), kernel=(2, 2, 1), num_filter=2, pad=(1, 0, 0)),
        sample((1, 3, 3, 3), (3, 1, 3, 3), (3,), kernel=(3, 3), num_filter=3, num_group=3, pad=(1, 1)),
        sample((2, 2, 32, 32), (3, 2, 1, 1), (3,), kernel=(1, 1), num_filter=3),
        sample((1, 2, 1024), (1, 2, 1), kernel=(1,), num_filter=1, no_bias=True),
        sample((0, 1, 3), (2, 1, 2), (2,), kernel=(2,), num_filter=2),
        sample(positive(1, 3000, 1), positive(1, 3000, 1), kernel=(1,), num_filter=1, no_bias=True),
        *(
            item.but(differs=_CHANNELS_LAST)
            for item in (
                sample((1, 4, 2), (3, 2, 2), (3,), kernel=(2,), num_filter=3, layout="NWC"),
                sample(
                    (1, 3, 2, 4), (2, 2, 1, 2), (2,), kernel=(2, 1), num_filter=2, num_group=2, layout="NHWC"
                ),
                sample(
                    (1, 2, 2, 3, 2), (1, 1, 2, 2, 2), (1,), kernel=(1, 2, 2), num_filter=1, layout="NDHWC"
                ),
            )
        ),
    ],
    refused=[*_REFUSED, sample((1, 1, 3), (1, 1, 2), (1,), kernel=(2,), num_filter=1, dilate=(3,))],
)
case("Convolution_v1", _convolution, samples=_PLANAR, refused=_REFUSED)
case(
    "Deconvolution",
    _deconvolution,
    samples=[
        sample(
            (2, 2, 2, 3), (2, 3, 3, 2), kernel=(3, 2), num_filter=3, stride=(2, 1), pad=(1, 0), adj=(1, 0)
        ),
        sample(
            (1, 4, 3), (4, 1, 2), (2,), kernel=(2,), num_filter=2, num_group=2, dilate=(2,), no_bias=False
        ),
        sample(
            (1, 1, 3, 2),
            (1, 2, 3, 3),
            kernel=(3, 3),
            num_filter=2,
            stride=(2, 2),
            target_shape=(6, 3),
            pad=(9, 9),
        ).but(differs="MXNet's oneDNN build refuses this target_shape in float32; remx accepts it."),
        sample((1, 2, 2, 1, 2), (2, 1, 2, 2, 1), kernel=(2, 2, 1), num_filter=1, stride=(1, 2, 2)),
        sample((0, 1, 3), (1, 2, 2), kernel=(2,), num_filter=2),
        sample((1, 2, 3, 2), (2, 2, 1, 3), kernel=(2, 1), num_filter=3, layout="NHWC").but(
            differs=_CHANNELS_LAST
        ),
    ],
    refused=[
        *(item.but(attrs={**item.attrs, "no_bias": False}) for item in _REFUSED),
        sample((1, 1, 2), (1, 1, 2), kernel=(2,), num_filter=1, adj=(1,)),
        sample((1, 1, 2), (1, 1, 2), kernel=(2,), num_filter=1, pad=(2,)),
        sample((1, 1, 2), (1, 1, 2), kernel=(2,), num_filter=1, target_shape=(5,)),
    ],
)
