"""Pooling over sliding windows."""

from typing import Any

import numpy as np

from remx.cases.model import case, fixed, positive, sample, values


def _pooling(
    x: Any,
    *,
    kernel: Any = (),
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    stride: Any = 1,
    pad: Any = 0,
    p_value: int = 1,
    count_include_pad: bool = True,
    layout: str = "NCW",
    whole_kernel: bool = False,
) -> Any:
    channel_axis = -1 if layout.endswith("C") else 1
    x = np.moveaxis(x, channel_axis, 1)
    sizes, axes = np.array(x.shape[2:]), tuple(range(2, x.ndim))
    kernel, pad = (sizes, 0) if global_pool else (np.array(kernel), np.resize(pad, len(sizes)))
    room = (sizes + 2 * pad - kernel) / stride
    counts = {"valid": np.floor(room) + 1, "full": np.ceil(room) + 1, "same": np.ceil(sizes / stride)}
    y = np.zeros((*x.shape[:2], *counts[pooling_convention].astype(int)))
    for place in np.ndindex(*y.shape[2:]):
        start = np.array(place) * stride - pad
        window = x[(..., *map(slice, start.clip(0), (start + kernel).clip(0)))]
        held = np.prod(window.shape[2:])
        if pool_type == "max":
            y[(..., *place)] = window.max(axes) if held else np.finfo("float32").min
        elif pool_type == "lp":
            total = (window**p_value).sum(axes)
            y[(..., *place)] = np.sign(total) * np.abs(total) ** (1 / p_value)
        elif held:
            padded = np.prod(kernel if whole_kernel else np.minimum(start + kernel, sizes + pad) - start)
            y[(..., *place)] = window.sum(axes) / (
                1 if pool_type == "sum" else padded if count_include_pad else held
            )
    return np.moveaxis(y, 1, channel_axis)


_PLANAR = [
    *(
        sample(
            (1, 2, 4, 5),
            kernel=(3, 2),
            stride=(2, 2),
            pad=(1, 0),
            pool_type=kind,
            pooling_convention=rounding,
        )
        for kind in ("max", "avg", "sum")
        for rounding in ("valid", "full")
    ),
    sample((2, 1, 3, 3), kernel=(2, 2)),
    sample((2, 2, 2, 3), global_pool=True, kernel=(1, 1)),
    sample((2, 2, 2, 3), global_pool=True, kernel=(1, 1), pool_type="avg"),
]
_REFUSED = [
    sample((1, 1, 3, 3)),
    sample((1, 1, 3), kernel=(2, 2)),
    sample((1, 1, 3, 3), kernel=(4, 1)),
    sample((1, 1, 3, 3), kernel=(2, 2), stride=(0, 1)),
    sample((1, 3), global_pool=True),
]
_ONEDNN = "MXNet's oneDNN build refuses some overhanging windows in float32; remx accepts them."
_EMPTY_LAST = {"kernel": (2,), "stride": (2,), "pad": (1,), "pooling_convention": "full"}
_SAMPLES = [
    *_PLANAR,
    sample((1, 2, 5), **_EMPTY_LAST).but(dtypes=["float32"]),
    sample((1, 2, 5), pool_type="avg", **_EMPTY_LAST),
    sample((1, 2, 5), pool_type="avg", count_include_pad=False, **_EMPTY_LAST).but(differs=_ONEDNN),
    sample((1, 1, 4, 3), kernel=(3, 3), pad=(2, 1), stride=(2, 1)),
    sample((1, 1, 4, 3), kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=False),
    sample((1, 1, 2, 3, 3), kernel=(3, 2, 2), pad=(1, 0, 0), pool_type="avg"),
    sample((1, 1, 3, 3, 3), kernel=(2, 2, 2), stride=(2, 1, 2), pooling_convention="full"),
    sample((1, 2, 6), kernel=(3,), stride=(2,), pad=(0, 0, 0), pooling_convention="same").but(
        differs=_ONEDNN
    ),
    sample((1, 4, 2), kernel=(2,), layout="NWC", pool_type="sum"),
    sample((1, 3, 4, 2), kernel=(2, 2), stride=(1, 2), layout="NHWC"),
    sample((1, 2, 2, 2, 3), global_pool=True, layout="NDHWC", pool_type="sum"),
    *(sample((1, 2, 3, 2), kernel=(2, 2), pool_type="lp", p_value=power) for power in (1, 2, 3)),
    *(sample((1, 17, 3, 3), kernel=(2, 2), pad=(1, 0), pool_type=kind) for kind in ("max", "avg")),
    sample((0, 2, 3, 3), kernel=(2, 2)),
    sample(positive(1, 1, 60, 50), global_pool=True, pool_type="avg"),
    sample(values(1, 1, 3, low=1e20, high=3e20), kernel=(2,), pool_type="lp", p_value=2).but(
        dtypes=["float32"],
        differs="MXNet's lp pooling of values near 1e20 gives inf; remx gives the norm.",
    ),
    sample(fixed([[[[1, np.nan, 2, 0], [0, 1, -np.inf, -np.inf]]]]), kernel=(1, 2)).but(
        gradient=False,
        differs="MXNet's max pooling passes over NaN and turns -inf into the lowest finite number; "
        "remx keeps both.",
    ),
]

case(
    "Pooling",
    _pooling,
    samples=[
        *(item.but(training=True) for item in _SAMPLES),
        sample((1, 2, 3, 3), kernel=(2, 2)).but(
            differs="Outside training MXNet's max pooling sends the gradient to the wrong elements; "
            "remx sends it to the maxima."
        ),
    ],
    refused=[
        *_REFUSED,
        sample((1, 1, 3), kernel=(2,), pool_type="lp"),
        sample((1, 1, 3), kernel=(2,), layout="NHWC"),
        sample((1, 1, 4), kernel=(2,), pad=(1,), pooling_convention="same"),
    ],
)


def _pooling_v1(x: Any, pad: Any = (0, 0), **attrs: Any) -> Any:
    return _pooling(np.pad(x, [(0, 0), (0, 0), *zip(pad, pad)]), whole_kernel=True, **attrs)


case("Pooling_v1", _pooling_v1, samples=_PLANAR, refused=_REFUSED)
