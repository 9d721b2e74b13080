"""A hybridized block over many calls: changing weights and shapes, threads, failures and gradients."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxnet as mx
import remx
from mxnet.gluon import nn
from remx.kernels import jit
from remx.kernels.kernel import KernelError
from remx.runtime import program


def small_net(channels=8):
    net = nn.HybridSequential()
    net.add(nn.Conv2D(channels, 3, padding=1), nn.BatchNorm(), nn.Activation("tanh"))
    net.add(nn.Conv2D(channels, 3, padding=1), nn.GlobalAvgPool2D(), nn.Dense(3))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    return net


def interpreted(net, x):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remx.settings, "compile", False)
        return net(x).asnumpy()


def assert_matches_interpreter(net, x):
    np.testing.assert_allclose(net(x).asnumpy(), interpreted(net, x), rtol=1e-4, atol=1e-5)


def assign(parameter):
    parameter.data()[:] = 0.3


def assign_through_a_view(parameter):
    parameter.data().reshape(-1)[:1] += 2


def write_with_out(parameter):
    mx.nd.exp(parameter.data(), out=parameter.data())


def set_data(parameter):
    parameter.set_data(parameter.data() + 0.5)


def initialize_again(parameter):
    parameter.initialize(mx.init.Constant(0.7), force_reinit=True)


@pytest.mark.parametrize("write", [assign, assign_through_a_view, write_with_out, set_data, initialize_again])
def test_a_write_to_any_parameter_shows_in_the_next_call(write):
    net, x = small_net(), mx.nd.random.normal(shape=(2, 3, 5, 5))
    for parameter in (net[0].weight, net[1].running_mean, net[1].gamma, net[5].weight):
        before = net(x).asnumpy()
        write(parameter)
        assert np.abs(net(x).asnumpy() - before).max() > 1e-4
        assert_matches_interpreter(net, x)


def test_training_between_predictions_refreshes_weights_and_statistics():
    net, x = small_net(), mx.nd.random.normal(1, 2, shape=(4, 3, 5, 5))
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1})
    for step in (True, False):
        before = net(x).asnumpy()
        with mx.autograd.record():
            loss = net(x).square().sum()
        if step:
            loss.backward()
            trainer.step(1)
        assert np.abs(net(x).asnumpy() - before).max() > 1e-4
        assert_matches_interpreter(net, x)


def test_an_executor_sees_writes_to_its_weights():
    executor = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=1, name="f").simple_bind(mx.cpu(), x=(1, 2))
    executor.arg_dict["x"][:] = 1
    assert executor.forward()[0].asscalar() == 0
    executor.arg_dict["f_weight"][:] = 5
    assert executor.forward()[0].asscalar() == 10


def test_results_are_not_overwritten_by_later_calls():
    net, x = small_net(), mx.nd.random.normal(shape=(1, 3, 5, 5))
    first = net(x)
    kept = first.asnumpy()
    net(x + 1)
    np.testing.assert_array_equal(first.asnumpy(), kept)
    np.testing.assert_array_equal(net(x).asnumpy(), kept)


def test_threads_may_call_one_block_at_once():
    net = small_net(32)
    inputs = [mx.nd.random.normal(shape=(1, 3, 24, 24)) for _ in range(4)]
    net(inputs[0][:, :, :3, :3])
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: [net(x).asnumpy() for _ in range(25)], inputs))
    for x, repeats in zip(inputs, results):
        np.testing.assert_array_equal(repeats, [net(x).asnumpy()] * 25)


def test_the_cache_of_plans_is_bounded(monkeypatch):
    monkeypatch.setattr(program, "MOST_PLANS", 3)
    graph = mx.nd.CachedOp(mx.sym.var("x") + 1)
    for size in (1, 2, 3, 4, 5, 1):
        assert graph(mx.nd.ones(size)).sum().asscalar() == 2 * size
    assert len(graph.program._plans) == 3


def refuse(kernels):
    raise KernelError("no code today")


def test_a_kernel_that_fails_to_compile_falls_back_with_one_warning(monkeypatch):
    monkeypatch.setattr(jit, "compile_all", refuse)
    net = small_net()
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for size in (5, 5, 6):
            assert_matches_interpreter(net, mx.nd.random.normal(shape=(1, 3, size, size)))
    assert [str(item.message) for item in seen] == [
        "This graph runs uncompiled, which is slower: no code today"
    ]


def test_a_backward_kernel_that_fails_to_compile_falls_back_too(monkeypatch):
    data = mx.sym.var("x")
    graph, x = mx.nd.CachedOp(data * data * data), mx.nd.array([2.0])
    x.attach_grad()
    with mx.autograd.record():
        y = graph(x)
    monkeypatch.setattr(jit, "compile_all", refuse)
    with pytest.warns(RuntimeWarning, match="no code today"):
        y.backward()
    assert x.grad.asscalar() == 12


def test_winograd_can_be_switched_off_and_keeps_nan_local(monkeypatch):
    net = nn.Conv2D(64, 3, padding=1)
    net.initialize()
    net.hybridize()
    x = mx.nd.random.normal(shape=(1, 64, 24, 24))

    def uses_winograd():
        with remx.profile() as report:
            net(x)
        return any("winograd" in step.kernel for step in report.steps)

    assert uses_winograd()
    spoiled = x.copy()
    spoiled[0, 0, 10, 10] = np.nan
    assert np.isnan(net(spoiled).asnumpy()).sum() == 64 * 3 * 3
    monkeypatch.setattr(remx.settings, "winograd", False)
    assert not uses_winograd()


def test_each_recorded_call_keeps_its_own_values():
    data = mx.sym.var("x")
    graph = mx.nd.CachedOp(mx.sym.prod(mx.sym.exp(data * 2) + 0, axis=0))
    inputs = [mx.nd.array([0.0, 0.5]), mx.nd.array([1.0, -1.0])]
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record():
        results = [graph(x) for x in inputs]
    mx.autograd.backward(results)
    np.testing.assert_allclose([x.grad.asnumpy() for x in inputs], [[2 * np.e] * 2, [2, 2]], rtol=1e-5)


def test_a_second_derivative_goes_through_a_compiled_call_with_the_same_dropout_mask():
    data = mx.sym.var("x")
    graph = mx.nd.CachedOp(mx.sym.Dropout(data * data * data, p=0.5))
    x = mx.nd.full(40, 2.0)
    x.attach_grad()
    with mx.autograd.record():
        y = graph(x)
        (slope,) = mx.autograd.grad(y, [x], create_graph=True)
    slope.backward()
    kept = y.asnumpy() / 8
    assert set(kept) == {0, 2}
    np.testing.assert_allclose(slope.asnumpy(), 12 * kept)
    np.testing.assert_allclose(x.grad.asnumpy(), 12 * kept)


def test_an_error_names_the_node_and_leaves_the_block_usable():
    net, x = small_net(), mx.nd.ones((1, 3, 5, 5))
    net(x)
    with pytest.raises(mx.MXNetError, match=r"conv\d+_fwd.*Convolution"):
        net(mx.nd.ones((1, 4, 5, 5)))
    assert_matches_interpreter(net, x)


def test_a_deep_graph_needs_no_recursion():
    symbol = mx.sym.var("x")
    for _ in range(3000):
        symbol = symbol + 1
    assert symbol.eval(x=mx.nd.zeros(1))[0].asscalar() == 3000


def test_backward_after_a_random_prediction_uses_the_same_draw():
    executor = mx.sym.Dropout(mx.sym.var("x"), mode="always").simple_bind(mx.cpu(), x=(100,))
    (output,) = executor.forward(is_train=False, x=mx.nd.ones(100))
    executor.backward()
    np.testing.assert_array_equal(executor.grad_dict["x"].asnumpy(), output.asnumpy())


class TwoLookups(mx.gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.embed, self.dense = nn.Embedding(9, 4, sparse_grad=True), nn.Dense(2, flatten=False)

    def hybrid_forward(self, F, tokens):
        shifted = tokens + 1
        return F.broadcast_mul(self.dense(self.embed(shifted)).tanh(), shifted.expand_dims(2)), self.embed(
            tokens
        )


def test_only_the_lookups_with_sparse_gradients_stay_out_of_the_plan():
    net, tokens, found = TwoLookups(), mx.nd.array([[1, 5], [5, 2]]), []
    net.initialize(mx.init.Normal(1))
    for hybrid in (False, True):
        net.hybridize(hybrid)
        with remx.profile() as report, mx.autograd.record():
            outputs = net(tokens)
        mx.autograd.backward(list(outputs))
        assert not report.interpreted
        assert net.embed.weight.grad().indices.asnumpy().tolist() == [1, 2, 3, 5, 6]
        found.append([x.asnumpy() for x in (*outputs, net.embed.weight.grad(), net.dense.weight.grad())])
    for eager, compiled in zip(*found):
        np.testing.assert_allclose(compiled, eager, rtol=1e-5, atol=1e-6)


def test_lengths_shaped_like_the_data_do_not_stop_compilation():
    def masked(F, x):
        lengths = F.broadcast_like(F.ones((1,)) * 2, x, lhs_axes=(0,), rhs_axes=(0,))
        return F.softmax(x, F.cast(lengths, dtype="int32"), use_length=True).square()

    net, x, found = nn.HybridLambda(masked), mx.nd.array([[1, 2, 3], [5, 1, 0]]), []
    x.attach_grad()
    for hybrid in (False, True):
        net.hybridize(hybrid)
        with remx.profile() as report, mx.autograd.record():
            y = net(x)
        y.backward()
        assert not report.interpreted
        found.append(x.grad.asnumpy())
    assert found[0][:, :2].all()
    np.testing.assert_allclose(found[1], found[0], rtol=1e-5)


def test_executors_of_one_symbol_share_plans_but_not_weights():
    symbol = mx.sym.FullyConnected(mx.sym.var("x"), mx.sym.var("w"), num_hidden=2, no_bias=True) * 2
    executors = [symbol.simple_bind(mx.cpu(), x=(4, 3)) for _ in range(2)]
    with remx.profile() as report:
        for number, executor in enumerate(executors, 1):
            executor.forward(x=mx.nd.ones((4, 3)) * number, w=mx.nd.ones((2, 3)) * number)
            assert (executor.outputs[0].asnumpy() == 6 * number**2).all()
        for executor in executors:
            executor.forward(is_train=True)
        for number, executor in enumerate(executors, 1):
            executor.backward(mx.nd.ones((4, 2)))
            assert (executor.grad_dict["w"].asnumpy() == 8 * number).all()
    assert len(report.graphs) == 3  # prediction, and training's two directions
