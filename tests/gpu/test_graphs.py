"""Hybridized blocks and executors on a GPU, against the same work done eagerly on the CPU."""

import warnings

import numpy as np
import pytest
import torch

import mxnet as mx
import remx
from benchmarks import gpu as benchmark
from mxnet import autograd, gluon, nd
from remx import cases
from remx.check.checker import Selection, check
from remx.core import settings
from remx.kernels.cuda import driver, source
from remx.kernels.kernel import KernelError
from remx.runtime.gpu import regions, replay
from tests.gpu.host import HostModule


class Gated(gluon.HybridBlock):
    def hybrid_forward(self, F, x, gate):
        return F.broadcast_mul(x * F.tanh(F.Activation(x, "softrelu")), F.sigmoid(gate)) + 1


def hybridized(block):
    block.hybridize()
    return block


def gated(block, context, dtype="float32"):
    x = nd.array([[-100, -1, 0], [0.5, 20.5, 100]], context, dtype)
    gate = nd.array([[-2, 0.25, 3]], context, dtype)
    x.attach_grad(), gate.attach_grad()
    with autograd.record():
        y = block(x, gate)
    y.backward()
    assert y.context == context
    return [item.asnumpy() for item in (y, x.grad, gate.grad)]


def assert_all_close(got, want, tolerance=1e-5):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


def small_net(context):
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv2D(4, 3, in_channels=2), gluon.nn.BatchNorm(in_channels=4), gluon.nn.Swish())
    net.add(gluon.nn.MaxPool2D(), gluon.nn.Flatten(), gluon.nn.Dense(3, in_units=16))
    net.initialize(ctx=context)
    numbers = np.random.default_rng(0)
    for parameter in net.collect_params().values():
        parameter.set_data(nd.array(numbers.uniform(0.1, 0.5, parameter.shape)))
    return net


def images(context, seed=1):
    return nd.array(np.random.default_rng(seed).normal(size=(4, 2, 6, 6)), context)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12), ("float16", 3e-3)])
def test_regions_are_fused_forward_and_backward(gpu, dtype, tolerance):
    with remx.profile() as report:
        got = gated(hybridized(Gated()), gpu, dtype)
    assert_all_close(got, gated(Gated(), mx.cpu(), dtype), tolerance)
    assert not report.interpreted and len(report.graphs) == 2
    assert {step.kernel for step in report.steps if not step.generated} == {"sum_to[1, 3]"}
    assert max(step.nodes.count("+") for step in report.steps) == 4


def test_float16_overflows_as_it_would_unfused(gpu):
    x = mx.sym.var("x")
    (y,) = ((x * x) / x).eval(gpu, x=nd.array([3, 300], gpu, "float16"))
    assert y.asnumpy().tolist() == [3, np.inf]


def test_outputs_own_their_memory(gpu):
    x, data = mx.sym.var("x"), nd.ones((2, 2), gpu)
    first, second, flat = nd.CachedOp(mx.sym.Group([x + 1, x + 1, x.reshape((4,))]))(data)
    first[:], flat[:] = 7, 7
    assert (second.asnumpy() == 2).all() and (data.asnumpy() == 1).all()


def test_training_follows_the_cpu(gpu):
    def trained(net, context):
        trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01, "momentum": 0.9})
        for step in range(3):
            with autograd.record():
                loss = net(images(context, step)).square().mean()
            loss.backward()
            trainer.step(1)
        return [parameter.data().asnumpy() for parameter in net.collect_params().values()]

    assert_all_close(trained(hybridized(small_net(gpu)), gpu), trained(small_net(mx.cpu()), mx.cpu()), 1e-4)


def test_an_optimizer_step_is_one_kernel_whatever_the_rate(gpu):
    def stepped(context):
        weight, grad, mean, variance = (nd.array([[1, 2, 3]], context) * scale for scale in (1, -2, 0.1, 0.2))
        for rate in (0.1, 0.05):
            nd.adam_update(weight, grad, mean, variance, lr=rate, wd=0.01, clip_gradient=5, out=weight)
        return [x.asnumpy() for x in (weight, mean, variance)]

    assert_all_close(stepped(gpu), stepped(mx.cpu()))
    assert [module is not None for module in regions._modules.values()] == [True]


def test_two_gpus_train_as_one(fake):
    def trained(contexts):
        net = hybridized(gluon.nn.Dense(2, "tanh", in_units=72, weight_initializer=mx.init.Constant(0.01)))
        net.initialize(ctx=contexts)
        trainer = gluon.Trainer(net.collect_params(), "adam")
        with autograd.record():
            losses = [net(x) for x in gluon.utils.split_and_load(images(mx.cpu()), contexts)]
        autograd.backward(losses)
        trainer.step(4)
        return [weight.asnumpy() for weight in net.weight.list_data()]

    assert_all_close(trained([mx.gpu(0), mx.gpu(1)]), trained([mx.cpu()]) * 2)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize(
    "name", ["softrelu", "broadcast_power", "Dropout", "LayerNorm", "RNN", "_zeros", "take"]
)
def test_operators_in_graphs(gpu, name):
    report = check(
        cases.load()[name], Selection(dtypes=["float32"], paths=["fused", "executor"], devices=["gpu"])
    )
    assert report.comparisons and not report.failures, report.failures[0]


def test_second_derivative(gpu):
    x = nd.array([1, 2], gpu)
    x.attach_grad()
    with autograd.record():
        cube = nd.CachedOp(mx.sym.var("x") ** 3)(x)
        (slope,) = autograd.grad(cube, [x], create_graph=True)
    slope.backward()
    assert_all_close([x.grad.asnumpy()], [np.float32([6, 12])])


