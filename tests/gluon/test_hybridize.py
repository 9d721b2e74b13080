import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from mxnet.gluon.block import _flatten, _regroup


def perceptron():
    net = nn.HybridSequential()
    with net.name_scope():
        net.add(nn.Dense(4, activation="tanh"), nn.Dense(2, use_bias=False))
    return net


def by_hand(net, x):
    first, bias, second = (item.list_data()[0].asnumpy() for item in net.collect_params().values())
    return np.tanh(x @ first.T + bias) @ second.T


def hybridized(block, init=None, **options):
    block.initialize(init or mx.init.Normal(1), **options)
    block.hybridize()
    return block


def test_deferred_shapes_output_and_gradient(prepared, draw):
    net, x = prepared(perceptron()), draw(5, 3)
    with autograd.record():
        y = net(nd.array(x))
    y.backward()
    assert_allclose(y.asnumpy(), by_hand(net, x), atol=1e-5)
    hidden = np.tanh(x @ net[0].weight.data().asnumpy().T)
    assert_allclose(net[1].weight.grad().asnumpy(), [hidden.sum(axis=0)] * 2, atol=1e-5)


def test_hybrid_forward_is_traced_once():
    namespaces = []
    block = hybridized(nn.HybridLambda(lambda F, x: namespaces.append(F) or x + 1))
    assert [block(nd.ones(length)).asnumpy().tolist() for length in (1, 2)] == [[2], [2, 2]]
    block.hybridize(False)
    block(nd.ones(1))
    assert namespaces == [mx.sym, mx.nd]


@pytest.mark.parametrize(
    "change",
    [
        lambda weight: weight.data().__setitem__(slice(None), 2),
        lambda weight: weight.set_data(nd.full(weight.shape, 2)),
        lambda weight: weight.initialize(mx.init.Constant(2), force_reinit=True),
        lambda weight: weight._data.__setitem__(0, nd.full(weight.shape, 2)),
    ],
    ids=["write", "set_data", "reinitialize", "swap"],
)
def test_a_changed_weight_shows_in_the_next_call(change):
    layer, x = hybridized(nn.Dense(1), mx.init.One()), nd.ones((1, 3))
    assert [layer(x).asscalar() for _ in range(2)] == [3, 3]
    change(layer.weight)
    assert layer(x).asscalar() == 6


def test_parameters_can_be_cast_and_frozen_after_compiling():
    layer = hybridized(nn.Dense(1), mx.init.One())
    layer(nd.ones((1, 3)))
    layer.collect_params().setattr("dtype", "float64")
    layer.bias.grad_req = "null"
    with autograd.record():
        y = layer(nd.full((1, 3), 2, dtype="float64"))
    y.backward()
    assert (y.dtype, y.asscalar(), layer.weight.grad().asnumpy().tolist()) == (np.float64, 6, [[2, 2, 2]])


def test_each_context_runs_with_its_own_weights():
    layer = hybridized(nn.Dense(1, in_units=1), mx.init.One(), ctx=[mx.cpu(0), mx.cpu(1)])
    layer.weight.data(mx.cpu(1))[:] = 3
    outputs = [layer(nd.ones((1, 1), ctx=mx.cpu(index))) for index in (0, 0, 1, 1, 0)]
    assert [(y.asscalar(), y.context.device_id) for y in outputs] == [(1, 0), (1, 0), (3, 1), (3, 1), (1, 0)]
    layer.collect_params().reset_ctx(mx.cpu(1))
    with pytest.raises(RuntimeError, match=r"not initialized on context cpu\(0\)"):
        layer(nd.ones((1, 1)))


def test_a_parameter_subclass_is_asked_on_every_call():
    class Counting(gluon.Parameter):
        calls = 0

        def data(self, ctx=None):
            self.calls += 1
            return super().data(ctx)

    layer = hybridized(nn.Dense(1, in_units=1))
    layer.weight.__class__ = Counting
    for _ in range(3):
        layer(nd.ones((1, 1)))
    assert layer.weight.calls == 3


def test_adding_a_layer_retraces():
    net = nn.HybridSequential()
    net.add(nn.Activation("relu"))
    assert hybridized(net)(nd.array([2])).asscalar() == 2
    net.add(nn.HybridLambda("square"))
    assert net(nd.array([2])).asscalar() == 2**2


def test_nested_and_absent_arguments(prepared):
    def combine(F, pair, absent, scale, unused=None):
        return [pair[0] * scale, None], pair[1] - scale

    block = prepared(nn.HybridLambda(combine))
    two, three, five = (nd.array([value]) for value in (2, 3, 5))
    for trailing in ([], [None]):
        (product, nothing), difference = block([two, three], None, five, *trailing)
        assert (product.asscalar(), nothing, difference.asscalar()) == (10, None, -2)


