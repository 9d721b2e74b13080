"""Symbol JSON of every era, and pickles."""

import json
import pickle
import struct

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxnet as mx
from mxnet import nd, sym


def variable(name):
    return {"op": "null", "name": name, "inputs": []}


def graph(nodes, version=None):
    text = {"nodes": nodes, "arg_nodes": [], "heads": [[len(nodes) - 1, 0]]}
    return json.dumps(text | ({"attrs": {"mxnet_version": ["int", version]}} if version else {}))


@pytest.mark.parametrize(
    ("version", "section"), [(None, "param"), (905, "attr"), (1100, "attr"), (10901, "attrs")]
)
def test_every_era_gives_the_same_network(version, section):
    names = ["data", "bn_gamma", "bn_beta", *(["bn_moving_mean", "bn_moving_var"] if version else [])]
    entries = [[position, 0, 0][: 3 if version else 2] for position in range(len(names))]
    node = {"op": "BatchNorm", "name": "bn", section: {"eps": "1", "fix_gamma": "False"}, "inputs": entries}
    net = sym.load_json(graph([*map(variable, names), node], version))
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    args, states = [nd.array([[7]]), nd.array([3]), nd.array([1])], [nd.array([1]), nd.array([3])]
    assert_allclose(net.bind(mx.cpu(), args, aux_states=states).forward()[0].asnumpy(), [[10]], rtol=1e-6)
    if version is None:
        assert net.attr_dict()["bn_moving_var"]["__init__"] == '["one", {}]'


def test_old_hints_get_their_underscores_and_move_to_their_variable():
    node = {
        "op": "FullyConnected",
        "name": "fc",
        "param": {"num_hidden": "2", "no_bias": "True"},
        "attr": {"ctx_group": "stage", "weight_lr_mult": "0.5"},
        "inputs": [[0, 0], [1, 0]],
        "backward_source_id": -1,
    }
    attributes = sym.load_json(graph([variable("x"), variable("w"), node])).attr_dict()
    assert attributes["w"]["__lr_mult__"] == "0.5"
    assert attributes["fc"]["__ctx_group__"] == "stage" and "__lr_mult__" not in attributes["fc"]


@pytest.mark.parametrize(("version", "shape"), [(904, (1,)), (905, (2,))])
def test_argmax_over_axis_minus_one_once_meant_all_axes(version, shape):
    node = {"op": "argmax", "name": "a", "attr": {"axis": "-1"}, "inputs": [[0, 0, 0]]}
    assert sym.load_json(graph([variable("x"), node], version)).infer_shape(x=(2, 3))[1] == [shape]


def test_unknown_sizes_stay_unknown_under_numpy_shape_semantics():
    text = sym.var("x", shape=(2, 0)).tojson()
    with mx.np_shape():
        assert sym.load_json(text).infer_shape_partial()[0] == [(2, -1)]
        assert sym.load_json(sym.var("x", shape=(2, 0)).tojson()).infer_shape()[0] == [(2, 0)]


def test_what_is_written():
    net = sym.BatchNorm(sym.amp_cast(sym.var("x", shape=(2, 3)), dtype="float16"), name="bn")
    written = json.loads(net.tojson())
    assert written["nodes"][0] == {"op": "null", "name": "x", "attrs": {"__shape__": "(2, 3)"}, "inputs": []}
    assert written["nodes"][5]["inputs"] == [[0, 0, 0], [1, 0, 0], [2, 0, 0], [3, 0, 1], [4, 0, 1]]
    assert (written["arg_nodes"], written["heads"]) == ([0, 1, 2, 3, 4], [[5, 0, 0]])
    assert written["attrs"] == {"mxnet_version": ["int", 10901]}
    assert "amp_cast" in net.tojson(remove_amp_cast=False)
    assert json.loads(net.as_np_ndarray().tojson())["attrs"]["is_np_shape"] == ["int", 1]


def test_a_file_round_trip(tmp_path):
    net = sym.Group(list(sym.split(sym.var("größe") * 2, num_outputs=2))[::-1])
    net.save(tmp_path / "net.json")
    assert sym.load(str(tmp_path / "net.json")).tojson() == net.tojson()


