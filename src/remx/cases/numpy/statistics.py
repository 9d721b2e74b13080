"""Spreads, weighted means, percentiles and counts in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    case,
    constant,
    fixed,
    indices,
    positive,
    sample,
    values,
)

_FLOAT_RESULT = dict.fromkeys(
    INTEGERS, "np.std, np.var and np.average of integers are float32; MXNet drops the fraction."
)
_GRADIENT = dict.fromkeys(
    FLOATS, "np.std, np.var, np.percentile and the weights of np.bincount have gradients; MXNet gives zeros."
)


def _floating(own: str, dtype: str | None = None, **attrs: Any) -> str:
    return dtype or (own if own in FLOATS else "float32")


for _name in ("std", "var"):
    case(
        f"_npi_{_name}",
        getattr(np, _name),
        samples=[
            sample((2, 3)),
            sample((2, 3, 2), axis=(0, -1), ddof=1),
            sample((3, 4), axis=1, keepdims=True, dtype="float64"),
            sample((0, 2), axis=1),
            sample(()),
            sample(values(4000, low=0.5, high=1.5)).but(dtypes=["float16"], gradient=False),
            sample(fixed([1000, 1001, 1002])).but(dtypes=["float32"], gradient=False),
        ],
        refused=[sample((2, 3), axis=2)],
        dtypes=NUMBERS,
        result=_floating,
        differs=_FLOAT_RESULT | _GRADIENT,
    )
case(
    "_npi_average",
    lambda a, weights=None, axis=None, returned=False, weighted=True: np.average(a, axis, weights, returned),
    samples=[
        sample((2, 3), weighted=False),
        sample((2, 3), positive(2, 3), axis=(0, 1)),
        sample((2, 3, 2), positive(3), axis=1, returned=True).but(
            differs="The sum of weights from np.average has the shape of the average, as in NumPy."
        ),
    ],
    refused=[sample((2, 3), (3,)), sample((2, 3), (2,), axis=1)],
    dtypes=NUMBERS,
    result=_floating,
    differs=_FLOAT_RESULT,
)


def _percentile(
    a: Any, q: Any = None, q_scalar: Any = None, interpolation: Any = "linear", **attrs: Any
) -> Any:
    return np.percentile(a, q_scalar if q is None else q, method=interpolation, **attrs)


case(
    "_npi_percentile",
    _percentile,
    samples=[
        *(
            sample((3, 6), q_scalar=33, axis=1, interpolation=method)
            for method in ("linear", "lower", "higher", "midpoint", "nearest")
        ),
        sample((2, 3, 2), constant([0, 45, 100], "float32"), axis=(0, 2), keepdims=True),
        sample((), q_scalar=50),
        sample(fixed([1, np.nan, 3]), q_scalar=0).but(dtypes=FLOATS, gradient=False),
    ],
    refused=[sample((3,), q_scalar=101), sample((0,), q_scalar=50), sample((3,), q_scalar=1, axis=1)],
    dtypes=NUMBERS,
    result=lambda own, **attrs: "float64" if own == "float64" else "float32",
    differs=_GRADIENT,
)
case(
    "_npi_bincount",
    lambda data, weights=None, minlength=0, has_weights=False: np.bincount(data, weights, minlength),
    samples=[
        sample(indices(9, below=5, dtype="int32")).but(
            differs="np.bincount counts in int64, whatever the dtype of its input."
        ),
        sample(indices(0, below=5, dtype="int64"), minlength=3),
        sample(indices(6, below=3, dtype="int64"), (6,), has_weights=True, minlength=5),
    ],
    refused=[
        sample(constant([1, -1], "int32")),
        sample(constant([0.5], "float32")),
        sample(constant([[1]], "int32")),
    ],
    dtypes=NUMBERS,
    result=lambda own, has_weights=False, **attrs: own if has_weights else "int64",
    differs=_GRADIENT,
)
