import numpy as np
import pytest

import mxnet as mx
import remx
from mxnet.contrib import quantization
from mxnet.gluon import nn
from remx.kernels import target
from remx.kernels.conv import multipliers


class Network(nn.HybridBlock):
    """Every integer kernel, at sizes that fill no vector."""

    def __init__(self):
        super().__init__()
        self.stem, self.body, self.head = (nn.HybridSequential() for _ in range(3))
        self.stem.add(nn.Conv2D(35, 3, 2, 1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D(3, 1, 1))
        self.body.add(nn.Conv2D(33, 3, padding=1), nn.Conv2D(35, 3, padding=1), nn.BatchNorm())
        self.head.add(
            nn.Conv2D(35, 3, padding=2, dilation=2, groups=35),
            nn.Conv2D(10, (1, 3), groups=5),
            nn.AvgPool2D(2),
            nn.Flatten(),
            nn.Dense(9, activation="relu"),
            nn.Dense(4),
        )

    def hybrid_forward(self, F, x):
        x = self.stem(x)
        return self.head(F.clip(self.body(x) + x, 0, 6))


@pytest.fixture(scope="module")
def model():
    mx.random.seed(0)
    net, x = Network(), mx.nd.array(np.random.RandomState(0).randn(3, 3, 13, 17))
    net.initialize(mx.init.Xavier(magnitude=6))
    return net, x, net(x).asnumpy()


def quantized(model, mode="naive", **options):
    batches = mx.gluon.data.DataLoader(mx.gluon.data.ArrayDataset(model[1], np.zeros(3)), 2)
    return quantization.quantize_net_v2(model[0], calib_data=batches, calib_mode=mode, **options)


def run(block, x):
    """The output, and the kernels that made it."""
    block.hybridize()
    with remx.profile() as report:
        return block(x).asnumpy(), str(report)


def interpreted(block, x):
    arrays = {name: parameter.data() for name, parameter in block.collect_params().items()}
    graph = block(mx.sym.var("data"))
    arrays["data"] = x
    states = {name: arrays.pop(name) for name in graph.list_auxiliary_states()}
    executor = graph.bind(mx.cpu(), arrays, grad_req="null", aux_states=states)
    executor.set_monitor_callback(lambda name, array: None)
    return executor.forward()[0].asnumpy()


@pytest.mark.parametrize(
    ("mode", "granularity", "multiplier"),
    [
        ("naive", "tensor-wise", multipliers.Pairs()),
        ("naive", "channel-wise", multipliers.Quads()),
        ("naive", "tensor-wise", multipliers.for_bytes(target.host())),
        ("none", "tensor-wise", multipliers.for_bytes(target.host())),
    ],
)
def test_kernels_give_the_bits_of_the_plain_operators(model, mode, granularity, multiplier, monkeypatch):
    monkeypatch.setattr(multipliers, "for_bytes", lambda target: multiplier)
    _, x, expected = model
    block = quantized(model, mode, quantize_granularity=granularity)
    found, kernels = run(block, x)
    assert sum(kernels.count(f"int8 {kind} ") for kind in (multiplier.label, "Winograd", "depthwise")) == 7
    assert ("Winograd" in kernels) == (multiplier == multipliers.Pairs())
    np.testing.assert_array_equal(found, interpreted(block, x))
    assert np.abs(found - expected).max() < 0.1 * np.abs(expected).max()


def test_pixels_that_no_layer_reads_are_skipped():
    block = mx.gluon.model_zoo.vision.BottleneckV1
    net, x = nn.HybridSequential(), mx.nd.array(np.random.RandomState(0).randn(2, 8, 7, 6))
    net.add(block(8, 1, in_channels=8), block(8, 2, downsample=True, in_channels=8))
    net.initialize(mx.init.Xavier())
    net = quantization.quantize_net(net, calib_data=mx.io.NDArrayIter(x, batch_size=2), calib_mode="naive")
    found, kernels = run(net, x)
    assert kernels.count("1x1 2x7x6") == 1
    assert found.any()
    np.testing.assert_array_equal(found, interpreted(net, x))


def test_extreme_bytes_do_not_saturate():
    layer, x = nn.Conv2D(2, 3, use_bias=False), mx.nd.ones((1, 64, 8, 8))
    layer.initialize(mx.init.One())
    block = quantization.quantize_net(layer, calib_data=mx.io.NDArrayIter(x), calib_mode="naive")
    np.testing.assert_allclose(run(block, x)[0], np.full((1, 2, 6, 6), 576), rtol=0.01)


def test_an_exported_model_gives_the_same(model, tmp_path):
    block = quantized(model)
    expected, _ = run(block, model[1])
    block.export(str(tmp_path / "m"))
    loaded = mx.gluon.SymbolBlock.imports(
        str(tmp_path / "m-symbol.json"), "data", str(tmp_path / "m-0000.params")
    )
    np.testing.assert_array_equal(loaded(model[1]).asnumpy(), expected)


def dense_model():
    graph = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, no_bias=True, name="dense")
    return graph, {"dense_weight": mx.nd.ones((2, 100))}, {}


