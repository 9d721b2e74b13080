import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import nd
from mxnet.gluon import utils

TABLE = np.arange(20).reshape(2, 10)


@pytest.mark.parametrize(("axis", "parts"), [(1, 4), (-1, 5), (0, 3)])
def test_split_data(axis, parts):
    pieces = utils.split_data(nd.array(TABLE), parts, axis, even_split=False)
    for piece, expected in zip(pieces, np.array_split(TABLE, parts, axis), strict=True):
        assert_array_equal(piece.asnumpy(), expected)


def test_uneven_split_must_be_asked_for():
    with pytest.raises(ValueError, match=r"\(2, 10\).*3 slices"):
        utils.split_data(nd.array(TABLE), 3, batch_axis=1)


def test_split_and_load(numpy_mode):
    parts = utils.split_and_load(TABLE, [mx.cpu(1), mx.cpu(2)])
    assert [(type(part), part.ctx.device_id) for part in parts] == [(mx.np.ndarray, 1), (mx.np.ndarray, 2)]
    assert_array_equal(parts[1].asnumpy(), TABLE[1:])


@pytest.mark.parametrize("check_isfinite", [True, False])
@pytest.mark.parametrize(("limit", "factor"), [(1.3, 0.1), (20, 1)])
def test_clip_global_norm(check_isfinite, limit, factor):
    arrays = [nd.array([[3, 4]]), nd.array([12], ctx=mx.cpu(1))]
    norm = utils.clip_global_norm(arrays, limit, check_isfinite)
    assert (norm if check_isfinite else norm.asscalar()) == pytest.approx(13)
    assert_allclose(
        np.append(*(array.asnumpy() for array in arrays)), np.multiply([3, 4, 12], factor), rtol=1e-6
    )


@pytest.mark.parametrize("check_isfinite", [True, False])
def test_clipping_float16_whose_norm_is_beyond_float16(check_isfinite):
    array = nd.full((400,), 50000, dtype="float16")
    utils.clip_global_norm([array], 0.02, check_isfinite)
    assert_allclose(array.asnumpy(), 0.001, rtol=2e-3)


def test_clipping_warns_of_nan():
    with pytest.warns(UserWarning, match="nan or inf"):
        utils.clip_global_norm([nd.array([np.nan])], 1)
