"""Building, naming, composing and inspecting symbols."""

import copy
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import nd, sym


@pytest.fixture(autouse=True)
def names_from_zero():
    with mx.name.NameManager():
        yield


def network():
    hidden = sym.FullyConnected(sym.var("data"), num_hidden=4, name="fc")
    return sym.relu(sym.BatchNorm(hidden, name="bn"))


def value(symbol, **arrays):
    return symbol.eval(**{name: nd.array(item) for name, item in arrays.items()})[0].asnumpy()


def test_automatic_names():
    x = sym.var("x")
    made = [
        x + x,
        x + 1,
        1 - x,
        -x,
        2**x,
        x > 1,
        x.reshape((1,)),
        x.flatten(),
        sym.concat(x, x),
        sym.Concat(x, x),
    ]
    assert [item.name for item in made] == [
        "_plus0", "_plusscalar0", "_rminusscalar0", "_mulscalar0", "_rpower_scalar0", "_greater_scalar0",
        "reshape0", "flatten0", "concat0", "concat1",
    ]  # fmt: skip
    with mx.name.Prefix("net_"):
        assert sym.FullyConnected(x, num_hidden=1).list_arguments()[1] == "net_fullyconnected0_weight"


def test_a_scope_that_is_entered_twice_ends_with_its_outer_block():
    scope = mx.name.Prefix("net_")
    with scope, scope:
        assert sym.relu(sym.var("x")).name == "net_relu0"
    assert sym.relu(sym.var("x")).name == "relu0"


def test_a_variable_refuses_an_unknown_storage_type():
    with pytest.raises(ValueError, match="x: stype must be"):
        sym.var("x", stype="coo")


def test_listing():
    net = network()
    assert net.list_arguments() == ["data", "fc_weight", "fc_bias", "bn_gamma", "bn_beta"]
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.get_children().list_outputs() == ["bn_output"]
    assert net.get_internals()["fc_output"].list_inputs() == ["data", "fc_weight", "fc_bias"]
    assert (net.attr("op_name"), net.attr("name"), net.attr("other")) == ("relu", "relu0", None)
    with pytest.raises(ValueError, match="0 outputs are named"):
        net.get_internals()["fc"]


def test_groups():
    x, y = sym.var("x"), sym.var("y")
    group = sym.Group([x, sym.split(y, num_outputs=2, name="halves")])
    assert group.list_outputs() == ["x", "halves_output0", "halves_output1"]
    assert (len(group), group.name, group[1:].name, repr(group[:2])) == (
        3,
        None,
        "halves",
        "<Symbol group [x, halves]>",
    )
    with pytest.raises(mx.MXNetError, match="expected one output"):
        sym.relu(group)


def test_composition_leaves_both_parts_alone():
    x, y = sym.var("x"), sym.var("y")
    outer, inner = x * 2 + y, sym.square(sym.var("z"), name="inner")
    composed = outer(x=inner, name="whole")
    assert (composed.name, composed.list_arguments()) == ("whole", ["z", "y"])
    assert value(composed, z=[3], y=[1]) == [19]
    assert x(x=inner, name="other").name == inner.name == "inner"
    assert (outer.name, outer.list_arguments()) == ("_plus0", ["x", "y"])
    outer._compose(y=inner)
    assert outer.list_arguments() == ["x", "z"]
    with pytest.raises(mx.MXNetError, match="has the inputs"):
        outer(y=inner)
    with pytest.raises(TypeError, match="with symbols"):
        outer(x=1)


def test_an_atomic_symbol_takes_new_inputs():
    atom = sym.FullyConnected(sym.var("old"), num_hidden=3)._gen_atomic_symbol()
    assert atom.list_arguments() == []
    layer = atom(data=sym.var("new"), name="again")
    assert layer.list_arguments() == ["new", "again_weight", "again_bias"]
    assert layer.infer_shape(new=(2, 5))[1] == [(2, 3)]


def test_a_copy_has_attributes_of_its_own():
    net = network()
    twin = copy.deepcopy(net)
    assert twin.tojson() == net.tojson()
    twin._set_attr(lr_mult="2")
    assert (twin.attr("lr_mult"), twin.attr("__lr_mult__"), net.attr("lr_mult")) == ("2", "2", None)