def test_bad_calls_are_named():
    block, x = hybridized(nn.HybridLambda(lambda F, a, b: a + b)), nd.ones(1)
    with pytest.raises(ValueError, match="of type float"):
        block(x, 2.0)
    with pytest.raises(ValueError, match="either NDArrays or Symbols"):
        block(x, mx.sym.var("b"))
    with pytest.raises(ValueError, match=r"cpu\(0\) and cpu\(1\)"):
        block(x, nd.ones(1, ctx=mx.cpu(1)))
    with pytest.raises(ValueError, match="traced with arguments nested as"):
        block([x, x])
    with pytest.raises(mx.MXNetError, match="Unknown backend 'TensorRT'"):
        block.hybridize(backend="TensorRT")
    stray = nn.Dense(1)
    with pytest.raises(AssertionError, match="'dense0_weight'"):
        hybridized(nn.HybridLambda(lambda F, x: stray(x)))(x)
    with pytest.warns(UserWarning, match="inputs 'data1'"):
        hybridized(nn.HybridLambda(lambda F, a, b: a + 1))(x, x)


def test_format_round_trip():
    x = nd.ones(1)
    leaves, layout = _flatten([x, None, [x, (x,)]], "input")
    assert (len(leaves), layout) == (4, [0, -1, [0, [0]]])
    assert _regroup(["a", None, "b", "c"], layout) == ["a", None, ["b", ["c"]]]
    assert _flatten(mx.sym.split(mx.sym.var("x"), num_outputs=2), "output")[1] == 2


@pytest.mark.parametrize("round_", range(3))
def test_threads_share_the_first_call(prepared, draw, round_):
    net, batches = prepared(perceptron()), [draw(size, 3) for size in (1, 2, 2, 3)]
    start = threading.Barrier(len(batches))

    def predict(x):
        start.wait()
        return net(nd.array(x)).asnumpy()

    with ThreadPoolExecutor(len(batches)) as pool:
        outputs = list(pool.map(predict, batches))
    for x, y in zip(batches, outputs):
        assert_allclose(y, by_hand(net, x), atol=1e-5)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_compiled_block_can_be_copied(clone, draw):
    net, x = hybridized(perceptron()), draw(2, 3)
    net.add(nn.HybridLambda("identity"))
    expected = net(nd.array(x)).asnumpy()
    twin = clone(net)
    net[1].weight.data()[:] = 0
    assert_allclose(twin(nd.array(x)).asnumpy(), expected, atol=1e-6)


def test_infer_shape_and_type():
    net, x = perceptron(), nd.zeros((5, 3))
    net.infer_shape(x)
    net.infer_type(x)
    assert [item.shape for item in net.collect_params().values()] == [(4, 3), (4,), (2, 4)]
    assert net[0].weight.dtype is np.float32


def test_op_hook_sees_each_result():
    net, names = hybridized(perceptron()), []
    net(nd.ones((1, 3)))
    net.register_op_hook(lambda name, operator, array: names.append(mx.base.py_str(name)))
    net(nd.ones((1, 3))).wait_to_read()
    assert names == [f"hybridsequential0_{layer}_fwd_output" for layer in ("dense0", "dense0_tanh", "dense1")]


def test_numpy_mode(numpy_mode, prepared, draw):
    net, x = perceptron(), draw(5, 3)
    net.add(nn.HybridLambda(lambda F, x: F.np.sum(F.npx.relu(x))))
    prepared(net)
    with autograd.record():
        y = net(mx.np.array(x))
    y.backward()
    assert (type(y), y.shape) == (mx.np.ndarray, ())
    assert_allclose(y.item(), np.maximum(by_hand(net, x), 0).sum(), rtol=1e-5)
    hidden = np.tanh(x @ net[0].weight.data().asnumpy().T)
    assert_allclose(net[1].weight.grad().asnumpy(), (by_hand(net, x) > 0).T @ hidden, atol=1e-5)
    with pytest.raises(TypeError, match="as_np_ndarray"):
        nn.Lambda(lambda x: x.as_nd_ndarray())(y)


def test_batch_norm_statistics_follow_training_calls(prepared):
    layer = prepared(nn.BatchNorm(momentum=0.5))
    with autograd.record():
        y = layer(nd.array([[1], [5]]))
    y.backward()
    assert_allclose([layer.running_mean.data().asscalar(), layer.running_var.data().asscalar()], [1.5, 2.5])
    assert_allclose(layer(nd.array([[4]])).asscalar(), 2.5 / np.sqrt(2.5 + 1e-5), rtol=1e-5)
