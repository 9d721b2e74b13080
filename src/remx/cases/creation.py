"""Operators that make an array from their attributes, or from the shape of another."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, FLOATS, NUMBERS, case, sample

_HALF_FRACTIONS = "For float16, MXNet drops the fractions of start and step; remx keeps them."
_SHAPES = [
    sample(shape=(2, 3)),
    sample(shape=4),
    sample(shape=(0, 2)).but(np_shape=True),
    sample(shape=()).but(np_shape=True),
]
_BAD_SHAPES = [sample(shape=(2, -3)), sample(shape=(2, 0)), sample(shape=(2.5,))]

for _name, _make in (("_zeros", np.zeros), ("_ones", np.ones)):
    case(
        _name,
        lambda shape, dtype, make=_make: make(shape),
        samples=_SHAPES,
        refused=_BAD_SHAPES,
        dtypes=ALL,
        dtype_attribute="dtype",
    )

case(
    "_full",
    lambda shape, value, dtype: np.full(shape, value),
    samples=[
        *(item.but(attrs={**item.attrs, "value": 2.75}) for item in _SHAPES),
        sample(shape=2, value=float("-inf")).but(dtypes=["float32", "float16"]),
        sample(shape=2, value=2**53 + 1).but(
            dtypes=["int64"], differs="MXNet rounds an integer value above 2**53; remx keeps it exact."
        ),
    ],
    refused=[sample(shape=2), sample(shape=(2, -3), value=1), sample(shape=2, value="nan", dtype="int32")],
    dtypes=ALL,
    dtype_attribute="dtype",
)

case(
    "_zeros_without_dtype",
    lambda shape: np.zeros(shape),
    samples=[sample(shape=(2, 3)).but(differs="With no dtype to infer, MXNet fails; remx gives float32.")],
    refused=[*_BAD_SHAPES, sample(shape=2, dtype=99)],
    dtypes=["float32"],
)

case(
    "_set_value",
    lambda src, shape, dtype: np.full(shape, src),
    samples=[sample(src=3, shape=(2, 3))],
    refused=[sample(src=3), sample(shape=2)],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
    differs={"all": "MXNet can only fill `out`; remx also takes a shape and makes a new array."},
)


def _arange(start: float, dtype: str, stop: Any = None, step: float = 1, repeat: int = 1) -> Any:
    terms = np.arange(start) if stop is None else np.arange(start, stop, step)
    if "int" in dtype and stop is not None:
        terms = int(start) + int(step) * np.arange(len(terms))
    return np.repeat(terms, repeat)


case(
    "_arange",
    _arange,
    samples=[
        sample(start=5),
        sample(start=2, stop=11, step=3, repeat=2),
        sample(start=9, stop=0, step=-2),
        sample(start=1.5, stop=9, step=2.25).but(differs=_HALF_FRACTIONS),
        sample(start=0, stop=1, step=0.1).but(dtypes=["float32", "float64"]),
        sample(start=3, stop=3).but(np_shape=True),
        sample(start=2**53 + 1, stop=2**53 + 4).but(
            dtypes=["int64"], differs="MXNet rounds integer bounds above 2**53; remx keeps them exact."
        ),
    ],
    refused=[
        sample(start=0, stop=4, step=0),
        sample(start=4, stop=1),
        sample(start=0, stop=float("inf")),
        sample(start=3, repeat=0),
    ],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
)

case(
    "_linspace",
    lambda dtype, **attrs: np.linspace(**attrs),
    samples=[
        sample(start=1, stop=8, num=5),
        sample(start=9, stop=2, num=4, endpoint=False),
        sample(start=2, stop=5, num=1),
        sample(start=2, stop=5, num=0).but(np_shape=True),
    ],
    refused=[sample(start=0, stop=1), sample(start=0, stop=1, num=-1)],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
)

case(
    "_eye",
    lambda N, dtype, M=0, k=0: np.eye(N, M or N, k),
    samples=[sample(N=3), sample(N=2, M=4, k=1), sample(N=4, M=2, k=-1), sample(N=2, k=5)],
    refused=[sample(N=-1), sample(M=2)],
    dtypes=NUMBERS,
    dtype_attribute="dtype",
)


def _arange_like(x: Any, start: float = 0, step: float = 1, repeat: int = 1, axis: Any = None) -> Any:
    counts = np.arange(x.size).reshape(x.shape) if axis is None else np.arange(x.shape[axis])
    return start + step * (counts // repeat)


case(
    "_contrib_arange_like",
    _arange_like,
    samples=[
        sample((2, 3)),
        sample((3, 3), start=1, step=2, repeat=2),
        sample((2, 5), axis=-1, start=0.5, step=-0.25).but(dtypes=FLOATS, differs=_HALF_FRACTIONS),
        sample((0, 2)),
    ],
    refused=[sample((2, 3), axis=2), sample((2, 3), repeat=0)],
    dtypes=NUMBERS,
    differentiable=False,
)

for _name, _measure in (
    ("shape_array", lambda x: np.array(x.shape, "int64")),
    ("size_array", lambda x: np.array([x.size])),
):
    case(
        _name,
        _measure,
        samples=[sample((2, 3, 4)), sample((5,)), sample((0, 2)), sample(())],
        refused=[sample()],
        dtypes=ALL,
        result="int64",
        differentiable=False,
    )

case(
    "_contrib_index_array",
    lambda x, axes=slice(None): np.moveaxis(np.indices(x.shape), 0, -1)[..., axes],
    samples=[sample((2, 3, 2)), sample((2, 3, 4), axes=(-1, 0, 0)), sample((0, 2)), sample(())],
    refused=[sample((2, 3), axes=(2,))],
    dtypes=NUMBERS,
    result="int64",
    differentiable=False,
)