def test_attributes_reach_the_variables_that_an_operator_makes():
    with mx.AttrScope(ctx_group="a", __mood__="calm"), mx.AttrScope(ctx_group="b"):
        x = sym.var("x", attr={"__mood__": "own"}, wd_mult=0)
        net = sym.FullyConnected(x, num_hidden=1, name="fc", lr_mult=2)
    attributes = net.attr_dict()
    assert attributes["x"] == {
        "__ctx_group__": "b", "ctx_group": "b", "__mood__": "own", "__wd_mult__": "0", "wd_mult": "0",
    }  # fmt: skip
    assert attributes["fc_weight"] == attributes["fc"]
    assert (net.attr("__mood__"), net.attr("lr_mult"), sym.var("later").list_attr()) == ("calm", "2", {})


def test_inference():
    net = network()
    assert net.infer_shape(data=(2, 3)) == ([(2, 3), (4, 3), (4,), (4,), (4,)], [(2, 4)], [(4,), (4,)])
    assert net.infer_shape_partial(data=(0, 3))[1] == [(0, 4)]
    with mx.np_shape():
        assert net.infer_shape_partial(data=(-1, 3))[1] == [(-1, 4)]
    assert net.infer_type(data="float16")[0] == [np.float16] * 3 + [np.float32] * 2
    with pytest.warns(UserWarning, match="Cannot decide the shapes of data"):
        assert net.infer_shape() == (None, None, None)
    with pytest.raises(mx.MXNetError, match="FullyConnected 'fc'"):
        net.infer_shape(data=(2, 3), fc_weight=(4, 5))
    with pytest.raises(mx.MXNetError, match="has 1 arguments, but got 2"):
        sym.var("x").infer_shape((1,), (2,))


def test_constants_and_their_inferred_sizes():
    x = sym.var("x")
    assert value(x + sym.ones((0, 2)) + sym.zeros((0, 0)), x=[[1, 2]]).tolist() == [[2, 3]]
    assert value(x + sym.arange(5, infer_range=True), x=[0, 0, 0]).tolist() == [5, 6, 7]
    assert value(sym.full((1,), 3, "int32")).dtype == np.int32
    assert_allclose(value(sym.eye(2, 3, 1)), np.eye(2, 3, 1))
    assert_allclose(value(sym.linspace(0, 1, 3)), [0, 0.5, 1])


def test_split_and_histogram():
    x = sym.var("x")
    assert value(x.split_v2((1,))[1], x=[1, 2, 3]).tolist() == [2, 3]
    assert value(sym.histogram(x, 2, (0, 4))[0], x=[1, 2, 3]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="range"):
        sym.histogram(x, 2)


def test_numpy_scalars_are_written_as_plain_numbers():
    net = sym.reshape(sym.var("x"), shape=(np.int64(2), -1)) * np.float32(0.5)
    assert [node.get("attrs") for node in json.loads(net.tojson())["nodes"]] == [
        None, {"shape": "(2, -1)"}, {"scalar": "0.5"},
    ]  # fmt: skip


def test_debug_str():
    assert sym.clip(sym.var("x"), 0, 1, name="c").debug_str().splitlines() == [
        "Symbol Outputs:", "\toutput[0]=c(0)", "Variable:x", "-" * 20, "Op:clip, Name=c", "Inputs:",
        "\targ[0]=x(0) version=0", "Attrs:", "\ta_max=1", "\ta_min=0",
    ]  # fmt: skip


def test_a_known_backend_gives_the_same_graph():
    net = network()
    assert net.optimize_for("MKLDNN", {"data": nd.ones((2, 3))}).tojson() == net.tojson()
    assert net.get_backend_symbol("MKLDNN").tojson() == net.tojson()
    with pytest.raises(mx.MXNetError, match="no backend 'TensorRT'"):
        net.optimize_for("TensorRT")
    with pytest.raises(mx.MXNetError, match="weight"):
        net.optimize_for("MKLDNN", shape_dict={"data": (2, 3), "fc_weight": (1, 1)})


@pytest.mark.parametrize(
    "use", [bool, lambda x: x.asnumpy(), lambda x: x.__iadd__(1), lambda x: x.backward()]
)
def test_a_symbol_has_no_values(use):
    with pytest.raises(mx.base.NotImplementedForSymbol, match="only for an NDArray"):
        use(sym.var("x"))


def test_a_deep_graph_needs_no_recursion():
    net = sym.var("x")
    for _ in range(3000):
        net = sym.negative(net)
    assert sym.load_json(copy.copy(net).tojson()).infer_shape(x=(2,))[1] == [(2,)]
