import numpy as np

import mxnet as mx
from mxnet.optimizer import _fused


def test_a_sparse_gradient_leaves_the_dense_steps_fused(monkeypatch):
    one_by_one, run_as = [], _fused.run_as
    monkeypatch.setattr(_fused, "run_as", lambda *call: (one_by_one.append(call[2][1].stype), run_as(*call)))
    weights = [mx.nd.ones((2, 2)) for _ in range(3)]
    dense = mx.nd.array([[0, 0], [2, 4]])
    gradients = [dense, dense.tostype("row_sparse"), dense]
    _fused.run_steps(_fused.Step("sgd_update", pair, {"lr": 0.5}) for pair in zip(weights, gradients))
    assert one_by_one == ["row_sparse"]
    for weight in weights:
        np.testing.assert_array_equal(weight.asnumpy(), [[1, 1], [0, -1]])
