"""Binding symbols to arrays, and running them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import nd, sym

X, W = np.arange(8.0).reshape(4, 2), np.arange(6.0).reshape(3, 2) - 2


def layer():
    return sym.FullyConnected(sym.var("x"), num_hidden=3, no_bias=True, name="fc")


def bound(**options):
    executor = layer().simple_bind(mx.cpu(), x=X.shape, **options)
    executor.copy_params_from({"x": nd.array(X), "fc_weight": nd.array(W)})
    return executor


def share_memory(first, second):
    first[:], second[:] = 0, 1
    return first.asnumpy().any()


def test_outputs_and_gradients_go_into_the_same_arrays_every_time():
    executor = bound(grad_req={"x": "add", "fc_weight": "write"})
    (output,), head = executor.outputs, np.arange(12.0).reshape(4, 3)
    for _ in range(2):
        assert executor.forward(is_train=True)[0] is output
        executor.backward(nd.array(head))
    assert_allclose(output.asnumpy(), X @ W.T)
    assert_allclose(executor.grad_dict["x"].asnumpy(), 2 * head @ W)
    assert_allclose(executor.grad_dict["fc_weight"].asnumpy(), head.T @ X)


def test_bound_arrays_are_read_at_each_call():
    x, weight = nd.array(X), nd.array(W)
    executor = layer().bind(mx.cpu(), [x, weight])
    executor.forward()
    weight[:] = 1
    assert_allclose(executor.forward(x=2 * X)[0].asnumpy(), 2 * X @ np.ones((2, 3)))
    assert_allclose(x.asnumpy(), 2 * X)


def test_only_training_updates_auxiliary_states():
    executor = sym.BatchNorm(sym.var("x"), momentum=0.5, name="bn").simple_bind(mx.cpu(), x=X.shape)
    executor.forward(x=X)
    executor.backward(nd.ones(X.shape))
    assert not executor.aux_dict["bn_moving_mean"].asnumpy().any()
    executor.forward(is_train=True)
    executor.backward(nd.ones(X.shape))
    assert_allclose(executor.aux_dict["bn_moving_mean"].asnumpy(), X.mean(0) / 2)


def test_dtypes_spread_from_those_given():
    executor = bound(type_dict={"x": "float64"}, grad_req=["null", "write"])
    assert [x.dtype for x in (*executor.arg_arrays, *executor.outputs)] == [np.float64] * 3
    assert executor.grad_arrays[0] is None


def test_storage_types():
    net = sym.dot(sym.var("x", stype="csr"), sym.var("w"))
    executor = net.simple_bind(mx.cpu(), x=X.shape, w=W.T.shape, stype_dict={"w": "row_sparse"})
    assert [array.stype for array in executor.arg_arrays] == ["csr", "row_sparse"]
    assert_allclose(executor.forward(is_train=True, x=X, w=W.T)[0].asnumpy(), X @ W.T)
    executor.backward(nd.ones((4, 3)))
    assert executor.grad_dict["w"].stype == "row_sparse"
    assert_allclose(executor.grad_dict["w"].asnumpy(), X.T @ np.ones((4, 3)))


@pytest.mark.parametrize(
    ("use", "error", "cause"),
    [
        (lambda: layer().simple_bind(mx.cpu()), mx.MXNetError, "shape of 'x'"),
        (lambda: bound(grad_req="sum"), mx.MXNetError, "grad_req"),
        (lambda: bound(grad_req=["write"]), mx.MXNetError, "grad_req"),
        (lambda: bound(stype_dict={"x": "coo"}), mx.MXNetError, "storage type"),
        (lambda: layer().bind(mx.cpu(), {"x": nd.array(X)}), ValueError, "lacks 'fc_weight'"),
        (lambda: layer().bind(mx.cpu(), [X, W]), TypeError, "NDArrays"),
        (lambda: layer().bind("cpu", [nd.array(X), nd.array(W)]), TypeError, "context"),
        (lambda: layer().bind(mx.cpu(), [nd.array(X), nd.array(X)]), mx.MXNetError, "weight has shape"),
        (
            lambda: layer().bind(mx.cpu(), bound().arg_arrays, {"x": nd.ones(1)}),
            mx.MXNetError,
            "its gradient",
        ),
        (lambda: bound().forward(x=W), ValueError, "bound with shape"),
        (lambda: bound().forward(y=X), TypeError, "no argument 'y'"),
        (lambda: bound().copy_params_from({"y": nd.ones(1)}), ValueError, "no 'y'"),
        (lambda: bound().reshape(x=(5, 2)), mx.MXNetError, "allow_up_sizing"),
        (lambda: bound().reshape(x=(4, 1)), mx.MXNetError, "partial_shaping"),
    ],
)
def test_mistakes_are_named(use, error, cause):
    with pytest.raises(error, match=cause):
        use()


def test_a_smaller_executor_runs_on_the_memory_of_the_first():
    large = bound()
    small = large.reshape(x=(2, 2))
    assert_allclose(small.forward()[0].asnumpy(), X[:2] @ W.T)
    assert_allclose(large.outputs[0].asnumpy()[:2], X[:2] @ W.T)
    assert all(map(share_memory, large.arg_arrays + large.grad_arrays, small.arg_arrays + small.grad_arrays))


def test_a_larger_executor_shares_only_what_fits():
    small = bound()
    large = small.reshape(allow_up_sizing=True, x=(6, 2))
    assert_allclose(large.forward(x=np.ones((6, 2)))[0].asnumpy(), np.ones((6, 2)) @ W.T)
    assert list(map(share_memory, small.arg_arrays, large.arg_arrays)) == [False, True]
    assert small.reshape(partial_shaping=True, x=(4, 1)).arg_dict["fc_weight"].shape == (3, 1)


def test_buckets_share_parameters_and_buffers():
    net, buffer = sym.BatchNorm(layer(), name="bn"), {}
    options = {"shared_arg_names": ["fc_weight", "bn_gamma", "bn_beta"], "shared_buffer": buffer}
    first = net.simple_bind(mx.cpu(), x=(4, 2), **options)
    smaller = net.simple_bind(mx.cpu(), x=(2, 2), shared_exec=first, **options)
    for group in ("arg_arrays", "grad_arrays", "aux_arrays"):
        assert all(map(share_memory, getattr(first, group), getattr(smaller, group)))
    larger = net.simple_bind(mx.cpu(), x=(8, 2), shared_exec=first, **options)
    assert not share_memory(first.arg_dict["x"], larger.arg_dict["x"])
    assert {name: array.shape for name, array in buffer.items()} == {"x": (8, 2), "grad of x": (8, 2)}
    with pytest.raises(mx.MXNetError, match="fc_weight must be"):
        net.simple_bind(mx.cpu(), x=(4, 5), shared_exec=first, **options)


def staged():
    x = sym.var("x")
    with mx.AttrScope(ctx_group="first"):
        hidden = sym.FullyConnected(x, num_hidden=3, no_bias=True, name="fc")
    with mx.AttrScope(ctx_group="second"):
        return sym.broadcast_mul(hidden, sym.var("scale", shape=(1,)))


def test_arrays_get_the_context_of_their_group():
    executor = staged().simple_bind(mx.cpu(), group2ctx={"first": mx.cpu(1), "second": mx.cpu(2)}, x=X.shape)
    for arrays in (executor.arg_arrays, executor.grad_arrays):
        assert [array.context for array in arrays] == [mx.cpu(1), mx.cpu(1), mx.cpu(2)]
    (output,) = executor.forward(x=X, fc_weight=W, scale=np.array([2]))
    assert output.context == mx.cpu(2)
    assert_allclose(output.asnumpy(), 2 * X @ W.T)
    with pytest.raises(mx.MXNetError, match="no context for the group 'second'"):
        staged().simple_bind(mx.cpu(), group2ctx={"first": mx.cpu(1)}, x=X.shape)


def test_groups_on_different_devices_are_refused(monkeypatch):
    monkeypatch.setattr("remx.core.context.gpu_count", lambda: 1)
    monkeypatch.setattr("remx.core.context._used_gpus", set())
    with pytest.raises(mx.MXNetError, match="cannot span the devices"):
        staged().simple_bind(mx.cpu(), group2ctx={"first": mx.cpu(), "second": mx.gpu()}, x=X.shape)


@pytest.mark.parametrize(
    ("monitor_all", "names"),
    [(False, "fc_output r_output"), (True, "x fc_data fc_weight fc_weight fc_output r_data r_output")],
)
def test_a_monitor_sees_values_under_mxnets_names(monitor_all, names):
    executor, seen = sym.relu(layer(), name="r").bind(mx.cpu(), [nd.array(X), nd.array(W)]), []
    executor.set_monitor_callback(
        lambda name, array: seen.append((name.decode(), array.asnumpy())), monitor_all
    )
    executor.forward()
    assert [name for name, _ in seen] == names.split()
    assert_allclose(dict(seen)["fc_output"], X @ W.T)


def test_a_monitor_sees_the_gradients_that_lead_to_a_requested_one():
    hidden = sym.FullyConnected(sym.abs(sym.var("x"), name="before"), num_hidden=3, no_bias=True, name="fc")
    net = sym.BatchNorm(sym.relu(hidden, name="r"), use_global_stats=True, eps=0.25, name="bn")
    executor, seen = net.simple_bind(mx.cpu(), grad_req={"fc_weight": "write"}, x=X.shape), {}
    executor.forward(is_train=True, x=X, fc_weight=W)
    executor.set_monitor_callback(lambda name, array: seen.update({name.decode(): array.asnumpy()}))
    executor.forward(is_train=True)
    seen.clear()
    executor.backward(nd.ones((4, 3)))
    assert list(seen) == [
        *(f"bn_backward_output{i}" for i in range(3)),
        "r_backward_output",
        *(f"fc_backward_output{i}" for i in range(2)),
    ]
    passed = 2.0 * (X @ W.T > 0)
    assert_allclose(seen["r_backward_output"], passed)
    for gradient in (seen["fc_backward_output1"], executor.grad_dict["fc_weight"].asnumpy()):
        assert_allclose(gradient, passed.T @ X)
    assert seen["bn_backward_output2"].tolist() == [0, 0, 0]  # which nobody asked for


def test_a_monitor_leaves_the_gradient_through_a_loop_alone():
    x, seen = sym.var("x"), []
    total = sym.contrib.foreach(lambda row, sum: ([], sum + row * row), sym.relu(x, name="r"), sym.zeros(2))[
        1
    ]
    executor = total.simple_bind(mx.cpu(), x=X.shape)
    executor.set_monitor_callback(lambda name, array: seen.append(name))
    executor.forward(is_train=True, x=X)
    executor.backward()
    assert [name for name in seen if b"backward" in name] == [b"r_backward_output"]
    assert_allclose(executor.grad_dict["x"].asnumpy(), 2 * X)


def test_debug_str_shows_the_graph_and_the_bound_memory():
    text = sym.relu(sym.var("x"), name="r").simple_bind(mx.cpu(), x=(2**18,)).debug_str()
    assert "Op:relu, Name=r" in text and text.endswith("Total 3 MB allocated\n")
