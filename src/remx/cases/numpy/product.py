"""The products of `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import NUMBERS, case, sample, values
from remx.cases.notes import NEWER

_SHARED = [
    ((3, 4), (4, 2)),
    ((4,), (4,)),
    ((2, 3, 4), (4,)),
    ((4,), (2, 4, 3)),
    ((2, 0), (0, 3)),
    ((1, 600), (600, 1)),
]

_BROADCAST_GRADIENT = (
    "MXNet's np.matmul gives a wrong gradient when a batch axis other than the first is broadcast; "
    "remx sums over that axis."
)

case(
    "_np_dot",
    lambda a, b: np.dot(a, b),
    samples=[sample(*pair) for pair in (*_SHARED, ((2, 3), (2, 3, 2)), ((), (2, 3)), ((2,), ()), ((), ()))],
    refused=[sample((2, 3), (2, 3)), sample((3,), (2,))],
)
case(
    "_npi_matmul",
    np.matmul,
    samples=[sample(*pair) for pair in (*_SHARED, ((0, 2, 3), (3, 2)))]
    + [sample((2, 1, 2, 3), (3, 3, 2)).but(differs=_BROADCAST_GRADIENT)],
    refused=[sample((2, 3), (2, 3)), sample((), (2,)), sample((2, 2, 2), (3, 2, 2))],
)

_SUMMED = ("float32", "float64", "float16", "int32", "int64")
case(
    "_npi_tensordot",
    lambda a, b, a_axes_summed, b_axes_summed: np.tensordot(a, b, (a_axes_summed, b_axes_summed)),
    samples=[
        sample((2, 3, 4), (4, 2, 2), a_axes_summed=(2, 0), b_axes_summed=(0, -1)),
        sample((2,), (3,), a_axes_summed=(), b_axes_summed=()),
        sample((2, 0), (0,), a_axes_summed=(1,), b_axes_summed=(0,)),
    ],
    refused=[
        sample((2, 3), (1, 3), a_axes_summed=(0,), b_axes_summed=(0,)),
        sample((2, 2), (2, 2), a_axes_summed=(0, 0), b_axes_summed=(0, 1)),
        sample((2, 2), (2, 2), a_axes_summed=(0,), b_axes_summed=()),
    ],
    dtypes=_SUMMED,
)
case(
    "_npi_tensordot_int_axes",
    lambda a, b, axes: np.tensordot(a, b, axes if a.ndim else 0),
    samples=[sample((2, 3, 2), (3, 2), axes=2), sample((2,), (3,), axes=0), sample((), (3,), axes=2)],
    refused=[sample((2,), (2, 2), axes=2), sample((2,), (3,), axes=1)],
    dtypes=_SUMMED,
)
case(
    "_npi_kron",
    lambda a, b: np.kron(a, b),
    samples=[sample((2, 3), (3, 1)), sample((2,), (2, 1, 2)), sample((), (2,)), sample((0, 2), (2,))],
    refused=[sample(values(2, dtype="bool"), values(2, dtype="bool"))],
    dtypes=NUMBERS,
    differs={"all": NEWER},
)


def _cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1) -> Any:
    vectors = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    left, right = (np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in vectors)
    full = np.cross(left, right)
    return full[..., 2] if a.shape[axisa] == b.shape[axisb] == 2 else np.moveaxis(full, -1, axisc)


case(
    "_npi_cross",
    _cross,
    samples=[
        sample((3,), (3,)),
        sample((2,), (4, 2)),
        sample((2, 4), (2, 1, 3), axisa=0, axisc=1),
        sample((0, 3), (2,)),
    ],
    refused=[sample((4,), (4,)), sample((2, 3), (3, 3)), sample((3,), (3,), axisc=1)],
    dtypes=_SUMMED,
    differs={"all": NEWER},
)
