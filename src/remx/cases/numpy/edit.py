"""Inserting and deleting in `mx.np`."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, constant, sample

_GRADIENT = {"float32": "np.insert and np.delete have gradients, which MXNet refuses."}


def _obj(start: Any = None, stop: Any = None, step: Any = None, int_ind: Any = None) -> Any:
    return slice(start, stop, step) if int_ind is None else int_ind


def _deleted(arr: Any, obj: Any = None, axis: int | None = None, **place: Any) -> Any:
    return np.delete(arr, _obj(**place) if obj is None else obj[obj < np.size(arr, axis)], axis)


def _inserted(arr: Any, *rest: Any, val: Any = None, axis: int | None = None, **place: Any) -> Any:
    return np.insert(arr, _obj(**place) if place else rest[-1], rest[0] if val is None else val, axis)


def _places(data: Any) -> Any:
    return constant(data, "int64")


case(
    "_npi_delete",
    _deleted,
    samples=[
        sample((3, 4), int_ind=-1, axis=0),
        sample((3, 4), start=9, step=-2),
        sample((3, 4), _places([3, 0, 3, 4]), axis=1),
        sample((2,), step=1),
    ],
    refused=[sample((3,), int_ind=3), sample((3,), int_ind=0, axis=1)],
    dtypes=ALL,
    differs=_GRADIENT,
)
case(
    "_npi_insert_scalar",
    _inserted,
    samples=[
        sample((2, 3), int_ind=4, val=1),
        sample((2, 3), (2,), int_ind=-1, axis=1),
        sample((2, 3), (4, 2), int_ind=3, axis=1),
        sample((0, 2), (2,), int_ind=0, axis=0),
    ],
    refused=[sample((2,), int_ind=3, val=1), sample((2, 3), (3,), int_ind=0, axis=1), sample((2,), val=1)],
    dtypes=ALL,
    differs=_GRADIENT,
)
case(
    "_npi_insert_slice",
    _inserted,
    samples=[
        sample((2, 3), step=-2, val=1),
        sample((2, 3), (2, 2), step=2, axis=1),
        sample((2, 3), (2, 3), start=1, stop=2, step=1, axis=0),
    ],
    refused=[sample((4,), (3,), step=2)],
    dtypes=ALL,
    differs=_GRADIENT,
)
case(
    "_npi_insert_tensor",
    _inserted,
    samples=[
        sample((4,), (3,), _places([4, 1, 1])),
        sample((2, 3), (2, 1), _places([-1, 0]), axis=1),
        sample((2, 3), (2,), _places(1), axis=1).but(
            differs="np.insert takes a 0-d array of places as one integer, as NumPy does."
        ),
        sample((2, 3), _places([2, 0]), val=1, axis=0),
    ],
    refused=[sample((2,), (2,), _places([0, 3])), sample((2,), (1,), _places([[0]]))],
    dtypes=ALL,
    differs=_GRADIENT,
)
