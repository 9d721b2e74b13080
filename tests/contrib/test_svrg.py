import numpy as np
import pytest

import mxnet as mx
from mxnet.contrib.svrg_optimization.svrg_module import SVRGModule

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(32, 3)), RANDOM.normal(size=(32, 1))


@pytest.mark.parametrize("devices", [1, 2])
def test_it_reaches_the_least_squares_solution_at_a_constant_rate(devices):
    line = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1, no_bias=True, name="line")
    graph = mx.sym.LinearRegressionOutput(line, name="softmax")
    module = SVRGModule(graph, context=[mx.cpu(i) for i in range(devices)], update_freq=1)
    data = mx.io.NDArrayIter(X.astype("float32"), Y.astype("float32"), batch_size=4)
    module.fit(data, eval_metric="mse", optimizer_params={"learning_rate": 0.15}, num_epoch=20)
    # Plain SGD keeps moving with each batch's noise, by about 0.1 here.
    got = module.get_params()[0]["line_weight"].asnumpy()
    np.testing.assert_allclose(got, np.linalg.lstsq(X, Y, rcond=None)[0].T, atol=1e-4)