def test_entropy_clips_an_outlier_that_naive_keeps():
    data = np.random.RandomState(0).randn(400, 100)
    data[-1, 0] = 200
    found = {}
    for mode in ("naive", "entropy"):
        batches = mx.io.NDArrayIter(data, batch_size=100)
        graph, *_ = quantization.quantize_model(*dense_model(), calib_mode=mode, calib_data=batches)
        found[mode] = float(graph.attr_dict()["data_quantize"]["max_calib_range"])
    assert found["naive"] == 200
    assert 3 < found["entropy"] < 20


def test_entropy_keeps_a_thin_tail():
    data = np.random.RandomState(0).exponential(size=(20, 100))
    graph, *_ = quantization.quantize_model(*dense_model(), calib_data=mx.io.NDArrayIter(data, batch_size=20))
    assert float(graph.attr_dict()["data_quantize"]["max_calib_range"]) > 0.95 * data.max()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, ValueError, "needs calib_data"),
        ({"calib_mode": "best"}, ValueError, "calib_mode must be"),
        ({"excluded_sym_names": ["dense"]}, ValueError, "nothing can be quantized"),
        ({"calib_data": [mx.nd.full((1, 100), np.inf)]}, mx.MXNetError, "NaN or inf in 'data'"),
    ],
)
def test_bad_requests_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        quantization.quantize_model(*dense_model(), **options)


def calibrated(net, x):
    small = quantization.quantize_net(net, calib_data=mx.io.NDArrayIter(x, batch_size=1), calib_mode="naive")
    return run(small, x)[0]


@pytest.mark.parametrize("has_norm", [False, True])
def test_the_bias_makes_up_for_weights_that_round_one_way(has_norm):
    net, x = nn.HybridSequential(), mx.nd.concat(mx.nd.ones((2, 100, 1, 1)), mx.nd.full((2, 100, 1, 1), 0.2))
    net.add(nn.Conv2D(2, 1, groups=2, use_bias=not has_norm, in_channels=200), *[nn.BatchNorm()] * has_norm)
    net.initialize()
    net[0].weight.set_data(mx.nd.full((2, 100, 1, 1), 0.003))  # under half a step, so each becomes 0
    net[0].weight.data()[:, 0] = 1
    expected, _ = run(net, x)
    np.testing.assert_allclose(calibrated(net, x), expected, atol=0.015)
    np.testing.assert_array_equal(net(x).asnumpy(), expected)


def test_a_global_average_gets_a_range_of_its_own():
    net, x = nn.HybridSequential(), mx.nd.zeros((1, 1, 30, 30))
    net.add(nn.Conv2D(1, 1, activation="relu"), nn.GlobalAvgPool2D(), nn.Dense(1))
    net.initialize(mx.init.One())
    x[0, 0, 0, 0] = 900  # the average is under half of this range's step
    np.testing.assert_allclose(calibrated(net, x), [[1]], rtol=0.02)


def test_a_layer_that_is_called_twice_has_room_for_both_results():
    class Twice(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.layer = nn.Conv2D(1, 1)

        def hybrid_forward(self, F, x):
            return F.concat(self.layer(x * 4), self.layer(x))

    net = Twice()
    net.initialize(mx.init.One())
    np.testing.assert_allclose(calibrated(net, mx.nd.ones((1, 1, 1, 1))).ravel(), [4, 1], rtol=0.03)
