import os

import numpy as np
import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    """These tests are about conversion, and compiling the reference would be most of their time."""
    monkeypatch.setattr("remx.core.settings.compile", False)


@pytest.fixture(scope="session")
def run_onnx():
    """A function from a file or its bytes, and named inputs, to ONNX Runtime's outputs."""
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4

    def run(model, **inputs):
        feed = {name: np.asarray(x) for name, x in inputs.items()}
        return onnxruntime.InferenceSession(model, options).run(None, feed)

    return run


@pytest.fixture
def convnet():
    """A small classifier of (n, 3, h, w) images, with statistics that are not the initial ones."""
    import mxnet as mx
    from mxnet.gluon import nn

    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"))
        net.add(nn.MaxPool2D(3, 2, ceil_mode=True), nn.GlobalAvgPool2D(), nn.Dropout(0.5), nn.Dense(5))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    with mx.autograd.train_mode():
        net(mx.nd.random.normal(1, 2, shape=(2, 3, 8, 8)))
    return net


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


@pytest.fixture
def prefix(convnet, tmp_path):
    convnet.export(tmp_path / "net")
    return str(tmp_path / "net")
