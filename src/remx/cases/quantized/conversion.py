"""Cases for the conversions, calibration and intgemm."""

from typing import Any

import numpy as np

from remx.cases.model import constant, indices, sample, values
from remx.cases.quantized.model import (
    NEWER,
    STEPS,
    ends,
    nearest,
    quantized_case,
    reach,
    real,
    signed,
    stored,
    unsigned,
    with_range,
)  # fmt: skip

_CALIBRATED = {"min_calib_range": -1, "max_calib_range": 1.5}
_POSITIVE = {"min_calib_range": 0, "max_calib_range": 1.5}


def _quantize(x: Any, low: Any, high: Any, out_type: str = "uint8") -> Any:
    top = reach(low, high)
    given = (low, high) if out_type == "uint8" else (np.array([-top]), np.array([top]))
    return nearest(x * np.iinfo(out_type).max / top, out_type), *given


def _byte(out_type: str = "int8", min_calib_range: float = -1, **_: Any) -> str:
    return ("int8", "uint8")[min_calib_range >= 0] if out_type == "auto" else out_type


def _quantize_v2(x: Any, **attrs: Any) -> Any:
    low, high = attrs.get("min_calib_range", x.min()), attrs.get("max_calib_range", x.max())
    top, dtype = reach(low, high), _byte(**attrs)
    return stored(x, dtype, *((-top, top) if dtype == "int8" else (low, high)))


def _asymmetric(x: Any, **attrs: Any) -> Any:
    low, high = attrs.get("min_calib_range", x.min()), attrs.get("max_calib_range", x.max())
    scale = 255 / (high - low)
    return nearest((x - low) * scale, "uint8"), np.array([scale]), np.array([-low * scale])


def _entropy(hist: Any, edges: Any, num_quantized_bins: int = 255) -> Any:
    found = []
    for start in range(len(hist) // 2 - num_quantized_bins // 2, -1, -1):
        stop = len(hist) - start
        clipped, inside = hist[start:stop].copy(), hist[start:stop]
        clipped[[0, -1]] += hist[:start].sum(), hist[stop:].sum()
        groups = np.split(inside, len(inside) // num_quantized_bins * np.arange(1, num_quantized_bins))
        coarse = np.concatenate([np.where(g > 0, g.sum() / max((g > 0).sum(), 1), 1e-4) for g in groups])
        p, q = clipped[clipped > 0] / hist.sum(), coarse[clipped > 0] / inside.sum()
        found.append((np.sum(p * np.log(p / q)), edges[stop]))
    return np.array([min(found)[1]]), np.array([min(found)[0]])


quantized_case(
    "_contrib_quantize",
    _quantize,
    result=lambda dtype, out_type="uint8": with_range(out_type),
    samples=[sample((3, 4), *ends(0, 1.5)), sample((3, 4), *ends(-1, 1.5), out_type="int8")],
    refused=[sample((3, 4), (2,), (2,))],
)
quantized_case(
    "_contrib_quantize_v2",
    _quantize_v2,
    result=lambda dtype, **attrs: with_range(_byte(**attrs)),
    samples=[
        sample(constant([-1, 0.3, 4])),
        *(sample((3, 4), out_type="auto", **given) for given in (_CALIBRATED, _POSITIVE)),
    ],
    refused=[sample((3, 4), min_calib_range=0)],
)
quantized_case(
    "_contrib_quantize_asym",
    _asymmetric,
    result=lambda dtype, **_: with_range("uint8"),
    samples=[sample((2, 3, 4)), sample((2, 3, 4), **_CALIBRATED)],
    refused=[sample(signed(2, 3, 4))],
)
quantized_case(
    "_contrib_dequantize",
    real,
    samples=[sample(signed(3, 4), *ends(-3, 2)), sample(unsigned(3, 4), *ends(0, 2))],
    refused=[sample((3, 4), *ends(0, 2))],
)
quantized_case(
    "_contrib_requantize",
    lambda x, low, high, **attrs: _quantize_v2(x * reach(low, high) / STEPS["int32"], **attrs),
    result=lambda dtype, **attrs: with_range(_byte(**attrs)),
    samples=[
        sample(constant([-700, 30, 2000], "int32"), *ends(-2e6, 2e6), out_type="auto", **given)
        for given in ({}, _CALIBRATED, _POSITIVE)
    ],
    refused=[sample(signed(3), *ends(-1, 1))],
    differs={"all": "Its steps are those that `dequantize` reads. MXNet's result can be one step smaller."},
)
_COUNTS, _EDGES = np.histogram(np.random.RandomState(0).laplace(size=3000), 101, (-9, 9))
quantized_case(
    "_contrib_calibrate_entropy",
    _entropy,
    samples=[sample(constant(_COUNTS), constant(_EDGES), num_quantized_bins=15)],
    refused=[sample((4,), (5,), num_quantized_bins=3), sample((5,), (6,))],
    differs={
        "all": "The divergence smooths only the bins that quantizing leaves empty, so it differs a little."
    },
)


def _prepared(x: Any, top: Any = 127, **_: Any) -> Any:
    return np.maximum(nearest(x * 127 / top, "int8"), -127)


def _intgemm(x: Any, weight: Any, *rest: Any, out_type: str = "float32", **_: Any) -> Any:
    if out_type == "int32":
        return x @ weight.T + rest[0]
    top = np.abs(x).max() if x.dtype.kind == "f" else 127
    return (_prepared(x, top) if x.dtype.kind == "f" else x) @ weight.T * rest[0] * top / 127 + sum(rest[1:])


quantized_case(
    "_contrib_intgemm_maxabsolute",
    lambda x: np.abs(x).max(),
    samples=[sample(values(3, 4, low=-3))],
    refused=[sample(signed(3))],
    differs=NEWER,
)
for _name in ("data", "weight"):
    quantized_case(
        f"_contrib_intgemm_prepare_{_name}",
        _prepared,
        result="int8",
        samples=[sample((8, 4), constant([1.5]))],
        refused=[sample((8, 4), (2,))],
        differs=NEWER,
    )
quantized_case(
    "_contrib_intgemm_take_weight",
    lambda weight, rows: weight[rows],
    result="int8",
    samples=[sample(signed(8, 4), indices(3, below=8, dtype="int32"))],
    refused=[sample(signed(8), indices(3, below=8, dtype="int32"))],
    differs=NEWER,
)
quantized_case(
    "_contrib_intgemm_fully_connected",
    _intgemm,
    result=lambda dtype, out_type="float32", **_: out_type,
    samples=[
        sample((2, 6), signed(3, 6), constant([0.01]), (3,), num_hidden=3),
        sample(signed(2, 6), signed(3, 6), constant([0.01]), num_hidden=3, no_bias=True),
        sample(signed(2, 6), signed(3, 6), values(3, dtype="int32"), num_hidden=3, out_type="int32"),
    ],
    refused=[sample((2, 6), (3, 6), constant([0.01]), (3,), num_hidden=3)],
    differs=NEWER,
)
