"""Parameters, layers, losses and autograd as MXNet 2.0 has them."""

import zipfile

import pytest

import mxnet as mx
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn, rnn
from mxnet.test_utils import assert_almost_equal


def two_layers():
    net = nn.HybridSequential()
    net.add(nn.Dense(2, in_units=2), nn.Dense(2, in_units=2))
    return net


def test_the_import():
    assert mx.__version__ == "2.0.0" and npx.is_np_array()


def test_parameters_go_by_path(tmp_path):
    net, other = two_layers(), two_layers()
    assert list(net.collect_params()) == ["0.weight", "0.bias", "1.weight", "1.bias"]
    assert list(net.collect_params(".*bias")) == ["0.bias", "1.bias"]
    assert net[0].params == {"weight": net[0].weight, "bias": net[0].bias}
    net.initialize()
    net.save_parameters(tmp_path / "net.params")
    assert "1.weight.npy" in zipfile.ZipFile(tmp_path / "net.params").namelist()
    other.load_parameters(tmp_path / "net.params", device=mx.cpu())
    assert_almost_equal(other(np.ones((1, 2))), net(np.ones((1, 2))))


@pytest.mark.filterwarnings("error")
def test_sharing_reaches_a_graph_that_was_traced_before():
    net, x = two_layers(), np.ones((1, 2))
    net.initialize()
    net.hybridize()
    net(x)
    net[1].share_parameters(net[0].collect_params())
    assert_almost_equal(net(x), net[0](net[0](x)), rtol=1e-5)
    net.initialize(force_reinit=True)
    with pytest.raises(UserWarning, match="no parameter 'gamma'"):
        net.share_parameters({"gamma": net[0].bias})


@pytest.mark.parametrize("hybrid", [False, True])
def test_a_block_infers_its_own_shapes(hybrid):
    class Unshaped(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.factor = gluon.Parameter("factor", shape=-1, init="ones", allow_deferred_init=True)
            self.offset = gluon.Constant([2])

        def forward(self, x):
            return x * self.factor.data() + self.offset.data()

    class Shaped(Unshaped):
        def infer_shape(self, x):
            self.factor.shape = x.shape

    shaped, unshaped = Shaped(), Unshaped()
    for net in (shaped, unshaped):
        net.initialize()
        net.hybridize(hybrid)
    assert shaped(np.ones(3)).tolist() == [3, 3, 3]
    with pytest.raises(RuntimeError, match="infer_shape"):
        unshaped(np.ones(3))


def test_a_recurrent_layer_has_one_parameter():
    layer = rnn.RNN(2, activation="tanh", h2h_weight_initializer=mx.init.Constant(5))
    layer.initialize(mx.init.One())
    layer(np.ones((1, 1, 1)))
    assert layer.collect_params()["rnn_param"].data().tolist() == [1, 1, 5, 5, 5, 5, 0, 0, 0, 0]
    parts = gluon.utils.split_rnn_params(np.arange(10), "rnn_tanh", 1, 1, 2)
    layer.load_dict({name.replace("l0_", "_unfused.0."): part for name, part in parts.items()})  # 1.9's keys
    assert layer.rnn_param.data().tolist() == list(range(10))


def test_a_stack_of_cells_passes_the_widths_on():
    stack = rnn.SequentialRNNCell()
    for cell in (rnn.BidirectionalCell(rnn.GRUCell(2), rnn.GRUCell(3)), rnn.DropoutCell(0.5), rnn.RNNCell(4)):
        stack.add(cell)
    stack.infer_shape(0, np.ones((1, 7)), False)
    assert [item.shape for item in stack.collect_params(".*i2h_weight").values()] == [(6, 7), (9, 7), (4, 5)]


def test_layers_that_differ():
    norm = nn.GroupNorm(2)
    norm.initialize()
    norm(np.ones((1, 6, 2)))
    assert norm.gamma.shape == (6,)
    net = nn.HybridSequential()
    net.add(nn.HybridLambda(lambda x: (x, x + 1)), nn.HybridLambda("multiply"))
    net.hybridize()
    assert net(np.array([2])).tolist() == [6]


def test_losses_that_differ():
    pred, label = np.array([[0.2, 0.5, 0.3], [0.1, 0.7, 0.2]]), np.array([[0, 1, 0], [1, 0, 1]])
    for found, wanted in (  # as MXNet 2.0.0b1 gives them
        (gluon.loss.KLDivLoss()(pred, label), [-0.1666667, -0.1]),
        (gluon.loss.PoissonNLLLoss()(pred, label), [1.2399942, 1.3467755]),
        (gluon.loss.SDMLLoss()(pred, label), [0.0011978, 0.4010559]),
        (gluon.loss.CosineEmbeddingLoss()(pred, label, np.array([1, -1])), [0.1888928, 0.2886752]),
    ):
        assert found.tolist() == pytest.approx(wanted, abs=1e-6)


def test_an_intermediate_keeps_its_gradient_and_its_history():
    x = np.ones(1)
    x.attach_grad()
    with autograd.record():
        middle = x * 2
        y = middle * 3
    middle.attach_grad()
    y.backward()
    assert (x.grad.item(), middle.grad.item()) == (6, 3)
    middle.drop_grad()
    assert middle.grad is None


def test_multinomial_counts():
    counts = mx.nd.random.multinomial([100, 3], [[0.2, 0.3, 0.5], [1, 0, 0]], shape=400).asnumpy()
    assert (counts[0].sum(axis=1) == 100).all() and (counts[1] == [3, 0, 0]).all()
    assert counts[0].mean(axis=0) == pytest.approx([20, 30, 50], abs=1.5)  # six standard errors


def test_blocks_use_numpy_arrays_outside_numpy_mode():
    layer = nn.Dense(1, in_units=1, weight_initializer="ones")
    with mx.np_array(False):
        layer.initialize()
        assert layer(np.ones((1, 1))) + layer.weight.data() == 2
