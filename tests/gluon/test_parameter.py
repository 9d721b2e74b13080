import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxnet as mx
from mxnet import autograd, gluon, nd

TWO_CPUS = [mx.cpu(0), mx.cpu(1)]


def ones(name="w", shape=(2, 3), ctx=None, **options):
    parameter = gluon.Parameter(name, shape=shape, init="ones", **options)
    parameter.initialize(ctx=ctx)
    return parameter


def backward_of_triple(parameter):
    with autograd.record():
        y = parameter.data() * 3
    y.backward()


def test_each_context_has_its_own_copy():
    parameter = ones(ctx=TWO_CPUS)
    parameter.data(mx.cpu(1))[:] = 3
    assert [array.asnumpy()[0, 0] for array in parameter.list_data()] == [1, 3]
    assert [array.context for array in parameter.list_grad()] == parameter.list_ctx() == TWO_CPUS
    with mx.cpu(1):
        assert parameter.data() is parameter.list_data()[1]
    with pytest.raises(RuntimeError, match=r"not initialized on context cpu\(2\)"):
        parameter.data(mx.cpu(2))
    parameter.reset_ctx(mx.cpu(2))
    assert_array_equal(parameter.data(mx.cpu(2)).asnumpy(), np.full((2, 3), 2))


def test_moving_equal_float16_copies_keeps_them_exact():
    parameter = ones(ctx=[mx.cpu(index) for index in range(3)], dtype="float16")
    parameter.set_data(nd.full((2, 3), 60000, dtype="float16"))
    parameter.reset_ctx(mx.cpu())
    assert_array_equal(parameter.data().asnumpy(), np.full((2, 3), 60000))


@pytest.mark.parametrize("kind", ["cpu_pinned", "cpu_shared"])
def test_all_cpu_memory_reads_the_cpu_copy(kind):
    parameter = ones(ctx=TWO_CPUS)
    assert parameter.data(mx.Context(kind, 0)) is parameter.data(mx.cpu(0))


@pytest.mark.parametrize(("grad_req", "expected"), [("write", 3), ("add", 6)])
def test_grad_req(grad_req, expected):
    parameter = ones()
    parameter.grad_req = grad_req
    backward_of_triple(parameter)
    backward_of_triple(parameter)
    assert_array_equal(parameter.grad().asnumpy(), np.full((2, 3), expected))
    parameter.zero_grad()
    assert not parameter.grad().asnumpy().any()
    parameter.grad_req = "null"
    with pytest.raises(RuntimeError, match="grad_req='null'"):
        parameter.grad()


def test_deferred_initialization_keeps_data_set_meanwhile():
    parameter = ones(shape=(2, 0), allow_deferred_init=True)
    with pytest.raises(gluon.DeferredInitializationError):
        parameter.data()
    parameter.set_data(np.arange(6).reshape(2, 3))
    parameter._finish_deferred_init()
    assert parameter.shape == (2, 3)
    assert parameter.data().dtype == np.float32
    assert_array_equal(parameter.data().asnumpy(), [[0, 1, 2], [3, 4, 5]])


def test_misuse_is_named():
    with pytest.raises(RuntimeError, match="'w' has not been initialized"):
        gluon.Parameter("w", shape=2).data()
    with pytest.raises(ValueError, match=r"'w'.*\(2, 0\)"):
        ones(shape=(2, 0))
    with pytest.raises(AssertionError, match=r"\(2, 3\).*\(3, 2\)"):
        ones().set_data(nd.zeros((3, 2)))
    with pytest.raises(AssertionError, match="grad_req"):
        gluon.Parameter("w", grad_req="sum")
    with pytest.raises(TypeError, match="Context"):
        ones(ctx="cpu")


def test_second_initialization_needs_force():
    parameter = ones()
    with pytest.warns(UserWarning, match="already initialized"):
        parameter.initialize(mx.init.Zero())
    assert parameter.data().asnumpy().all()
    parameter.initialize(mx.init.Zero(), force_reinit=True)
    assert not parameter.data().asnumpy().any()


def test_mixed_initializer_chooses_by_name():
    parameters = gluon.ParameterDict()
    first, second = parameters.get("a_weight", shape=1), parameters.get("b_weight", shape=1)
    parameters.initialize(mx.init.Mixed(["a_", ".*"], [mx.init.Constant(4), mx.init.Constant(5)]))
    assert (first.data().asscalar(), second.data().asscalar()) == (4, 5)


def test_cast_keeps_the_gradient_attached():
    parameter = ones()
    parameter.cast("float64")
    backward_of_triple(parameter)
    assert parameter.grad().dtype == np.float64
    assert_array_equal(parameter.grad().asnumpy(), np.full((2, 3), 3))
    assert parameter.var().infer_type()[0] == [np.float64]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_copy_learns_on_its_own(clone):
    original = ones()
    twin = clone(original)
    backward_of_triple(twin)
    assert_array_equal(twin.grad().asnumpy(), np.full((2, 3), 3))
    assert not original.grad().asnumpy().any()


def test_constant():
    parameters = gluon.ParameterDict("net_")
    constant = parameters.get_constant("table", [[1, 2]])
    parameters.initialize(mx.init.Zero())
    assert_array_equal(constant.data().asnumpy(), [[1, 2]])
    with pytest.warns(UserWarning, match="no gradient"):
        parameters.setattr("grad_req", "write")
    assert constant.grad_req == "null"
    assert parameters.get_constant("table", [[1, 2]]) is constant
    with pytest.raises(AssertionError, match="another value"):
        parameters.get_constant("table", [[1, 3]])
    with pytest.raises(KeyError, match="net_other"):
        parameters.get_constant("other")


def test_shared_dictionary_merges_shapes_and_refuses_conflicts():
    owner = gluon.ParameterDict("a_")
    weight = owner.get("weight", shape=(0, 3), dtype="float32")
    borrower = gluon.ParameterDict("a_", shared=owner)
    assert borrower.get("weight", shape=(2, 0), dtype=np.float32) is weight
    assert weight.shape == (2, 3)
    with pytest.raises(AssertionError, match="dtype"):
        borrower.get("weight", dtype="float16")
    with pytest.raises(AssertionError, match="both named 'a_weight'"):
        owner.update({"a_weight": gluon.Parameter("a_weight")})


def test_unknown_lengths_read_minus_one_in_numpy_mode(numpy_mode):
    assert gluon.Parameter("w", shape=(2, 0)).shape == (2, -1)
    scalar = ones(shape=())
    scalar.set_data(mx.np.array(4.0))
    backward_of_triple(scalar)
    assert isinstance(scalar.data(), mx.np.ndarray)
    assert (scalar.data().shape, scalar.data().item(), scalar.grad().item()) == ((), 4, 3)


def test_a_row_sparse_parameter_is_read_by_rows_through_its_trainer():
    parameter, rows = ones(stype="row_sparse", grad_stype="row_sparse"), nd.array([1])
    with pytest.raises(RuntimeError, match=r"use row_sparse_data\(\)"):
        parameter.data()
    with pytest.raises(RuntimeError, match="Create a Trainer"):
        parameter.row_sparse_data(rows)
    gluon.Trainer([parameter], "sgd")
    assert_array_equal(parameter.row_sparse_data(rows).asnumpy()[1], [1, 1, 1])
    assert_array_equal(parameter._reduce().asnumpy(), np.ones((2, 3)))
    with pytest.raises(RuntimeError, match="another Trainer"):
        gluon.Trainer([parameter], "sgd")
