"""Sorting, and finding the largest or smallest elements."""

from typing import Any

import numpy as np

from remx.cases.model import FLOATS, NUMBERS, case, fixed, sample, values

nan = float("nan")
_TIES = fixed([[1, 3, 3, 2, 3, 1], [2, 2, 2, 2, 2, 2], [6, 5, 1, 2, 4, 3]])
_NAN = fixed([2, nan, 1, 3, nan])
# The extreme is at 2049, a number that float16 does not have.
_FAR = np.arange(2050) == 2049

for _name, _find, _sign in (("argmax", np.argmax, 1), ("argmin", np.argmin, -1)):
    case(
        _name,
        _find,
        samples=[
            sample((2, 3, 4), axis=1),
            sample((2, 3), axis=-1, keepdims=True),
            sample((2, 3)),
            sample((2, 3), keepdims=True),
            sample(_TIES, axis=1),
            sample(_NAN, axis=0).but(dtypes=FLOATS),
            sample((0, 3), axis=1),
        ],
        refused=[
            sample((2, 3), axis=2),
            sample((2, 0), axis=1),
            sample(fixed(_sign * _FAR, "float16"), axis=0),
        ],
        dtypes=NUMBERS,
        differentiable=False,
    )

case(
    "argmax_channel",
    lambda x: x.argmax(1),
    samples=[sample((2, 3)), sample((2, 3, 2)), sample(_TIES)],
    refused=[sample((3,)), sample((2, 0))],
    dtypes=NUMBERS,
    differentiable=False,
)


def _argsort(x: Any, axis: Any = -1, is_ascend: bool = True, **_: Any) -> Any:
    keys = np.where(np.isnan(x), np.inf, x)
    return np.argsort(keys if is_ascend else -keys, axis, kind="stable")


_NAN_ORDER = "MXNet leaves NaN wherever its comparisons happen to; remx treats it as larger than any number."
_SORTS = [
    sample((2, 5)),
    sample((3, 2, 2), axis=0, is_ascend=False),
    sample((2, 3), axis=None),
    sample(_TIES).but(gradient=False),
    sample(_TIES, is_ascend=False).but(gradient=False),
    sample(_NAN, is_ascend=False).but(dtypes=FLOATS, gradient=False, differs=_NAN_ORDER),
    sample((0, 3)),
]

case(
    "sort",
    lambda x, axis=-1, **attrs: np.take_along_axis(x, _argsort(x, axis, **attrs), axis),
    samples=[
        _SORTS[0].but(differs="MXNet's gradient fails unless axis is given; remx takes the last axis."),
        *_SORTS[1:],
    ],
    refused=[sample((2, 3), axis=2)],
    dtypes=NUMBERS,
)

case(
    "argsort",
    _argsort,
    samples=[*_SORTS, sample((2, 5), dtype="int32")],
    refused=[sample((2, 3), axis=2), sample((300,), dtype="uint8")],
    dtypes=NUMBERS,
    result=lambda checked, dtype="float32", **attrs: dtype,
    differentiable=False,
)


def _topk(
    x: Any, axis: Any = -1, k: int = 1, ret_typ: str = "indices", is_ascend: bool = False, **_: Any
) -> Any:
    order = _argsort(x, axis, is_ascend)
    places = order.take(range(k), axis) if k > 0 else order
    found = np.take_along_axis(x, places, axis)
    mask = (order.argsort(axis) < k).reshape(x.shape)
    return {"indices": places, "value": found, "both": (found, places), "mask": mask}[ret_typ]


case(
    "topk",
    _topk,
    samples=[
        sample((2, 5)),
        sample((2, 5), k=2, ret_typ="both", dtype="int32"),
        sample((4, 2, 2), axis=0, k=3, ret_typ="value", is_ascend=True),
        sample((2, 4), k=2, ret_typ="mask"),
        sample((2, 3), axis=None, k=2, ret_typ="mask"),
        sample((2, 3), axis=None, k=2, ret_typ="both"),
        sample((2, 3), k=0, ret_typ="value"),
        sample(_TIES, k=2).but(gradient=False),
        sample(fixed(np.zeros(40)), k=3).but(gradient=False),
        sample(_NAN, k=3).but(dtypes=FLOATS, gradient=False, differs=_NAN_ORDER),
        sample((0, 3), k=2),
    ],
    refused=[
        sample((2, 3), k=4),
        sample((2, 3), axis=2),
        sample((2, 3), ret_typ="values"),
        sample(values(300), k=100, dtype="uint8"),
    ],
    dtypes=NUMBERS,
    result=lambda checked, ret_typ="indices", dtype="float32", **attrs: {
        "indices": dtype,
        "both": [checked, dtype],
    }.get(ret_typ, checked),
)
