"""`autograd.Function`."""

import pytest

import mxnet as mx
from mxnet import autograd, nd


class SumAndProduct(autograd.Function):
    def forward(self, a, b):
        self.save_for_backward(a, b)
        return a + b, a * b

    def backward(self, of_sum, of_product):
        a, b = self.saved_tensors
        return of_sum + of_product * b, of_sum + of_product * a


class Passing(autograd.Function):
    def __init__(self, backward):
        self.backward = backward

    def forward(self, x):
        return x


def variable(value):
    x = nd.array([value])
    x.attach_grad()
    return x


def test_an_unused_output_has_a_gradient_of_zero():
    a, b = variable(2), variable(5)
    with autograd.record():
        y = SumAndProduct()(a * 3, b)[1]
    y.backward()
    assert (y.asscalar(), a.grad.asscalar(), b.grad.asscalar()) == (30, 15, 6)


def test_forward_may_return_its_input_and_backward_may_write_to_its_argument():
    def reverse(gradient):
        gradient *= -2
        return gradient

    x = variable(1)
    with autograd.record():
        y = Passing(reverse)(x) + x
    y.backward()
    assert x.grad.asscalar() == -1


def test_an_instance_is_used_once():
    function = Passing(None)
    function(nd.ones(1))
    with pytest.raises(AssertionError, match="once"):
        function(nd.ones(1))


@pytest.mark.parametrize(
    ("backward", "cause"),
    [
        (lambda gradient: (gradient, gradient), "must return 1 gradients"),
        (lambda gradient: nd.ones(2), r"shape \(1,\)"),
        (lambda gradient: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_backward(backward, cause):
    with autograd.record():
        y = Passing(backward)(variable(1))
    with pytest.raises(mx.MXNetError, match=f"Passing.backward.*{cause}"):
        y.backward()


def test_there_is_no_second_derivative():
    x = variable(1)
    with autograd.record():
        y = Passing(lambda gradient: gradient)(x)
        with pytest.raises(mx.MXNetError, match="second derivative"):
            autograd.grad(y, x, create_graph=True)
