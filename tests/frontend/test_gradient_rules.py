"""Where a gradient is refused, ignored or NaN, as in MXNet."""

import numpy as np
import pytest

import mxnet as mx


def test_an_operator_without_a_gradient_refuses_one_unless_it_is_blocked():
    picked = mx.sym.batch_take(mx.sym.var("x"), mx.sym.var("at"))
    with pytest.raises(mx.MXNetError, match=r"batch_take.* has no gradient"):
        picked.simple_bind(mx.cpu(), x=(2, 2))
    assert picked.simple_bind(mx.cpu(), grad_req="null", x=(2, 2)).forward()[0].shape == (2,)
    mx.sym.BlockGrad(picked).simple_bind(mx.cpu(), x=(2, 2)).backward()

    x = mx.nd.ones((2, 2))
    x.attach_grad()
    with mx.autograd.record():
        y = mx.nd.batch_take(x, mx.nd.zeros(2))
    with pytest.raises(mx.MXNetError, match="batch_take has no gradient"):
        y.backward()


def test_the_head_gradient_of_a_constant_output_is_not_read():
    executor = mx.sym.shape_array(mx.sym.var("x")).simple_bind(mx.cpu(), x=(2, 3))
    executor.grad_dict["x"][:] = 7
    executor.forward(is_train=True)
    executor.backward(mx.nd.ones((5, 5)))
    assert not executor.grad_dict["x"].asnumpy().any()


def test_relu_hands_nan_on_to_its_gradient():
    x = mx.nd.array([np.nan, -1, 0, 2])
    x.attach_grad()
    with mx.autograd.record():
        y = x.relu()
    y.backward()
    np.testing.assert_array_equal(x.grad.asnumpy(), [np.nan, 0, 0, 1])


def test_surplus_head_gradients_are_left_unread_with_a_warning():
    executor = (mx.sym.var("x") * 2).simple_bind(mx.cpu(), x=(1,))
    executor.forward(is_train=True)
    with pytest.warns(UserWarning, match="2 head gradients for 1 outputs"):
        executor.backward([mx.nd.array([3]), mx.nd.array([5])])
    assert executor.grad_dict["x"].asscalar() == 6
