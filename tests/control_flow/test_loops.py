"""`foreach`, `while_loop` and `cond`, beyond what their cases say."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import autograd, gluon, nd, sym

both_ways = pytest.mark.parametrize("hybrid", [False, True])


def run(function, hybrid, *values):
    """The outputs of `function(F, *inputs)`, and the gradients of their sum."""
    block = gluon.nn.HybridLambda(function)
    block.hybridize(hybrid)
    inputs = list(map(nd.array, values))
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        outputs = block(*inputs)
    autograd.backward(outputs)
    return [y.asnumpy().tolist() for y in outputs], [x.grad.asnumpy().tolist() for x in inputs]


def doubling(F, x):
    history, last = F.contrib.while_loop(lambda v: v < 4, lambda v: (v, v * 2), x, max_iterations=4)
    return [history, last]


@both_ways
def test_while_loop_pads_with_zeros(hybrid):
    assert run(doubling, hybrid, [1]) == ([[[1], [2], [0], [0]], [4]], [[7]])


def test_a_loop_that_takes_no_step():
    assert run(doubling, True, [9]) == ([[[0]] * 4, [9]], [[1]])
    assert doubling(nd, nd.array([9]))[0] == []


@both_ways
def test_nested_loops_and_a_value_from_outside(hybrid):
    def weighted_total(F, rows, weight):
        scale = weight * 2

        def over_rows(row, total):
            return [], F.contrib.foreach(lambda x, inner: ([], inner + x * scale), row, total)[1]

        return [F.contrib.foreach(over_rows, rows, weight)[1]]

    assert run(weighted_total, hybrid, [[1, 2], [3, 4]], [1]) == ([[21]], [[[2, 2], [2, 2]], [21]])


@both_ways
def test_only_the_chosen_branch_runs(hybrid):
    def choose(F, x, y):
        return [F.contrib.cond(x > 0, lambda: x * 3, lambda: F.take(y, x, mode="raise"))]

    assert run(choose, hybrid, [7], [5]) == ([[21]], [[3], [0]])


@both_ways
def test_second_derivative_through_a_loop(hybrid):
    block = gluon.nn.HybridLambda(
        lambda F, xs, x: F.contrib.foreach(lambda item, power: (power * item, power * x), xs, x)[0]
    )
    block.hybridize(hybrid)
    x = nd.array([2])
    x.attach_grad()
    with autograd.record():
        (slope,) = autograd.grad(block(nd.array([[1], [1], [5]]), x), x, create_graph=True)
    slope.backward()
    assert (slope.asscalar(), x.grad.asscalar()) == (1 + 4 + 60, 2 + 60)


def test_random_numbers_are_drawn_in_every_step():
    draws, _ = sym.contrib.foreach(lambda x, _: (x + sym.random.uniform(shape=1), []), sym.var("x"), [])
    assert len(set(draws.eval(x=nd.zeros((5, 1)))[0].asnumpy().ravel())) == 5


def test_layers_inside_a_loop_are_inferred_and_update_their_state():
    def body(x, _):
        return sym.FullyConnected(sym.BatchNorm(x, momentum=0.5, name="norm"), num_hidden=4, name="fc"), []

    symbol = sym.load_json(sym.contrib.foreach(body, sym.var("x"), [])[0].tojson())
    assert symbol.list_auxiliary_states() == ["norm_moving_mean", "norm_moving_var"]
    bound = symbol.simple_bind(mx.cpu(), x=(2, 3, 1), type_dict={"x": "float64"})
    assert (bound.arg_dict["fc_weight"].shape, bound.arg_dict["fc_weight"].dtype) == ((4, 1), np.float64)
    assert bound.outputs[0].shape == (2, 3, 4)
    bound.forward(True, x=nd.ones((2, 3, 1)) * 8)
    assert bound.aux_dict["norm_moving_mean"].asscalar() == 6


def test_files_say_where_each_input_goes():
    x, state, weight = map(sym.var, ("x", "state", "weight"))
    outputs, _ = sym.contrib.foreach(lambda item, old: (weight * old, old + item), x, state)
    graph = json.loads(outputs.tojson())
    node = graph["nodes"][-1]
    assert node["attrs"] == {
        "in_data_locs": "[2]",
        "in_state_locs": "[1]",
        "remain_locs": "[0]",
        "num_args": "4",
        "num_out_data": "1",
        "num_outputs": "2",
    }
    node["attrs"]["remain_locs"] = "[7]"
    with pytest.raises(mx.MXNetError, match="locations"):
        sym.load_json(json.dumps(graph)).list_arguments()


def test_refusals():
    x = sym.var("x")
    with pytest.raises(AssertionError, match="ignores item 1"):
        sym.contrib.foreach(lambda item, state: (item, item), x, x)
    with pytest.raises(ValueError, match="max_iterations"):
        nd.contrib.while_loop(lambda v: v, lambda v: (v, v), nd.ones(1))
    with pytest.raises(mx.MXNetError, match=r"\(1,\) in step 0, but float32 \(2,\) in step 1"):
        nd.contrib.foreach(lambda item, state: (state, nd.concat(state, item, dim=0)), nd.ones(2), nd.ones(1))


@pytest.mark.parametrize("F", [nd, sym])
def test_rand_zipfian(F):
    true = nd.array([0, 3])
    results = F.contrib.rand_zipfian(true if F is nd else sym.var("true"), 20000, 5)
    classes, of_true, of_classes = (
        x.asnumpy() for x in (results if F is nd else sym.Group(results).eval(true=true))
    )
    expected = 20000 * np.diff(np.log(np.arange(1, 7))) / np.log(6)
    assert_allclose(np.bincount(classes), expected, rtol=0.1)
    assert_allclose(of_true, expected[[0, 3]], rtol=1e-6)
    assert_allclose(of_classes, expected[classes], rtol=1e-6)


def test_tests_for_special_values():
    x = nd.array([1, np.inf, -np.inf, np.nan])
    tests = nd.contrib.isinf, nd.contrib.isnan, nd.contrib.isfinite
    assert [test(x).asnumpy().tolist() for test in tests] == [[0, 1, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]
    assert [test(nd.ones(1, dtype="int32")).asscalar() for test in tests] == [0, 0, 1]


@both_ways
def test_numpy_arrays_loop_over_0d_items(hybrid):
    block = gluon.nn.HybridLambda(
        lambda F, xs, total: F.contrib.foreach(lambda x, t: (x * t, t + x), xs, total)
    )
    block.hybridize(hybrid)
    with mx.np_shape(True), mx.np_array(True):
        products, total = block(mx.np.arange(3), mx.np.array(1.0))
    assert type(products) is mx.np.ndarray
    assert (products.tolist(), total.tolist()) == ([0, 1, 4], 4)
