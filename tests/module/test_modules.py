import logging

import numpy as np
import pytest

import mxnet as mx

X = np.random.RandomState(0).randn(6, 3).astype(np.float32)
Y = X @ np.array([1, -2, 3], np.float32)
SGD = {"learning_rate": 0.1, "momentum": 0.5}
TWO = [mx.cpu(0), mx.cpu(1)]


def linear(data=None):
    return mx.sym.FullyConnected(
        mx.sym.var("data") if data is None else data, num_hidden=1, no_bias=True, name="fc"
    )


def regression(data=None):
    return mx.sym.LinearRegressionOutput(linear(data), name="softmax")


def descended(steps):
    weight, velocity = np.zeros(3), 0
    for _ in range(steps):
        velocity = 0.5 * velocity - 0.1 * (X @ weight - Y) @ X / len(X)
        weight = weight + velocity
    return weight


def fit(module, epochs, **options):
    data = mx.io.NDArrayIter(X, Y, 6)
    module.fit(
        data, None, "mse", optimizer_params=SGD, initializer=mx.init.Zero(), num_epoch=epochs, **options
    )
    return module


def assert_weight(module, expected):
    np.testing.assert_allclose(module.get_params()[0]["fc_weight"].asnumpy()[0], expected, atol=1e-5)


@pytest.mark.parametrize("in_store", "01")
@pytest.mark.parametrize(("context", "kvstore"), [(mx.cpu(), "local"), (TWO, "local"), (TWO, "teststore")])
def test_training_resumes_from_a_checkpoint(context, kvstore, in_store, tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_UPDATE_ON_KVSTORE", in_store)
    module = mx.mod.Module(regression(), context=context)
    fit(
        module,
        2,
        kvstore=kvstore,
        epoch_end_callback=mx.callback.module_checkpoint(module, tmp_path / "m", 2, True),
    )
    assert_weight(module, descended(2))
    resumed = mx.mod.Module.load(tmp_path / "m", 2, True, context=context)
    with pytest.warns(UserWarning, match="already initialized"):
        fit(resumed, 4, begin_epoch=2, kvstore=kvstore)
    assert_weight(resumed, descended(4))


def test_assigned_parameters_outlast_the_stores_copy():
    module = fit(mx.mod.Module(regression(), context=TWO), 1)
    module.set_params({"fc_weight": mx.nd.array([[1, -2, 3]])}, {})
    module.forward_backward(mx.io.NDArrayIter(X, Y, 6).next())
    module.update()
    assert_weight(module, [1, -2, 3] + 0.5 * descended(1))


@pytest.mark.parametrize("context", [mx.cpu(), TWO])
def test_prediction_reshapes_and_drops_padding(context):
    module = fit(mx.mod.Module(regression(), context=context), 1)
    for data in (mx.io.NDArrayIter(X, Y, 4), mx.io.NDArrayIter(X, None, 8), X, mx.io.NDArrayIter(X, Y, 6)):
        np.testing.assert_allclose(module.predict(data).asnumpy().ravel(), X @ descended(1), atol=1e-5)
    with pytest.raises(mx.MXNetError, match="fc_weight"):
        module.predict(np.ones((6, 5)))
    score = module.score(mx.io.NDArrayIter(X, Y, 6), "mse")[0][1]
    assert score == pytest.approx(np.mean((X @ descended(1) - Y) ** 2), rel=1e-4)


def test_buckets_share_weights_and_momentum(tmp_path):
    def generate(_):
        return regression(mx.sym.mean(mx.sym.var("data"), axis=1)), ["data"], ["softmax_label"]

    module = mx.mod.BucketingModule(generate, 3)
    module.bind([("data", (6, 3, 3))], [("softmax_label", (6,))])
    module.init_params(mx.init.Zero())
    module.init_optimizer(optimizer_params=SGD)
    for key in (2, 3, 1):
        data = mx.nd.array(np.repeat(X[:, None], key, 1))
        shapes = [("data", data.shape)], [("softmax_label", (6,))]
        module.forward_backward(mx.io.DataBatch([data], [mx.nd.array(Y)], 0, None, key, *shapes))
        module.update()
    assert_weight(module, descended(3))
    module.save_checkpoint(tmp_path / "m", 1)
    assert_weight(mx.mod.BucketingModule.load(tmp_path / "m", 1, generate, 3), descended(3))


def test_a_chain_with_a_python_loss():
    chain = mx.mod.SequentialModule().add(mx.mod.Module(linear(), label_names=None))
    loss = mx.mod.PythonLossModule(grad_func=lambda scores, labels: scores - labels.reshape(-1, 1))
    assert_weight(fit(chain.add(loss, take_labels=True, auto_wiring=True), 2), descended(2))


def test_feed_forward(tmp_path):
    options = {"num_epoch": 2, "initializer": mx.init.Zero(), "eval_metric": "mse", **SGD}
    mx.model.FeedForward.create(regression(), X, Y, **options).save(tmp_path / "m")
    model = mx.model.FeedForward.load(tmp_path / "m", 2, numpy_batch_size=4)
    np.testing.assert_allclose(model.predict(X).ravel(), X @ descended(2), atol=1e-5)


def test_the_executor_manager_splits_gradients():
    data, symbol = mx.io.NDArrayIter(X, Y, 6), regression()
    manager = mx.executor_manager.DataParallelExecutorManager(
        symbol, TWO, data, symbol.list_arguments(), ["fc_weight"], [], [1, 2]
    )
    manager.load_data_batch(data.next())
    manager.forward(True)
    manager.backward()
    found = [grad.asnumpy()[0] for grad in manager.grad_arrays[0]]
    np.testing.assert_allclose(found, [-Y[:2] @ X[:2], -Y[2:] @ X[2:]], atol=1e-4)


def test_monitor_and_metric_logs(caplog):
    caplog.set_level(logging.INFO)
    monitor = mx.mon.Monitor(1, lambda x: mx.nd.array([x.size]), "fc_output")
    fit(mx.mod.Module(regression()), 1, monitor=monitor, batch_end_callback=mx.callback.log_train_metric(1))
    assert caplog.messages[0].split() == ["Batch:", "1", "fc_output", "6.0"]
    name, value = caplog.messages[1].split("=")
    assert (name, float(value)) == ("Iter[0] Batch[0] Train-mse", pytest.approx(np.mean(Y**2), rel=1e-5))


def test_a_file_without_roles_is_no_checkpoint(tmp_path):
    mx.nd.save(tmp_path / "m-0000.params", {"weight": mx.nd.ones(1)})
    with pytest.raises(mx.MXNetError, match=r"m-0000\.params is not a checkpoint"):
        mx.model.load_params(tmp_path / "m", 0)
