"""Looking at, and clearing, many gradients in one call."""

from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample, values

_SPECIAL = [constant([1, value]) for value in (np.inf, -np.inf, np.nan, 65504)]
_INTEGERS = values(2, dtype="int32")
_SUMMARY: dict[str, Any] = {"result": "float32", "differentiable": False}


def _finite(*arrays: Any, **attrs: Any) -> Any:
    return np.array([all(np.isfinite(array).all() for array in arrays)], float)


case(
    "all_finite",
    _finite,
    samples=[sample((3, 4)), *map(sample, _SPECIAL), sample(()), sample((0, 2))],
    refused=[sample(_INTEGERS)],
    **_SUMMARY,
)
case(
    "multi_all_finite",
    _finite,
    samples=[
        sample((3, 4)),
        *(sample((2, 3), special, (4,), num_arrays=3) for special in _SPECIAL),
        sample((0,), _SPECIAL[2], num_arrays=2),
        sample(values(2, dtype="float16"), constant([1e300], "float64"), num_arrays=2).but(
            differs="MXNet refuses arrays of different dtypes; remx accepts them."
        ),
    ],
    refused=[sample((2,), _INTEGERS, num_arrays=2)],
    **_SUMMARY,
)
case(
    "multi_sum_sq",
    lambda *arrays, num_arrays: np.array([np.square(array).sum() for array in arrays]),
    samples=[
        sample((3, 4), (5,), num_arrays=2),
        sample(values(3000, low=200, high=400), num_arrays=1).but(
            gradient=False, differs="float16 is squared in float32; in MXNet it overflowed."
        ),
        sample((), (0, 2), num_arrays=2),
    ],
    refused=[sample((2,)), sample(_INTEGERS, num_arrays=1)],
    **_SUMMARY,
)
case(
    "reset_arrays",
    lambda *arrays, num_arrays: tuple(np.zeros_like(array) for array in arrays),
    samples=[sample((3, 4), _SPECIAL[2], num_arrays=2).but(gradient=False)],
    refused=[sample(_INTEGERS, num_arrays=1)],
    differentiable=False,
)