RELU = {"op": "relu", "name": "r", "inputs": [[0, 0, 0]]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a symbol"),
        ("[]", "not an object"),
        ("{}", "'nodes' is missing"),
        ("[" * 100000, "not a symbol"),
        (graph([RELU], 10901), "used before it is defined"),
        (graph([variable("x"), RELU | {"inputs": [[0, 1, 0]]}], 10901), "has no output 1"),
        (graph([variable("x"), RELU | {"inputs": []}], 10901), "has 0 inputs"),
        (graph([variable("x"), RELU | {"op": "rellu"}], 10901), "node 'r': there is no operator 'rellu'"),
        (graph([variable("x"), RELU | {"op": "clip", "attrs": {"a_min": "low"}}], 10901), "a_min must be"),
    ],
    ids=range(9),
)
def test_a_damaged_file_is_named_with_the_cause(tmp_path, text, cause):
    path = tmp_path / "bad.json"
    path.write_text(text)
    with pytest.raises(mx.MXNetError, match=f"bad.json.*{cause}"):
        sym.load(path)


def test_saved_arrays_keep_their_kind(tmp_path):
    path = tmp_path / "arrays"
    mx.npx.save(path, {"scalar": mx.np.array(2.5), "empty": mx.np.zeros((0, 2), "int32")})
    loaded = mx.npx.load(path)
    assert [(type(x), x.shape, x.dtype) for x in loaded.values()] == [
        (mx.np.ndarray, (), "float32"), (mx.np.ndarray, (0, 2), "int32"),
    ]  # fmt: skip
    nd.save(path, nd.array([1, 2]))
    assert [x.asnumpy().tolist() for x in nd.load(path)] == [[1, 2]]


@pytest.mark.parametrize("array", [nd.array([[1, 2]], dtype="int8"), mx.np.array(2.5), mx.np.zeros((0, 2))])
def test_arrays_survive_pickling(array):
    twin = pickle.loads(pickle.dumps(array))
    assert type(twin) is type(array)
    assert_array_equal(twin.asnumpy(), array.asnumpy(), strict=True)


def test_pickles_name_the_classes_where_mxnet_has_them():
    for value, path in (
        (nd.ones(1), b"cmxnet.ndarray.ndarray\nNDArray"),
        (mx.np.ones(1), b"cmxnet.numpy\nndarray"),
        (sym.var("x"), b"cmxnet.symbol.symbol\nSymbol"),
        (mx.cpu(), b"cmxnet.context\nContext"),
    ):
        assert path in pickle.dumps(value, protocol=2)


def pickle_of(module, name, handle):
    """What MXNet writes: a call of the class on None, and then its state."""
    state = pickle.dumps({"handle": handle}, protocol=2)[2:-1]
    return b"\x80\x02c" + f"{module}\n{name}\n".encode() + b"N\x85R" + state + b"b."


@pytest.mark.parametrize(
    ("module", "header"),
    [
        ("mxnet.ndarray", struct.pack("<II", 1, 2)),
        ("mxnet.ndarray", struct.pack("<Iiq", 0xF993FAC8, 1, 2)),
        ("mxnet.ndarray.ndarray", struct.pack("<Iiiq", 0xF993FAC9, 0, 1, 2)),
    ],
    ids=["0.9", "0.11", "1.x"],
)
def test_pickled_arrays_of_every_era(module, header):
    handle = bytearray(header + struct.pack("<iii2f", 1, 0, 0, 1.5, -2))
    assert (pickle.loads(pickle_of(module, "NDArray", handle)) * 2).asnumpy().tolist() == [3, -4]


@pytest.mark.parametrize("module", ["mxnet.symbol", "mxnet.symbol.symbol"])
def test_pickled_symbols_of_every_era(module):
    net = pickle.loads(pickle_of(module, "Symbol", graph([variable("x"), RELU], 905)))
    assert net.eval(x=nd.array([-1, 2]))[0].asnumpy().tolist() == [0, 2]
