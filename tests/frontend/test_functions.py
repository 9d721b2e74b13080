"""The functions that are made from the registry: how they look to `help()`, and how they take arguments."""

import copy
import inspect
import pickle
import pydoc

import pytest

import mxnet as mx
from mxnet import nd, sym
from remx.registry import OPERATORS


def parameters(function):
    return " ".join(inspect.signature(function).parameters)


def test_signatures_list_inputs_then_attributes():
    shared = "data weight bias num_hidden no_bias flatten"
    assert parameters(nd.FullyConnected) == parameters(mx.npx.fully_connected) == f"{shared} out name kwargs"
    assert parameters(sym.FullyConnected) == f"{shared} name attr out kwargs"
    assert parameters(nd.ones(1).clip) == "a_min a_max out name kwargs"
    assert parameters(sym.np.zeros) == parameters(mx.np.zeros) == "shape dtype order ctx"


def test_help_shows_the_signature_the_text_and_the_attributes():
    text = pydoc.plain(pydoc.render_doc(nd.clip))
    assert "clip(data=None, a_min=_Null, a_max=_Null" in text
    assert "held between" in text and "a_min : a number (required)" in text


@pytest.mark.parametrize(
    "module", [nd, sym, nd.contrib, sym.linalg, nd.image, mx.np, sym.np, mx.npx, sym.npx]
)
def test_every_public_function_has_a_signature_and_a_docstring(module):
    functions = [item for name, item in vars(module).items() if name[0] != "_" and inspect.isroutine(item)]
    assert len(functions) > 10
    assert [
        item.__name__ for item in functions if not (inspect.signature(item) and item.__doc__.strip())
    ] == []


@pytest.mark.parametrize(
    "module",
    [
        nd,
        nd.random,
        nd.contrib,
        nd.sparse,
        sym,
        sym.random,
        sym.contrib,
        mx.np,
        sym.np,
        sym.np.random,
        sym.npx.random,
    ],
    ids=lambda module: module.__name__,
)
def test_every_public_function_survives_pickling_and_copying(module):
    """A block or a transform may hold one, and is sent to workers or copied with it."""
    functions = [
        item
        for name, item in vars(module).items()
        if name[0] != "_" and callable(item) and "mxnet" in item.__module__
    ]
    assert len(functions) > 3
    assert pickle.loads(pickle.dumps(functions)) == copy.deepcopy(functions) == functions


def test_a_function_shared_by_arrays_and_symbols_looks_like_any_other():
    assert parameters(nd.random.poisson) == "lam shape dtype ctx out kwargs"
    assert parameters(nd.contrib.adabelief_update) == parameters(sym.contrib.adamw_update)
    assert nd.contrib.multi_lans_update.__name__ == "multi_lans_update"


def test_the_arguments_of_an_operator_include_the_modes_of_mxnet_2():
    modes = "{'log_sigmoid', 'mish', 'relu', 'sigmoid', 'softrelu', 'softsign', 'tanh'}, required"
    assert mx.operator.get_operator_arguments("Activation") == (
        2,
        ["data", "act_type"],
        ["NDArray-or-Symbol", modes],
    )


def test_npx_has_every_alias_that_the_registry_gives_it():
    names = {name.removeprefix("_npx_") for name in OPERATORS if name.startswith("_npx_")}
    for module in (mx.npx, nd.npx, sym.npx):
        assert {name for name in names if name[0] != "_"} <= vars(module).keys()
        assert {name.removeprefix("_image_") for name in names if name.startswith("_image_")} <= vars(
            module.image
        ).keys()


def test_functions_are_removable_entries_of_their_module(monkeypatch):
    monkeypatch.delitem(sym.contrib.__dict__, "quadratic")
    assert not hasattr(sym.contrib, "quadratic")
    assert pickle.loads(pickle.dumps(nd.contrib.quadratic)) is nd.contrib.quadratic


def test_attributes_come_by_position_by_name_or_as_text():
    x = nd.array([0, 5])
    for result in (nd.clip(x, 1, 2), nd.clip(a_max=2, data=x, a_min=1), x.clip("1", a_max="2")):
        assert result.asnumpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: nd.clip(x, 1), mx.MXNetError, "clip: the attribute a_max is required"),
        (lambda x: nd.clip(x, 1, 2, limit=3), mx.MXNetError, "clip: there is no attribute 'limit'"),
        (lambda x: nd.clip(x, 1, 2, a_min=3), TypeError, "two values for a_min"),
        (lambda x: nd.relu(x, data=x), TypeError, "two values for data"),
        (lambda x: nd.relu(x, None, None, None), TypeError, "too many positional"),
        (lambda x: nd.relu([1]), AssertionError, "expected an NDArray"),
        (lambda x: nd.relu(sym.var("x")), AssertionError, "expected an NDArray"),
        (lambda x: sym.relu(x), AssertionError, "expected a Symbol"),
        (lambda x: nd.relu(x, out=nd.ones(3)), mx.MXNetError, "out is float32"),
        (lambda x: nd.elemwise_add(x), mx.MXNetError, "expected the inputs"),
    ],
)
def test_a_bad_call_names_the_operator_and_the_cause(call, error, cause):
    with pytest.raises(error, match=cause):
        call(nd.ones((1, 2)))


def test_error_classes():
    assert issubclass(mx.error.InternalError, mx.MXNetError) and issubclass(mx.MXNetError, RuntimeError)
    assert mx.base.error_types["InternalError"] is mx.error.InternalError


@pytest.mark.parametrize("given", [{"out": []}, {"out": 0}, {"out": "x"}, {"axis": {0: 1}}])
def test_an_argument_of_the_wrong_kind_is_not_passed_over(given):
    with pytest.raises(mx.MXNetError, match=f"sum: {next(iter(given))} must be"):
        mx.nd.sum(mx.nd.ones(2), **given)
