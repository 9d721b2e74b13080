"""What the passes make of small graphs, seen through `remx.profile`."""

from dataclasses import replace

import numpy as np
import pytest

import mxnet as mx
import remx
from remx.core import dtypes
from remx.graph.specialize import specialize
from remx.graph.verify import IllegalGraph, verify

F = mx.sym
x, y = F.var("x"), F.var("y")


def profiled(symbol, constants=(), **shapes):
    """The report of one call on random inputs, whose results must match the interpreter's."""
    arguments, _, states = symbol.infer_shape(**shapes)
    sizes = dict(zip(symbol.list_arguments() + symbol.list_auxiliary_states(), arguments + states))
    arrays = [mx.nd.random.uniform(0.5, 1, sizes[name]) for name in symbol.list_inputs()]
    graph = mx.nd.CachedOp(symbol, constants=constants or set(sizes) - set(shapes))
    with remx.profile() as report:
        got = graph(*arrays)
    want = graph.program.interpreter(arrays, mx.nd.NDArray)
    for ours, theirs in zip(got if isinstance(got, list) else [got], want, strict=True):
        np.testing.assert_allclose(ours.asnumpy(), theirs.asnumpy(), rtol=1e-4, atol=1e-5)
    return report


def kernels(report):
    return [step.kernel.split()[0] for step in report.steps]


def conv(data, size=1, filters=8, **attrs):
    return F.Convolution(data, kernel=(size, size), pad=(size // 2,) * 2, num_filter=filters, **attrs)


def test_a_pointwise_region_with_broadcasting_is_one_kernel():
    report = profiled(F.broadcast_add(x * F.tanh(F.softrelu(x)), y) * 0.5, x=(9, 5), y=(5,))
    assert kernels(report) == ["pointwise"] and report.steps[0].generated


def test_common_subexpressions_are_computed_once():
    report = profiled(F.sort(x) + F.sort(x), x=(4, 3))
    assert kernels(report).count("sort") == 1


@pytest.mark.parametrize(
    "loss",
    [
        lambda: F.SoftmaxOutput(x, y),
        lambda: F.SVMOutput(x, y),
        lambda: F.LinearRegressionOutput(F.slice_axis(x, 1, 0, 1), y),
        lambda: F.LogisticRegressionOutput(F.slice_axis(x, 1, 0, 1), y),
        lambda: F.MAERegressionOutput(F.slice_axis(x, 1, 0, 1), y),
        lambda: F.MakeLoss(F.pick(x, y)),
        lambda: F.make_loss(F.pick(x, y)),
    ],
)
def test_a_loss_that_is_stated_twice_counts_twice(loss):
    def gradient(symbol):
        arrays = {"x": mx.nd.array([[0.5, 0.25], [0.125, 0.75]]), "y": mx.nd.array([1, 0])}
        executor = symbol.bind(mx.cpu(), arrays, {"x": mx.nd.zeros((2, 2))})
        executor.forward(is_train=True)
        executor.backward()
        return executor.grad_dict["x"].asnumpy()

    once = gradient(loss())
    assert once.any()
    np.testing.assert_array_equal(gradient(F.Group([loss(), loss()])), 2 * once)


@pytest.mark.parametrize("types", [("float16", "float32"), ("float32", "float16")])
def test_equal_sums_of_gradients_keep_their_own_precision(types):
    data, first, second = (F.var(name).as_np_ndarray() for name in "abc")
    biases = [mx.np.ones(2, dtype=dtype) for dtype in types]
    for bias in biases:
        bias.attach_grad()
    with mx.autograd.record():
        total = mx.nd.CachedOp(data + first + second)(mx.np.ones((2, 2)), *biases)
    total.backward(mx.np.full((2, 2), 1 + 2**-16))
    want = {"float16": [2, 2], "float32": [2 + 2**-15] * 2}
    assert {dtype: bias.grad.tolist() for dtype, bias in zip(types, biases)} == want


def test_random_operators_are_never_merged():
    twice = F.Dropout(x, mode="always") - F.Dropout(x, mode="always")
    assert twice.eval(x=mx.nd.ones(200))[0].asnumpy().any()


def test_what_follows_from_parameters_alone_is_folded():
    symbol = F.broadcast_mul(x, F.sort(F.exp(y)) + F.ones((3,)))
    assert len(profiled(symbol, constants=["y"], x=(4, 3), y=(3,)).steps) == 1


def test_batch_norm_activation_and_residual_go_into_the_convolution():
    first = conv(x, name="a")
    report = profiled(F.relu(F.BatchNorm(conv(first, name="b"), name="bn") + first, name="r"), x=(1, 8, 1, 1))
    assert kernels(report) == ["gemm", "gemm"]
    assert report.steps[1].nodes.startswith("b+bn+") and report.steps[1].nodes.endswith("+r")
    assert "BatchNorm" not in report.graphs[0]


def test_a_residual_that_is_read_later_survives():
    first = conv(x)
    summed = conv(conv(first, 3), 3) + first
    profiled(F.Group([conv(summed), conv(first)]), x=(1, 8, 6, 6))


def test_a_dead_residual_is_overwritten_and_buffers_are_reused():
    data = conv(x, filters=16)
    for _ in range(6):
        data = data + conv(conv(data, filters=16), filters=16)
    (plan,) = profiled(conv(data), x=(1, 8, 8, 8))._seconds
    assert plan.arena_bytes < 3 * (16 * 8 * 8 * 4)  # two activations are alive at a time, not three


def test_concat_and_slice_need_no_copy():
    stem = conv(x, 3)
    joined = F.concat(conv(stem), conv(stem, 3), dim=1)
    pooled = F.Pooling(conv(F.slice_axis(joined, axis=1, begin=4, end=12)), global_pool=True)
    report = profiled(pooled, x=(1, 3, 6, 6))
    assert len(report.steps) == 5 and "copy" not in kernels(report)
    assert all(step.generated for step in report.steps)


def test_a_fused_float16_region_rounds_after_each_node():
    result = (x * x / x).eval(x=mx.nd.array([300, 3], dtype="float16"))[0]
    np.testing.assert_array_equal(result.asnumpy(), [np.inf, 3])


def test_the_backward_pass_of_a_region_is_one_kernel():
    graph = mx.nd.CachedOp(x * F.tanh(F.softrelu(x)) + F.sigmoid(x))
    data = mx.nd.array([0.0, 1.0])
    data.attach_grad()
    with remx.profile() as report:
        with mx.autograd.record():
            result = graph(data)
        result.backward()
    assert kernels(report) == ["pointwise", "pointwise"]
    np.testing.assert_allclose(data.grad.asnumpy(), [0.85, 1.245648], rtol=1e-5)


def test_the_verifier_refuses_illegal_graphs():
    graph = specialize(F.exp(F.sort(x))._heads, [(3,)], [dtypes.float32], np_shape=False, training=False)
    first, second = verify(graph).nodes
    longer = replace(graph.inputs[0], shape=(4,))
    for broken, complaint in [
        (replace(graph, nodes=(second, first)), "before it is computed"),
        (replace(graph, nodes=(first, first, second)), "exists already"),
        (replace(graph, nodes=(first,)), "never computed"),
        (replace(graph, inputs=(longer,), nodes=(replace(first, inputs=(longer,)), second)), "other types"),
    ]:
        with pytest.raises(IllegalGraph, match=complaint):
            verify(broken)
