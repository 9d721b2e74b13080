"""Each check passes on a right operator, and fails on a planted fault."""

import numpy as np
import pytest

import mxnet as mx
from mxnet import test_utils as tu

A, B = mx.sym.var("a"), mx.sym.var("b")
X, Y = np.array([0.5, -1.5]), np.array([2.0, 3.0])


@pytest.fixture
def add_means_write(monkeypatch):
    for method, position in (("bind", 3), ("simple_bind", 1)):
        original = getattr(mx.sym.Symbol, method)

        def faulty(self, *args, original=original, position=position, **kwargs):
            kwargs.pop("grad_req", None)
            return original(self, *args[:position], **kwargs, grad_req="write")

        monkeypatch.setattr(mx.sym.Symbol, method, faulty)


def entries(*dtypes):
    return [{"ctx": mx.cpu(), "a": (3, 4), "type_dict": {"a": dtype}} for dtype in dtypes]


@pytest.mark.parametrize("request_", ["write", "add", "null"])
def test_right_gradients_pass(request_):
    symbol = mx.sym.Group([A * B, mx.sym.tanh(A)])
    tu.check_numeric_gradient(symbol, [X, Y], grad_nodes={"a": request_, "b": "write"}, dtype=np.float64)
    found = tu.check_symbolic_backward(
        A * B, {"a": X, "b": Y}, [Y], [Y * Y, X * Y], grad_req=["write", request_]
    )
    assert found["a"].asnumpy().tolist() == [4, 9]


def test_wrong_values_and_gradients_fail():
    assert tu.check_symbolic_forward(A * B, [X, Y], [X * Y])[0].dtype == np.float32
    with pytest.raises(AssertionError, match=r"expected .*_output"):
        tu.check_symbolic_forward(A * B, [X, Y], [X + Y])
    with pytest.raises(AssertionError, match="expected gradient of b"):
        tu.check_symbolic_backward(A * B, [X, Y], [np.ones(2)], [Y, Y])
    with pytest.raises(AssertionError, match="numeric gradient of a"):
        tu.check_numeric_gradient(A * mx.sym.BlockGrad(A), [X])
    with pytest.raises(ValueError, match=r"takes \['a', 'b'\]"):
        tu.check_symbolic_forward(A * B, [X], [X])


@pytest.mark.usefixtures("add_means_write")
def test_add_treated_as_write_fails():
    with pytest.raises(AssertionError, match=r"\(add\)"):
        tu.check_symbolic_backward(A * 2, [X], [Y], [Y * 2], grad_req="add")
    with pytest.raises(AssertionError, match="added twice"):
        tu.check_consistency(A * 2, entries("float32", "float32"), grad_req="add")


def test_numeric_grad():
    executor = (A * A).bind(mx.cpu(), {"a": mx.nd.zeros(2, dtype="float64")})
    np.testing.assert_allclose(tu.numeric_grad(executor, {"a": X}, dtype=np.float64)["a"], 2 * X)


@pytest.mark.parametrize("request_", ["write", "add"])
def test_consistency_returns_the_most_precise_results(request_):
    values = np.random.randn(3, 4)
    setups = entries("float16", "float64", "float32")
    found = tu.check_consistency(mx.sym.sin(A, name="s"), setups, grad_req=request_, arg_params={"a": values})
    np.testing.assert_allclose(found["s_output"].asnumpy(), np.sin(values), rtol=1e-12)
    np.testing.assert_allclose(found["a"].asnumpy(), np.sin(values) * np.cos(values), rtol=1e-12)


def test_inconsistent_outputs_and_gradients_fail():
    with pytest.raises(AssertionError, match=r"entry 1 \(predict\)"):
        tu.check_consistency([A * 2, A * 3], entries("float64", "float32"))
    with pytest.raises(AssertionError, match=r"a of entry 1 \(train\)"):
        tu.check_consistency([A + A, A + mx.sym.BlockGrad(A)], entries("float64", "float32"))


def test_compare_optimizer():
    sgd = mx.optimizer.SGD
    tu.compare_optimizer(sgd(0.5), sgd(0.5), [(2, 3), (4,)], "float32", ntensors=2)
    with pytest.raises(AssertionError, match="differ"):
        tu.compare_optimizer(sgd(0.5), sgd(0.5, wd=1), (2, 3), "float32")


def test_hybridize_consistency():
    def block(function):
        return lambda: mx.gluon.nn.HybridLambda(function)

    tu.check_gluon_hybridize_consistency(block("tanh"), [mx.nd.array(X)], np.tanh)
    with pytest.raises(AssertionError, match="hybridized output"):
        tu.check_gluon_hybridize_consistency(block(lambda F, x: x + (F is mx.sym)), [mx.nd.array(X)])