def test_inputs_on_two_devices_never_reach_a_kernel(fake):
    graph = nd.CachedOp(mx.sym.var("x") + mx.sym.var("y"))
    with pytest.raises(mx.MXNetError, match="cuda:0 and cuda:1"):
        graph(nd.ones(3, mx.gpu(0)), nd.ones(3, mx.gpu(1)))


def test_fusion_can_be_switched_off(gpu, monkeypatch):
    monkeypatch.setattr(settings, "gpu_fusion", False)
    with remx.profile() as report:
        got = gated(hybridized(Gated()), gpu)
    assert report.interpreted == ["MXNET_USE_FUSION is off"] and not report.steps
    assert_all_close(got, gated(Gated(), mx.cpu()))


def test_a_kernel_that_is_wrong_only_at_extremes_is_not_used(gpu, monkeypatch):
    overflowing = "(exp{f}(2 * {0}) - 1) / (exp{f}(2 * {0}) + 1)"
    monkeypatch.setitem(source._RULES, "tanh", overflowing)
    block = hybridized(Gated())
    with pytest.warns(RuntimeWarning, match="fused kernel gave nan where ATen gives"):
        got = gated(block, gpu)
    assert_all_close(got, gated(Gated(), mx.cpu()))
    with warnings.catch_warnings(action="error"):
        assert_all_close(gated(block, gpu), got, 0)


def test_without_a_compiler_regions_run_on_aten(fake, monkeypatch):
    def refuse(*arguments):
        raise KernelError("NVRTC is not installed")

    monkeypatch.setattr(driver, "Module", refuse)
    with pytest.warns(RuntimeWarning, match="NVRTC is not installed"):
        got = gated(hybridized(Gated()), mx.gpu())
    assert_all_close(got, gated(Gated(), mx.cpu()))


def test_new_shapes_reuse_a_kernel(fake, monkeypatch):
    made = []
    monkeypatch.setattr(driver, "Module", lambda text, *rest: made.append(text) or HostModule(text))
    graph = nd.CachedOp(mx.sym.var("x").exp() + 1)
    for shape in [(3,), (2, 5), (1, 1), (4, 1, 2)]:
        assert (graph(nd.zeros(shape, mx.gpu())).asnumpy() == 2).all()
    assert len(made) == 1


@pytest.fixture
def recordings(gpu, request, monkeypatch):
    """Switches CUDA graphs on and counts them. On a fake GPU, a replay does the work again in place."""

    def imitation(work, device):
        outputs = work()
        return lambda: torch._foreach_copy_(outputs, work()), outputs

    made, record = [], imitation if "fake" in request.fixturenames else replay.record
    monkeypatch.setattr(settings, "cuda_graphs", True)
    monkeypatch.setattr(replay, "record", lambda *arguments: made.append(1) or record(*arguments))
    return made


def test_replays_see_new_inputs_and_weights(gpu, recordings):
    net, twin = hybridized(small_net(gpu)), small_net(mx.cpu())
    got, want = [], []
    for step in range(3):
        got.append(net(images(gpu, step)))
        want.append(twin(images(mx.cpu(), step)).asnumpy())
        for each in (net, twin):
            each[0].weight.data()[:] *= 0.5
    assert_all_close([y.asnumpy() for y in got], want, 1e-4)
    assert len(recordings) == 1


def test_a_parameter_in_new_memory_is_recorded_again(gpu, recordings):
    graph = nd.CachedOp(mx.sym.var("x") * mx.sym.var("scale"), constants=["scale"])
    results = [graph(nd.ones(2, gpu), nd.full(2, scale, gpu)) for scale in (2, 3)]
    assert [y.asnumpy()[0] for y in results] == [2, 3] and len(recordings) == 2


def test_random_numbers_are_not_replayed(gpu, recordings):
    graph, x = nd.CachedOp(mx.sym.Dropout(mx.sym.var("x"), mode="always", name="drop")), nd.ones(200, gpu)
    with pytest.warns(RuntimeWarning, match="not replayed, since 'drop'"):
        first = graph(x).asnumpy()
    assert (first != graph(x).asnumpy()).any() and not recordings


@pytest.mark.parametrize(("training", "modes"), [(False, "eager fused replayed"), (True, "eager fused")])
def test_the_benchmark_times_each_mode(gpu, recordings, training, modes):
    workload = benchmark.WORKLOADS["mish, 16M elements"]._replace(shape=(10,), training=training)
    assert list(benchmark.measure(workload, calls=1)) == modes.split()
    assert len(recordings) == (not training)


def test_a_fused_kernel_refuses_a_gradient_of_another_shape(gpu):
    x = nd.ones((20, 30), gpu)
    x.attach_grad()
    with autograd.record():
        y = hybridized(gluon.nn.HybridLambda(lambda F, x: F.exp(x) * x))(x)
    y.__setstate__(nd.ones(1, gpu).__getstate__())
    with pytest.raises(mx.MXNetError, match=r"compiled for float32 \(20, 30\) on cuda:0, but got .* \(1,\)"):
        y.backward()


def test_no_name_reaches_the_cuda_source(gpu, monkeypatch):
    sources, load = [], driver.Module
    monkeypatch.setattr(driver, "Module", lambda text, *rest: sources.append(text) or load(text, *rest))
    x = mx.sym.var('from_the_file"')
    graph = mx.sym.tanh(x * 3 + x, name="from_the_file\n}")
    np.testing.assert_allclose(graph.bind(gpu, [nd.ones(4, gpu)]).forward()[0].asnumpy(), np.tanh(4), 1e-6)
    assert sources and not any("from_the_file" in text for text in sources)
