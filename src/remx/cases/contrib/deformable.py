"""Deformable convolution."""

from typing import Any

import numpy as np

from remx.cases.contrib.regions import clamped, interpolate
from remx.cases.model import Input, Sample, case, sample
from remx.cases.notes import GPU_ONLY


def _convolution(
    data: Any,
    offset: Any,
    mask: Any,
    weight: Any,
    bias: Any = None,
    *,
    kernel: Any,
    num_filter: int,
    stride: Any = (1, 1),
    dilate: Any = (1, 1),
    pad: Any = (0, 0),
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
) -> Any:
    batch, _, height, width = offset.shape
    taps = (batch, num_deformable_group, *kernel, height, width)
    shifts = offset.reshape(*taps[:4], 2, height, width)
    shares = data.reshape(batch, num_deformable_group, -1, *data.shape[2:])
    read = np.zeros((*taps, shares.shape[2]))
    for place in np.ndindex(taps):
        n, share, i, j, row, column = place
        y = row * stride[0] - pad[0] + i * dilate[0] + shifts[n, share, i, j, 0, row, column]
        x = column * stride[1] - pad[1] + j * dilate[1] + shifts[n, share, i, j, 1, row, column]
        if mask is not None:
            read[place] = interpolate(shares[n, share], y, x) * mask.reshape(taps)[place]
        elif 0 <= y < data.shape[2] and 0 <= x < data.shape[3]:
            read[place] = clamped(shares[n, share], y, x)
    patches = np.moveaxis(read, -1, 2).reshape(batch, num_group, -1, height * width)
    out = (weight.reshape(num_group, num_filter // num_group, -1) @ patches).reshape(
        batch, num_filter, height, width
    )
    return out if bias is None else out + bias[:, None, None]


def _offsets(*shape: int) -> Input:
    """Away from whole numbers, where interpolation has kinks."""
    return Input(shape, lambda random, kind: random.integers(-1, 1, shape) + random.uniform(0.1, 0.9, shape))


def _call(masked: bool, data: Any, out: Any, **attrs: Any) -> Sample:
    taps = attrs.get("num_deformable_group", 1) * int(np.prod(attrs["kernel"]))
    inputs = [data, _offsets(data[0], 2 * taps, *out), *[(data[0], taps, *out)] * masked]
    inputs.append((attrs["num_filter"], data[1] // attrs.get("num_group", 1), *attrs["kernel"]))
    return sample(*inputs, *[(attrs["num_filter"],)] * (not attrs.get("no_bias")), **attrs)


for _name, _masked, _reference in (
    (
        "DeformableConvolution",
        False,
        lambda data, offset, *rest, **attrs: _convolution(data, offset, None, *rest, **attrs),
    ),
    ("ModulatedDeformableConvolution", True, _convolution),
):
    case(
        f"_contrib_{_name}",
        _reference,
        samples=[
            _call(_masked, (2, 1, 3, 3), (2, 1), kernel=(2, 3), num_filter=2),
            _call(
                _masked,
                (1, 4, 3, 3),
                (2, 1),
                kernel=(1, 2),
                num_filter=2,
                stride=(2, 1),
                dilate=(1, 2),
                num_group=2,
                no_bias=True,
            ),
            _call(
                _masked, (1, 4, 1, 2), (2, 2), kernel=(2, 1), num_filter=1, pad=(1, 0), num_deformable_group=2
            ),
        ],
        refused=[
            _call(_masked, (1, 2, 3, 3), (3, 3), kernel=(2, 2), num_filter=2),
            _call(_masked, (1, 3, 3, 3), (2, 2), kernel=(2, 2), num_filter=2, num_deformable_group=2),
            _call(_masked, (1, 2, 3), (2,), kernel=(2,), num_filter=2),
        ],
        differs={"all": GPU_ONLY} if _masked else {},
    )
