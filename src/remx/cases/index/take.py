"""Looking up along one axis."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, NUMBERS, case, constant, indices, sample

_OUTSIDE = constant([-1, 1.7, 5, -4], "float32")
_OFTEN = indices(6000, below=2)


def _places(index: Any, size: int, mode: str = "clip") -> Any:
    return (np.trunc(index) % size if mode == "wrap" else np.clip(index, 0, size - 1)).astype("int64")


case(
    "take",
    lambda x, index, axis=0, mode="clip": x.take(_places(index, x.shape[axis], mode), axis),
    samples=[
        sample((4, 2), indices(2, 3, below=4)),
        sample((2, 3, 2), indices(4, below=3, dtype="int32"), axis=1, mode="raise"),
        sample((2, 3), indices(2, 2, below=3, dtype="uint8"), axis=-1),
        sample((3, 2), _OUTSIDE),
        sample((3, 2), _OUTSIDE, mode="wrap"),
        sample((3,), constant([1e30, -1e30], "float32")).but(
            differs="MXNet clips an index too large for an integer to the first item; remx to the last."
        ),
        sample((3, 2), indices(below=3)),
        sample((3, 2), indices(0, below=3)),
        sample((2, 1), _OFTEN).but(dtypes=["float16"]),
    ],
    refused=[
        sample((3, 2), constant([3], "float32"), mode="raise"),
        sample((3, 2), constant([-1], "float32"), mode="raise"),
        sample((0, 2), indices(2, below=1)),
        sample((3, 2), indices(2, below=1), axis=2),
    ],
    dtypes=ALL,
)

case(
    "Embedding",
    lambda index, weight, **attrs: weight[_places(index, len(weight))],
    samples=[
        sample(indices(2, 3, below=4), (4, 2), input_dim=4, output_dim=2),
        sample(indices(3, below=4, dtype="int64"), (4, 1), input_dim=4, output_dim=1),
        sample(_OUTSIDE, (3, 2), input_dim=3, output_dim=2),
        sample(indices(0, 2, below=3), (3, 2), input_dim=3, output_dim=2),
        sample(_OFTEN, (2, 1), input_dim=2, output_dim=1).but(dtypes=["float16"]),
    ],
    refused=[
        sample(indices(2, below=3), (3, 2), input_dim=4, output_dim=2),
        sample(indices(2, below=3), (3, 2), input_dim=3, output_dim=0),
    ],
    dtypes=NUMBERS,
)


def _pick(x: Any, index: Any, axis: int = -1, keepdims: bool = False, mode: str = "clip") -> Any:
    lines = np.moveaxis(x, axis, -1)
    places = _places(index, x.shape[axis], mode).reshape(lines.shape[:-1])
    out = np.array([lines[at][places[at]] for at in np.ndindex(places.shape)]).reshape(places.shape)
    return np.expand_dims(out, axis) if keepdims else out


case(
    "pick",
    _pick,
    samples=[
        sample((2, 3), indices(2, below=3)),
        sample((2, 3, 2), indices(2, 1, 2, below=3, dtype="int32"), axis=1),
        sample((3, 2), indices(2, below=3), axis=0, keepdims=True),
        sample((3,), indices(1, below=3)),
        sample((4, 3), _OUTSIDE),
        sample((4, 3), _OUTSIDE, mode="wrap"),
        sample((0, 3), indices(0, below=3)),
    ],
    refused=[
        sample((2, 3), indices(3, below=2)),
        sample((2, 3), indices(2, below=2), axis=None),
        sample((2, 3), indices(2, below=2), axis=2),
        sample((2, 0), indices(2, below=1)),
    ],
    dtypes=ALL,
)

case(
    "batch_take",
    _pick,
    samples=[
        sample((2, 3), indices(2, below=3, dtype="int32")).but(gradient=False),
        sample((3, 2), constant([-1, 1, 5], "int32")).but(gradient=False),
    ],
    refused=[sample((2, 3), indices(3, below=2)), sample((2, 3, 2), indices(2, below=2))],
    dtypes=ALL,
)

case(
    "_contrib_boolean_mask",
    lambda x, mask, axis=0: x.compress(mask != 0, axis),
    samples=[
        sample((4, 2), constant([0, 0.5, -1, 0], "float32")),
        sample((3,), constant([1, 0, 1], "int32")),
        sample((2, 3), constant([1, 0, 1], "float32"), axis=1).but(
            differs="MXNet refuses any axis but 0; remx accepts all."
        ),
        sample((2, 3), constant([0, 0], "float32")).but(np_shape=True),
    ],
    refused=[sample((3, 2), constant([1, 0], "float32")), sample((2, 2), constant([[1], [0]], "float32"))],
    dtypes=ALL,
)


def _one_hot(index: Any, depth: int, on_value: float = 1, off_value: float = 0, **_: Any) -> Any:
    return np.where(np.trunc(index)[..., None] == np.arange(depth), on_value, off_value)


case(
    "one_hot",
    _one_hot,
    samples=[
        sample(indices(2, 3, below=4, dtype=None), depth=4),
        sample(indices(3, below=3, dtype=None), depth=3, on_value=8, off_value=-1, dtype="int32"),
        sample(_OUTSIDE, depth=3, on_value=0.5, off_value=0.25, dtype="float16"),
        sample(indices(below=2), depth=2),
        sample(indices(2, below=2), depth=0).but(np_shape=True),
    ],
    refused=[sample((2,), depth=-1), sample((2,))],
    dtypes=NUMBERS,
    result=lambda checked, dtype="float32", **attrs: dtype,
    differentiable=False,
)

case(
    "_onehot_encode",
    lambda index, like: _one_hot(index, like.shape[1]),
    samples=[sample(constant([2, 0, 7]), (3, 4))],
    refused=[sample((2,), (3, 4)), sample((3,), (3,))],
    dtypes=NUMBERS,
    differentiable=False,
)
