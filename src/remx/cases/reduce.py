"""Reductions over some or all axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from remx.cases.model import (
    ALL,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Input,
    Sample,
    case,
    fixed,
    positive,
    sample,
    values,
)
from remx.cases.notes import ZERO_NORM

nan, inf = float("nan"), float("inf")


def _axes(x: Any, axis: Any, exclude: bool) -> Any:
    named = {item % x.ndim for item in np.atleast_1d(() if axis is None else axis)}
    if not named:
        return None
    return tuple(set(range(x.ndim)) - named if exclude else named)


def _over_axes(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, axis=None, keepdims=False, exclude=False: np.atleast_1d(
        function(x, axis=_axes(x, axis, exclude), keepdims=keepdims)
    )


def _every_way(x: Input) -> list[Sample]:
    """`x` has three axes."""
    return [
        sample(x),
        sample(x, axis=(), keepdims=True),
        sample(x, axis=-1),
        sample(x, axis=(2, 0), keepdims=True),
        sample(x, axis=1, exclude=True),
        sample(x, axis=(0, 1, 2), exclude=True),
        sample(()),
        sample((0, 3), axis=1),
    ]


def _special(*rows: Any, **attrs: Any) -> Sample:
    return sample(fixed(rows), axis=1, **attrs).but(dtypes=FLOATS, gradient=False)


_REFUSED = [sample((2, 3), axis=2), sample((2, 3), axis=(0, -2))]
_SMALL = values(2, 3, 2, low=-1, high=3)
_NOT_FINITE = _special([inf, 1, inf, 2], [1, nan, 2, 3], [1, -inf, 2, 3])
_INFINITE_SUM = _NOT_FINITE.but(differs="MXNet gives NaN for a sum with inf in it; remx gives inf.")
_LONG = [
    sample(positive(3000, 2), axis=0).but(dtypes=FLOATS),
    _special([30000, 30000, 30000, -20000, -30000]).but(
        differs="MXNet's running total overflows in float16; remx adds in float32."
    ),
]
_OF_NOTHING = sample((2, 0), axis=1)

case(
    "sum",
    _over_axes(np.sum),
    samples=[
        *_every_way(_SMALL),
        _OF_NOTHING,
        _NOT_FINITE,
        *_LONG,
        sample(fixed([100, 100])).but(dtypes=["int8"]),
    ],
    refused=_REFUSED,
    dtypes=ALL,
)

case(
    "mean",
    _over_axes(np.mean),
    samples=[
        *_every_way(_SMALL),
        _NOT_FINITE,
        *_LONG,
        sample(fixed([100, 101])).but(
            dtypes=["int8"], differs="MXNet's sum of integers wraps before it is divided; remx adds in int64."
        ),
    ],
    refused=_REFUSED,
    dtypes=NUMBERS,
)

_WITH_NAN = sample(fixed([[1.5, nan, 2], [nan, nan, nan]]), axis=1).but(dtypes=FLOATS)


def _spread(reduced: Any, x: Any, axis: Any = None, exclude: bool = False, **_: Any) -> Any:
    return reduced.reshape(np.sum(x, _axes(x, axis, exclude), keepdims=True).shape)


case(
    "nansum",
    _over_axes(np.nansum),
    samples=[*_every_way(_SMALL), _OF_NOTHING, _INFINITE_SUM, _WITH_NAN, *_LONG],
    refused=_REFUSED,
    dtypes=NUMBERS,
)

_PRODUCTS = [
    *_every_way(values(2, 3, 2, low=-1.3, high=1.3)),
    _OF_NOTHING,
    _NOT_FINITE,
    sample(fixed([[2, 0, 3], [0, 2, 0]]), axis=1).but(
        differs="MXNet's gradient at a factor of 0 is NaN; remx gives the product of the other factors."
    ),
]
case("prod", _over_axes(np.prod), samples=_PRODUCTS, refused=_REFUSED, dtypes=NUMBERS)
case("nanprod", _over_axes(np.nanprod), samples=[*_PRODUCTS, _WITH_NAN], refused=_REFUSED, dtypes=NUMBERS)

for _name, _extreme in (("max", _over_axes(np.max)), ("min", _over_axes(np.min))):
    case(
        _name,
        _extreme,
        samples=[*_every_way(_SMALL), _NOT_FINITE, sample(fixed([[3, 3, 1], [1, 2, 1]]), axis=1)],
        refused=[*_REFUSED, _OF_NOTHING],
        dtypes=NUMBERS,
        gradient=lambda head, x, extreme=_extreme, **attrs: np.where(
            x == _spread(extreme(x, **attrs), x, **attrs), _spread(head, x, **attrs), 0
        ),
    )


def _norm(x: Any, ord: int = 2, axis: Any = None, out_dtype: Any = None, keepdims: bool = False) -> Any:
    return np.atleast_1d(np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord))


case(
    "norm",
    _norm,
    samples=[
        *(
            sample(_SMALL, ord=order, **attrs)
            for order in (1, 2)
            for attrs in ({}, {"axis": -1}, {"axis": (0, 2), "keepdims": True})
        ),
        sample((2, 3), out_dtype="float64").but(
            dtypes=FLOATS, differs="MXNet fails when out_dtype is not the dtype of data; remx converts."
        ),
        sample(()),
        _OF_NOTHING,
        _INFINITE_SUM,
        sample(fixed([[0, 0], [3, 4]]), axis=1).but(differs=ZERO_NORM),
        sample(fixed([3e20, 4e20])).but(dtypes=["float32"]),
        sample(fixed([3e-30, 4e-30])).but(dtypes=["float32"], gradient=False),
        sample(fixed([3000, 4000])).but(dtypes=["float16"]),
        sample(positive(3000)).but(dtypes=FLOATS),
    ],
    refused=[*_REFUSED, sample((2, 3), ord=3)],
    dtypes=NUMBERS,
    result=lambda checked, out_dtype=None, **attrs: out_dtype or checked,
    differs=dict.fromkeys(INTEGERS, "MXNet rounds each term of an integer norm; remx only the result."),
)


def _moments(x: Any, axes: Any = None, keepdims: bool = False) -> Any:
    centre = x.mean(axes, keepdims=True).astype(x.dtype)
    return x.mean(axes, keepdims=keepdims), np.mean((x - centre) ** 2, axes, keepdims=keepdims)


case(
    "moments",
    _moments,
    samples=[
        sample(_SMALL, axes=(0, 2)),
        sample(_SMALL, axes=(-1,), keepdims=True),
        sample(_SMALL).but(differs="MXNet refuses a call without axes; remx reduces all of them."),
        sample(fixed([10000, 10002, 10004]), axes=(0,)).but(dtypes=["float32"], gradient=False),
        sample(positive(3000), axes=(0,)).but(dtypes=FLOATS),
    ],
    refused=[sample((2, 3), axes=(2,))],
    dtypes=NUMBERS,
)

case(
    "_contrib_allclose",
    lambda a, b, equal_nan=True, **attrs: np.allclose(a, b, equal_nan=equal_nan, **attrs),
    samples=[
        item.but(np_shape=True)
        for item in [
            sample(fixed([1, 2]), fixed([1, 2])),
            sample(fixed([1, 2]), fixed([1, 3])),
            sample(fixed([8, 2]), fixed([10, 2]), rtol=0.22),
            sample(fixed([10, 2]), fixed([8, 2]), rtol=0.22),
            sample(fixed([10, 2]), fixed([8, 2]), atol=2.5),
            sample(fixed([nan, inf]), fixed([nan, inf])).but(dtypes=FLOATS),
            sample(fixed([nan]), fixed([nan]), equal_nan=False).but(dtypes=FLOATS),
            sample((0,), (0,)),
        ]
    ],
    refused=[sample((2,), (3,))],
    dtypes=NUMBERS,
    result="uint8",
    differentiable=False,
)
