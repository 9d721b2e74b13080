"""Rectangular parts of an array."""

from typing import Any

from remx.cases.model import ALL, NUMBERS, case, sample, values
from remx.cases.notes import NO_GRADIENT


def _index(begin: Any, end: Any, step: Any = None) -> Any:
    return tuple(map(slice, begin, end, step or [None] * len(begin)))


_WINDOWS: list[tuple[Any, dict[str, Any]]] = [
    ((2, 4), {"begin": (1,), "end": (3,)}),
    ((3, 2), {"begin": (None, -3), "end": (9, -1)}),
    ((2, 2), {"begin": (None, 3), "end": (None, 0), "step": (2, -2)}),
    ((3, 4), {"begin": (None, None), "end": (None, None), "step": (-1, None)}),
]
_BAD_WINDOWS: list[dict[str, Any]] = [
    {"begin": (0,), "end": (1, 1)},
    {"begin": (0,), "end": (2,), "step": (0,)},
    {"begin": (0, 0, 0), "end": (1, 1, 1)},
]

case(
    "slice",
    lambda x, **window: x[_index(**window)],
    samples=[
        *(sample((3, 4), **window) for _, window in _WINDOWS),
        sample((3, 4), begin=(2,), end=(1,)).but(np_shape=True),
        sample((0, 4), begin=(None, 1), end=(None, None), step=(-1, 1)),
    ],
    refused=[sample((3, 4), **window) for window in _BAD_WINDOWS],
    dtypes=ALL,
)


def _assigned(x: Any, part: Any, **window: Any) -> Any:
    out = x.copy()
    out[_index(**window)] = part
    return out


case(
    "_slice_assign",
    _assigned,
    samples=[sample((3, 4), shape, **window) for shape, window in _WINDOWS],
    refused=[
        sample((3, 4), (1, 4), begin=(0,), end=(2,)),
        *(sample((3, 4), (1, 1), **window) for window in _BAD_WINDOWS),
    ],
    dtypes=ALL,
    differs={"float32": NO_GRADIENT},
)

case(
    "_slice_assign_scalar",
    lambda x, scalar=0, **window: _assigned(x, scalar, **window),
    samples=[
        sample((3, 4), begin=(1,), end=(2,)),
        *(sample((3, 4), scalar=7.5, **window) for _, window in _WINDOWS),
    ],
    refused=[sample((3, 4), **window) for window in _BAD_WINDOWS],
    dtypes=ALL,
    differs={"float32": NO_GRADIENT},
)

case(
    "slice_axis",
    lambda x, axis, begin, end: x.swapaxes(0, axis)[begin:end].swapaxes(0, axis),
    samples=[
        sample((3, 4), axis=0, begin=1, end=3),
        sample((2, 4, 2), axis=1, begin=-3, end=-1),
        sample((3, 4), axis=-1, begin=2, end=None),
        sample((0, 4), axis=1, begin=1, end=2),
    ],
    refused=[
        *(sample((3, 4), axis=0, begin=begin, end=end) for begin, end in [(0, 4), (1, 1), (2, 1), (-4, 2)]),
        sample((3, 4), axis=2, begin=0, end=1),
    ],
    dtypes=ALL,
)


def _slice_like(x: Any, like: Any, axes: Any = None) -> Any:
    chosen = [axis % x.ndim for axis in axes or range(x.ndim)]
    return x[tuple(slice(like.shape[axis] if axis in chosen else None) for axis in range(x.ndim))]


case(
    "slice_like",
    _slice_like,
    samples=[
        sample((3, 4), (2, 3)),
        sample((3, 4, 2), values(5, 2, dtype="int32"), axes=(1,)),
        sample((3, 4), (1, 2, 1), axes=(0, -1)),
        sample((3, 4), (0, 2)),
    ],
    refused=[sample((3, 4), (2, 5)), sample((3, 4), (2,)), sample((3, 4), (2,), axes=(1,))],
    dtypes=ALL,
)


def _crop(x: Any, like: Any = None, offset: Any = (0, 0), h_w: Any = None, center_crop: bool = False) -> Any:
    for axis, start, size in zip((2, 3), offset, h_w or like.shape[2:]):
        first = (x.shape[axis] - size) // 2 if center_crop else start
        x = x.take(range(first, first + size), axis)
    return x


case(
    "Crop",
    _crop,
    samples=[
        sample((2, 1, 4, 5), h_w=(2, 3), offset=(2, 1)),
        sample((1, 2, 4, 5), h_w=(1, 3), center_crop=True),
        sample((1, 2, 4, 5), (1, 1, 3, 2), offset=(1, 0)),
    ],
    refused=[
        sample((1, 1, 4, 4)),
        sample((1, 4, 4), h_w=(2, 2)),
        sample((1, 1, 4, 4), h_w=(3, 3), offset=(2, 0)),
        sample((1, 1, 4, 4), (1, 1, 5, 2), center_crop=True),
    ],
    dtypes=NUMBERS,
)
