"""Outside NumPy shape semantics, 0 and () mean unknown."""

import pytest

import mxnet as mx


@pytest.mark.parametrize("shape", [(), (2, 0)])
@pytest.mark.parametrize("make", [mx.nd.zeros, mx.nd.ones])
def test_zeros_and_ones_need_a_known_shape(make, shape):
    with pytest.raises(mx.MXNetError, match="unknown"):
        make(shape)
    with mx.np_shape():
        assert make(shape).shape == shape
