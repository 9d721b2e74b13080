"""Operators that search, count, move or invert another way once their input is larger than any case's."""

import itertools

import numpy as np
import pytest

import mxnet as mx


@pytest.mark.parametrize("is_ascend", [False, True])
@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("length", [7, 4096, 4223])
@pytest.mark.parametrize("with_nan", [False, True])
def test_topk_is_the_start_of_a_stable_sort(with_nan, length, k, is_ascend):
    random = np.random.default_rng(0)
    x = random.integers(0, length // 2, (4, 10, length)).astype("float32")
    x[0, :, -1], x[1, :, -2] = length, -1
    if with_nan:
        x[:, ::2, random.integers(0, length, 2)] = np.nan
    keys = np.nan_to_num(x, nan=np.inf)
    wanted = np.argsort(keys if is_ascend else -keys, kind="stable")[..., :k]
    np.testing.assert_array_equal(mx.nd.topk(mx.nd.array(x), k=k, is_ascend=is_ascend).asnumpy(), wanted)


def test_histogram_of_many_values():
    x = np.random.default_rng(0).integers(-20, 120, 50_000).astype("float32")
    x[:3] = np.nan, np.inf, -np.inf
    counts, _ = mx.nd.histogram(mx.nd.array(x), bins=25, range=(0, 100))
    np.testing.assert_array_equal(counts.asnumpy(), np.histogram(x[3:], 25, (0, 100))[0])


def test_inverse_of_many_matrices():
    x = np.random.default_rng(0).normal(size=(2, 50, 19, 19))
    result = mx.nd.linalg.inverse(mx.nd.array(x, dtype="float64")).asnumpy()
    np.testing.assert_allclose(result @ x, np.broadcast_to(np.eye(19), x.shape), atol=1e-9)
    x[1, 7, :, 3] = 0
    with pytest.raises(mx.MXNetError, match="singular"):
        mx.nd.linalg.inverse(mx.nd.array(x))


@pytest.mark.parametrize("start", [0, 2**23 - 1000, 2**24 - 1000])
def test_unravel_index_is_exact_up_to_the_last_whole_float(start):
    places, shape = start + np.arange(1000), (2**20, 7, 3)
    result = mx.nd.unravel_index(mx.nd.array(places), shape=shape).asnumpy()
    np.testing.assert_array_equal(result, np.unravel_index(places, shape))


@pytest.mark.parametrize("shape", [(3, 17, 33, 21), (1, 190, 1, 201)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_order_of_axes(shape, dtype):
    x = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
    for axes in itertools.permutations(range(4)):
        np.testing.assert_array_equal(
            mx.nd.array(x, dtype=dtype).transpose(axes).asnumpy(), x.transpose(axes)
        )
