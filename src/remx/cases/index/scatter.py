"""Writing at positions."""

from typing import Any

import numpy as np

from remx.cases.index.coordinates import at
from remx.cases.model import ALL, NUMBERS, Input, case, constant, indices, positive, sample
from remx.cases.notes import NO_GRADIENT


def _places(data: Any, dtype: str = "float32") -> Input:
    return constant(data, dtype)


def _written(target: Any, items: Any, coordinates: Any) -> Any:
    out = target.astype(items.dtype)
    for position in np.ndindex(coordinates.shape[1:]):
        out[at(coordinates[:, *position])] = items[position]
    return out


def _added(items: Any, coordinates: Any, shape: Any) -> Any:
    out = np.zeros(shape, items.dtype)
    np.add.at(out, at(coordinates), items)
    return out


_OVERWRITTEN = "MXNet also gives a gradient to a value that a later one overwrites; remx gives it 0."
_WRITES = [
    sample((3,), _places([[1, 0, 2], [3, 1, 1]]), shape=(3, 4)),
    sample((2, 2, 3), _places([[[4, 0], [1, 3]]], "int32"), shape=(5, 3)),
    sample((0,), indices(2, 0, below=1), shape=(2, 2)),
]
_TWICE = sample((3, 2), _places([[1, 1, 0]]), shape=(3, 2))
_BAD_WRITES = [
    sample((1,), _places([[0], [4]]), shape=(3, 4)),
    sample((2,), _places([[0], [1]]), shape=(3, 4)),
    sample((1,), _places([[0], [1]]), shape=(3,)),
]

case(
    "scatter_nd",
    lambda items, coordinates, shape: _written(np.zeros(shape), items, coordinates),
    samples=[*_WRITES, _TWICE.but(differs=_OVERWRITTEN)],
    refused=_BAD_WRITES,
    dtypes=ALL,
)

case(
    "_backward_gather_nd",
    _added,
    samples=[
        *_WRITES,
        _TWICE,
        sample(positive(6000), indices(1, 6000, below=2), shape=(2,)).but(
            dtypes=["float16"],
            differs="MXNet adds float16 in float16, and loses terms; remx adds in float32.",
        ),
    ],
    refused=_BAD_WRITES,
    dtypes=NUMBERS,
)

case(
    "_scatter_set_nd",
    lambda target, items, coordinates, shape: _written(target, items, coordinates),
    samples=[sample(item.attrs["shape"], *item.inputs, **item.attrs) for item in (*_WRITES, _TWICE)],
    refused=[
        *(sample(item.attrs["shape"], *item.inputs, **item.attrs) for item in _BAD_WRITES),
        sample((3,), (1,), _places([[0]]), shape=(4,)),
    ],
    dtypes=ALL,
    differs={"all": "MXNet runs only with `out` set to `lhs`, and has no gradient; remx has neither limit."},
)

case(
    "_contrib_index_copy",
    lambda target, rows, items: _written(target, items, rows[None]),
    samples=[
        sample((4, 2), _places([3, 0]), (2, 2)),
        sample((3,), _places([1], "int64"), (1,)),
        sample((3, 2), _places([1, 1]), (2, 2)).but(differs=_OVERWRITTEN),
    ],
    refused=[
        sample((3, 2), _places([3]), (1, 2)),
        sample((3, 2), _places([-1]), (1, 2)),
        sample((3, 2), _places([0]), (2, 2)),
        sample((3, 2), _places([0]), (1, 3)),
    ],
    dtypes=ALL,
)

case(
    "fill_element_0index",
    lambda matrix, items, columns: _written(matrix, items, np.stack([np.arange(len(matrix)), columns])),
    samples=[sample((3, 4), (3,), indices(3, below=4))],
    refused=[sample((2, 2), (2,), _places([0, 2])), sample((2, 2), (3,), _places([0, 1]))],
    dtypes=NUMBERS,
    differs={"float32": NO_GRADIENT},
)
