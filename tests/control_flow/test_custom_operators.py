"""`mx.operator`."""

import numpy as np
import pytest

import mxnet as mx
from mxnet import autograd, nd, sym


class Counting(mx.operator.CustomOp):
    """Gives its data plus the number of its earlier calls, and the label as the gradient."""

    calls = 0

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] + self.calls)
        self.calls += 1
        aux[0][:] += int(is_train)

    def backward(self, out_grad, req, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], in_data[1].expand_dims(1))


@mx.operator.register("counting")
class CountingProp(mx.operator.CustomOpProp):
    def __init__(self, states="1"):
        super().__init__(need_top_grad=False)
        self.states = int(states)

    def list_arguments(self):
        return ["data", "label"]

    def list_auxiliary_states(self):
        return ["batches"]

    def infer_shape(self, in_shape):
        return [in_shape[0], in_shape[0][:1]], [in_shape[0]], [[1]] * self.states

    def create_operator(self, ctx, shapes, dtypes):
        return Counting()


@mx.operator.register("sparse_square")
class SparseSquare(mx.operator.CustomOpProp, mx.operator.CustomOp):
    def infer_storage_type(self, in_stype):
        return in_stype, in_stype, []

    def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
        return ograd_stype, in_stype, out_stype, in_stype, aux_stype

    def create_operator(self, ctx, shapes, dtypes):
        return self

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.square(in_data[0]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], 2 * in_data[0] * out_grad[0])


def test_an_executor_keeps_one_operator_and_its_state():
    symbol = sym.Custom(sym.var("x"), name="loss", op_type="counting")
    assert (symbol.list_arguments(), symbol.list_auxiliary_states()) == (
        ["x", "loss_label"],
        ["loss_batches"],
    )
    bound = symbol.simple_bind(mx.cpu(), grad_req="add", x=(2, 1))
    for call in range(3):
        assert bound.forward(True, loss_label=nd.array([1, 2]))[0].asnumpy().tolist() == [[call], [call]]
        bound.backward()
    bound.forward(False)
    assert bound.aux_dict["loss_batches"].asscalar() == 3
    assert bound.grad_dict["x"].asnumpy().tolist() == [[3], [6]]


def test_sparse_storage():
    x = nd.array([[0, 3], [0, 0]]).tostype("csr")
    x.attach_grad()
    with autograd.record():
        y = nd.Custom(x, op_type="sparse_square")
    y.backward()
    assert (y.stype, y.data.asscalar(), x.grad.data.asscalar()) == ("csr", 9, 6)
    bound = sym.Custom(sym.var("x", stype="csr"), op_type="sparse_square").simple_bind(mx.cpu(), x=(2, 2))
    assert bound.outputs[0].stype == bound.grad_arrays[0].stype == "csr"


@pytest.mark.parametrize(
    ("shapes", "attrs", "cause"),
    [
        ([(2, 1)], {"op_type": "absent"}, "no operator is registered as 'absent'"),
        ([(2, 1)], {"op_type": "counting"}, r"expected the inputs \(data, label, batches\)"),
        ([(2, 1), (3,), (1,)], {"op_type": "counting"}, "'counting': label has shape"),
        ([(2, 1), (2,), (1,)], {"op_type": "counting", "states": 2}, "infer_shape describes"),
        ([(2, 1), (2,), (1,)], {"op_type": "counting", "colour": 2}, "TypeError.*colour"),
    ],
)
def test_refusals(shapes, attrs, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        nd.Custom(*map(nd.ones, shapes), **attrs)


@pytest.mark.parametrize("base", [mx.operator.NumpyOp, mx.operator.NDArrayOp])
def test_the_older_classes(base):
    class Cube(base):
        def forward(self, in_data, out_data):
            assert isinstance(in_data[0], np.ndarray) == (base is mx.operator.NumpyOp)
            out_data[0][:] = in_data[0] ** 3

        def backward(self, out_grad, in_data, out_data, in_grad):
            in_grad[0][:] = 3 * in_data[0] ** 2 * out_grad[0]

    with pytest.warns(UserWarning, match="deprecated"):
        bound = Cube()(data=sym.var("x")).simple_bind(mx.cpu(), x=(1,))
    assert bound.forward(True, x=nd.array([2]))[0].asscalar() == 8
    bound.backward(nd.array([10]))
    assert bound.grad_arrays[0].asscalar() == 120


def test_the_built_in_operators_can_be_listed():
    assert {"Custom", "_foreach", "concat"} <= set(mx.operator.get_all_registered_operators())
    found = mx.operator.get_operator_arguments("cast_storage")
    assert found == (
        2,
        ["data", "stype"],
        ["NDArray-or-Symbol", "{'csr', 'default', 'row_sparse'}, required"],
    )
