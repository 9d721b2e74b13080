import numpy as np
import pytest
import torch

import mxnet as mx
from remx.core import dtypes


@pytest.mark.parametrize("is_native", [False, True])
def test_convolution_stays_in_bfloat16_where_the_cpu_has_it(is_native, monkeypatch):
    seen, convolution = [], torch.convolution
    monkeypatch.setattr(dtypes, "has_native_bfloat16", lambda: is_native)
    monkeypatch.setattr(torch, "convolution", lambda x, *rest: seen.append(x.dtype) or convolution(x, *rest))
    x, weight = mx.nd.ones((1, 2, 4, 4)).astype("bfloat16"), mx.nd.ones((3, 2, 3, 3)).astype("bfloat16")
    weight.attach_grad()
    with mx.autograd.record():
        y = mx.nd.Convolution(x, weight, kernel=(3, 3), num_filter=3, no_bias=True)
    y.backward()
    assert set(seen) == {torch.bfloat16 if is_native else torch.float32}
    np.testing.assert_array_equal(y.astype("float32").asnumpy(), np.full((1, 3, 2, 2), 18))
    np.testing.assert_array_equal(weight.grad.astype("float32").asnumpy(), np.full(weight.shape, 4))
