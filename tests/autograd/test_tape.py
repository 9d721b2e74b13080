"""What is recorded, and where gradients go."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import autograd, nd


def variable(values, request="write"):
    x = nd.array(values)
    x.attach_grad(request)
    return x


def listed(array):
    return array.asnumpy().tolist()


@pytest.mark.parametrize(("grad_req", "wanted"), [("write", [2, 4]), ("add", [11, 15]), ("null", [7, 7])])
def test_requests(grad_req, wanted):
    x, buffer, other = nd.array([1, 2]), nd.array([7, 7]), variable([0, 0])
    autograd.mark_variables([x], [buffer], grad_req)
    for _ in range(2):
        with autograd.record():
            y = x * x + other
        y.backward()
    assert listed(buffer) == wanted


def test_backward_spends_the_graph_unless_it_is_retained():
    x = variable([3], "add")
    with autograd.record():
        y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert listed(x.grad) == [12]
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        y.backward()


def test_a_spent_array_is_a_constant():
    x = variable([3])
    with autograd.record():
        state = x * x
    state.backward()
    with autograd.record():
        y = state * x
    y.backward()
    assert listed(x.grad) == [9]


def test_blocked_variables_get_fresh_zeros_and_unreached_ones_stay_stale():
    blocked, compared, unreached = (variable([1]) for _ in range(3))
    for x in (blocked, compared, unreached):
        x.grad[:] = 5
    with autograd.record():
        y = nd.BlockGrad(blocked) + (compared > 0)
        unreached * 2
    y.backward()
    assert [(listed(x.grad), x._fresh_grad) for x in (blocked, compared, unreached)] == [
        ([0], True),
        ([0], True),
        ([5], False),
    ]


def test_writes_are_refused_while_recording_and_allowed_afterwards():
    x, constant = variable([1, 2]), nd.array([3, 4])
    with autograd.record():
        y = x * constant
        for target in (x, y, constant):
            with pytest.raises(mx.MXNetError, match="Inplace operations"):
                target += 1
        z = nd.dot(y, x)
    z[:] = 0
    z.backward()
    assert listed(x.grad) == [6, 16]


def test_gradients_do_not_share_memory():
    a, b, head = variable([1]), variable([1]), nd.array([4])
    with autograd.record():
        y = a + b
    y.backward(head)
    a.grad[:] = 0
    assert listed(b.grad) == listed(head) == [4]


def test_each_thread_records_for_itself():
    def slope(value):
        assert not autograd.is_recording() and not autograd.is_training()
        x = variable([value])
        with autograd.record():
            y = x
            for _ in range(50):
                y = y + x * x
        y.backward()
        return x.grad.asscalar()

    with autograd.record(), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(8))) == [1 + 100 * value for value in range(8)]


def test_a_long_chain_needs_no_recursion():
    x = variable([0])
    with autograd.record():
        y = x
        for _ in range(5000):
            y = y + x
    assert len(autograd.get_symbol(y).get_internals()) == 5001
    y.backward()
    assert listed(x.grad) == [5001]


def test_derivatives_of_higher_order():
    points = np.array([0.3, -1.2])
    x = variable(points)
    with autograd.record():
        (first,) = autograd.grad(nd.sin(x) * x, x, create_graph=True, retain_graph=False)
        (second,) = autograd.grad(first, x, create_graph=True)
    assert listed(x.grad) == [0, 0]
    second.backward()
    sin, cos = np.sin(points), np.cos(points)
    wanted = [cos * points + sin, 2 * cos - sin * points, -3 * sin - cos * points]
    assert_allclose([listed(first), listed(second), listed(x.grad)], wanted, rtol=1e-5)


@pytest.mark.parametrize("stype", ["default", "csr"])
def test_a_gradient_penalty_reaches_the_weights(stype):
    data = np.array([[1.0, 0], [2, 3]])
    weight = variable([[1], [-1]])
    with autograd.record():
        loss = nd.square(nd.dot(nd.array(data).tostype(stype), weight))
        penalty = nd.square(autograd.grad(loss, weight, create_graph=True)[0])
    penalty.backward()
    gram = data.T @ data
    assert_allclose(listed(weight.grad), 8 * gram @ gram @ [[1], [-1]])


def test_get_symbol_computes_what_was_recorded():
    x, constant = variable([[1, 2]]), nd.array([[3, 4]])
    with autograd.record():
        y = nd.sum(x * x * constant + 0.5, axis=1)
        part = x[0, 1]
    symbol = mx.sym.load_json(autograd.get_symbol(y).tojson())
    assert listed(symbol.eval(var0=nd.array([[2, 1]]), null1=constant)[0]) == [17]
    for array in (constant, part):
        with pytest.raises(mx.MXNetError, match="get_symbol"):
            autograd.get_symbol(array)


def test_the_first_interface():
    gradients, result = mx.contrib.autograd.grad_and_loss(lambda a, b: a * b, 1)(nd.array([2]), nd.array([5]))
    assert (list(map(listed, gradients)), listed(result)) == ([[2]], [10])
    with mx.contrib.autograd.train_section():
        assert autograd.is_recording() and autograd.is_training()
    assert not autograd.is_recording()


def test_using_up_one_gradient_leaves_the_graph_to_the_next():
    x, weight = variable([[1, 2]]), variable([[3], [4]])
    with autograd.record():
        y = nd.dot(x, weight)
        (for_x,) = autograd.grad(y, x, create_graph=True)
        assert listed(autograd.grad(for_x, weight)[0]) == [[1], [1]]
        assert listed(autograd.grad(y, weight)[0]) == [[1], [2]]


def test_a_head_gradient_must_be_an_array():
    with autograd.record():
        y = variable([1, 2]) * 2
    with pytest.raises(mx.MXNetError, match="head gradient must be an array, not ndarray"):
        y.backward(np.ones(2))
