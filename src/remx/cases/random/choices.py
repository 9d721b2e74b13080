"""Random integers, categories and orders."""

from typing import Any

import numpy as np

from remx.cases.model import ALL, case, constant, fixed, sample
from remx.cases.notes import NEWER
from remx.cases.random.statistics import assert_follows, assert_share, assert_uncorrelated


def _integers(outputs: Any, low: int, high: int, shape: Any, dtype: str) -> None:
    assert outputs[0].shape == shape
    above = outputs[0].ravel().astype(object) - low  # exact, as Python's integers
    span = high - low
    assert all(0 <= value < span for value in above), "a draw is out of range"
    if above.size:
        assert_share(above < span // 3, span // 3 / span)
        assert_share(above == span - 1, 1 / span)
        assert_share(above % 2 == 1, span // 2 / span)


case(
    "_random_randint",
    None,
    samples=[
        sample(low=-3, high=4, shape=(2, 1500)),
        sample(low=5, high=6, shape=(3,)),
        sample(low=-(2**31), high=2**31 - 1, shape=(3000,)),
        *(
            sample(low=low, high=high, shape=(3000,)).but(dtypes=["int64"])
            for low, high in [(2**62 + 1, 2**62 + 4), (0, 3 * 2**61), (-(2**63) + 1, 2**62)]
        ),
        sample(low=0, high=10**6, shape=()).but(np_shape=True),
        sample(low=0, high=10**6, shape=(0,)).but(np_shape=True),
    ],
    refused=[
        sample(low=3, high=3, shape=(2,)),
        sample(low=0, high=2**31 + 1, shape=(2,), dtype="int32"),
        sample(low=0, high=3, shape=(2,), dtype="float32"),
    ],
    dtypes=["int32", "int64"],
    dtype_attribute="dtype",
    verify=_integers,
    differentiable=False,
)


def _certain(data: Any, shape: Any = (), get_prob: bool = False, dtype: str = "int32") -> Any:
    """Rows with one possible category have a fixed result, so that the gradient is checked on them."""
    if data.size and (np.count_nonzero(data > 1e-3, axis=-1) > 1).any():
        return None
    spread = np.ones(data.shape[:-1] + shape).T
    outputs = (spread * data.argmax(-1).T).T, (spread * np.log(data.max(-1)).T).T
    return outputs[: 1 + get_prob]


def _categories(
    outputs: Any, data: Any, shape: Any = (), get_prob: bool = False, dtype: str = "int32"
) -> None:
    assert outputs[0].shape == data.shape[:-1] + shape
    for place in np.ndindex(data.shape[:-1]):
        row, drawn = data[place], outputs[0][place].astype(int)
        assert np.isin(drawn, np.flatnonzero(row)).all(), "an impossible category was drawn"
        for category, weight in enumerate(row):
            assert_share(drawn == category, weight / row.sum())
        if get_prob:
            np.testing.assert_allclose(outputs[1][place], np.log(row[drawn]), rtol=1e-3)


_ROWS = constant([[0.5, 0, 0.125, 0.375, 0], [0, 0.25, 0.25, 0.25, 0.25]])
for _name in ("_sample_multinomial", "_sample_categorical"):
    case(
        _name,
        _certain,
        samples=[
            sample(_ROWS, shape=(2, 1000), get_prob=True),
            sample(_ROWS, dtype="float32"),
            sample(constant([1, 3]), shape=(2000,), dtype="uint8"),
            sample(fixed([[0, 1, 0], [1, 0, 0]]), shape=(3,), get_prob=True),
            sample(fixed([0, 0, 1])),
            sample((0, 3), shape=(2,)),
        ],
        refused=[
            *(sample(constant(row)) for row in ([0, 0], [-1, 2], [float("nan"), 1])),
            sample(constant(np.ones(300)), dtype="uint8"),
            sample((2, 0)),
        ],
        verify=_categories,
        result=lambda checked, dtype="int32", get_prob=False, shape=(): [dtype, checked][: 1 + get_prob],
        differs={"all": NEWER} if _name == "_sample_categorical" else {},
    )


def _zipfian(outputs: Any, range_max: int, shape: Any) -> None:
    classes, tries = outputs
    assert classes.shape == shape and tries.shape == shape[:1]
    assert all(len(set(row)) == shape[1] for row in classes), "a class repeats"
    assert classes.min() >= 0 and classes.max() < range_max and tries.min() >= shape[1]
    assert_follows(classes[:, 0], lambda c: np.log(np.floor(c) + 2) / np.log(range_max + 1))
    if shape[1] == 2:
        chances = np.diff(np.log(np.arange(1, range_max + 2))) / np.log(range_max + 1)
        assert_share(tries > 2, (chances**2).sum())


case(
    "_sample_unique_zipfian",
    None,
    samples=[sample(range_max=20, shape=(3000, 2)), sample(range_max=12, shape=(3, 12))],
    refused=[sample(range_max=3, shape=(1, 4)), sample(range_max=3, shape=(2,))],
    dtypes=["int64"],
    verify=_zipfian,
    differentiable=False,
)


def _shuffled(outputs: Any, data: Any) -> None:
    assert sorted(outputs[0].tolist()) == sorted(data.tolist()), "the items changed"
    if len(data) > 100:
        assert_uncorrelated(outputs[0], data)
        assert_uncorrelated(outputs[0][1:], outputs[0][:-1])


case(
    "_shuffle",
    None,
    samples=[sample(constant(np.arange(1000) // 10)).but(dtypes=ALL[:-1]), sample((6, 2, 3)), sample((0, 2))],
    refused=[sample(constant([1, 2], "int16"))],
    dtypes=ALL,
    verify=_shuffled,
    differentiable=False,
)
