"""`forward`, traced on arrays."""

import copy

import pytest

import mxnet as mx
from mxnet import _deferred_compute as deferred
from mxnet import autograd, gluon, np, npx
from mxnet.gluon import nn, rnn
from mxnet.test_utils import assert_almost_equal


class Function(gluon.HybridBlock):
    def __init__(self, function, child=None):
        super().__init__()
        self.function, self.child, self.calls = function, child, 0

    def forward(self, *inputs):
        self.calls += 1
        return self.function(*inputs) if self.child is None else self.function(self.child(*inputs))


def value_and_gradient(net, x):
    x.attach_grad()
    with autograd.record():
        y = net(x)
    y.backward()
    return y, x.grad.copy()


def running_sum(x):
    return npx.foreach(lambda row, total: (total + row, total + row), x, np.zeros(3))[0]


def doubled_until_large(x):
    return npx.while_loop(lambda y: (y * y).sum() < 500, lambda y: ([], [y * 2]), [x], max_iterations=20)[1][
        0
    ]


FUNCTIONS = {
    "arithmetic": lambda x: np.tanh(x) * x + np.arange(3),
    "slices": lambda x: x[1:, ::2] + x[-1, :2],
    "mask": lambda x: x[x > 0],
    "detach": lambda x: x * x.detach(),
    "copy": lambda x: x.copy().astype("float64"),
    "classic": lambda x: (x.as_nd_ndarray()[1:].relu() + mx.nd.ones(1)).as_np_ndarray(),
    "foreach": running_sum,
    "while_loop": doubled_until_large,
    "cond": lambda x: npx.cond(lambda y: y.sum() > 0, lambda y: y * 2, lambda y: y * y, [x]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_one_trace_serves_other_shapes_and_values(name):
    eager, traced = Function(FUNCTIONS[name]), Function(FUNCTIONS[name])
    traced.hybridize()
    for x in (np.random.uniform(1, 2, (2, 3)), np.random.uniform(-1, 0.3, (5, 3))):
        for found, wanted in zip(value_and_gradient(traced, x), value_and_gradient(eager, x)):
            assert_almost_equal(found, wanted, rtol=1e-5, atol=1e-6)
    assert traced.calls == 1


def test_one_array_may_be_passed_twice():
    net, x = Function(lambda a, b: a - b), np.ones(2)
    net.hybridize()
    net(x, x)
    assert net(x * 3, x).tolist() == [2, 2]


def test_tracing_leaves_statistics_and_generators_alone():
    results = []
    for active in (False, True):
        net = Function(lambda x: x + np.random.uniform(size=(2, 1)), nn.BatchNorm())
        net.initialize()
        net.hybridize(active)
        mx.random.seed(1)
        with autograd.record():
            results.append((net(np.array([[1], [5]])), net.child.running_mean.data()))
    for traced, eager in zip(*results):
        assert_almost_equal(traced, eager, rtol=1e-5)


def overwrite(x):
    x = x + 1
    x += 1
    return x


def write_part(x):
    y = np.zeros(2)
    y[0] = x[0]
    return y


class Identity(autograd.Function):
    def forward(self, x):
        return x


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (overwrite, "Inplace"),
        (write_part, "Inplace"),
        (lambda x: x + np.array(x.asnumpy()), "cannot be traced"),
        (lambda x: Identity()(x), "lose its backward"),
    ],
)
def test_what_a_graph_cannot_hold_is_refused(function, words):
    net = Function(function)
    net.hybridize()
    with pytest.raises(mx.MXNetError, match=words):
        net(np.ones(2))
    assert not deferred.is_deferred_compute()


def test_a_recurrent_layer_takes_another_batch_size():
    net = Function(np.tanh, rnn.LSTM(3, layout="NTC"))
    net.initialize()
    net.hybridize()
    net(np.ones((2, 4, 5)))
    x = np.random.uniform(size=(7, 3, 5))
    assert_almost_equal(net(x), np.tanh(net.child(x)), rtol=1e-5, atol=1e-6)


def test_export_and_import_into_a_larger_graph(tmp_path):
    net, x = Function(np.sin, nn.Dense(2)), np.random.uniform(size=(4, 3))
    net.initialize()
    net.hybridize()
    wanted = net(x)
    graph, arrays = net.export(None)
    assert graph.list_inputs() == ["data", "child.weight", "child.bias"]
    assert sorted(arrays) == ["arg:child.bias", "arg:child.weight"]
    symbol_file, parameter_file = net.export(tmp_path / "net")
    outer = Function(np.cos, gluon.SymbolBlock.imports(symbol_file, "data", parameter_file, device=mx.cpu()))
    outer.hybridize()
    assert_almost_equal(outer(x), np.cos(wanted), rtol=1e-5)
    assert_almost_equal(copy.deepcopy(net)(x), wanted)


def test_deferred_compute_by_hand():
    x = np.ones(2)
    deferred.set_variable(x, mx.sym.var("x"))
    with deferred.context():
        y = x * 3
    assert y.tolist() == [3, 3]
    assert deferred.get_symbol(y).eval(x=mx.nd.array([2]))[0].asscalar() == 6
    deferred.clear(y)
    with pytest.raises(mx.MXNetError, match="cannot be traced"):
        deferred.get_symbol(y)


def test_every_output_of_an_interpreted_graph_may_start_backward():
    net, x, y = Function(lambda x, y: (x[x > 0], y * 2)), np.ones(2), np.ones(2)
    net.hybridize()
    y.attach_grad()
    with autograd.record():
        autograd.backward(net(x, y))
    assert y.grad.tolist() == [2, 2]


def test_exports_name_operators_as_2_0_does():
    net = Function(lambda x: x.T.sum())
    net.hybridize()
    net(np.ones((1, 2)))
    text = net.export(None)[0].tojson()
    assert '"_npi_sum"' in text and '"_npi_transpose"' in text
