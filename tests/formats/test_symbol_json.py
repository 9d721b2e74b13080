import json
from pathlib import Path

import numpy as np
import pytest

import mxnet as mx
from remx.formats import symbol_json
from remx.registry import OPERATORS, declaration

DATA = Path(__file__).parent / "data"  # written by the MXNet release in each name
X = {"op": "null", "name": "x"}


def graph(*nodes, **more):
    return {
        "nodes": [X, *nodes],
        "heads": [[len(nodes), 0]],
        "attrs": {"mxnet_version": ["int", 10901]},
    } | more


def node(op, source=0, **attrs):
    return {"op": op, "name": "y", "attrs": attrs, "inputs": [[source, 0]]}


def nested(depth):
    inner = graph()
    for _ in range(depth):
        inner = graph(node("_foreach") | {"subgraphs": [inner]})
    return inner


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (graph(arg_nodes=[0, 9]), "arg_nodes names node 9"),
        (graph(heads=[[0, 0.5]]), "no output 0.5"),
        (graph(3), "node 1 has no name"),
        (graph({"op": "relu", "name": "y"}), "node 'y': malformed: 'inputs' is missing"),
        (graph(attrs={"mxnet_version": ["int", float("inf")]}), "infinity"),
        (graph(node("split", num_outputs=str(2**40))), "node 'y': .*the limit is 100000"),
        (nested(33), "nested more than 32 deep"),
        (graph(node("_foreach", num_args="2", num_outputs="1", num_out_data="1", in_data_locs="[0]",
                    in_state_locs="[]", remain_locs="[]")), "needs 1 subgraphs"),
    ],
)  # fmt: skip
def test_a_damaged_graph_is_refused_on_loading(tmp_path, damaged, cause):
    (tmp_path / "net.json").write_text(json.dumps(damaged))
    with pytest.raises(mx.MXNetError, match=f"net.json: .*{cause}"):
        mx.sym.load(tmp_path / "net.json")


def test_the_outputs_of_all_nodes_are_limited(monkeypatch):
    monkeypatch.setattr(symbol_json, "MAX_OUTPUTS", 100)
    with pytest.raises(mx.MXNetError, match="more than 100 outputs"):
        mx.sym.load_json(json.dumps(graph(*[node("split", num_outputs="60")] * 2)))


def test_every_attribute_that_counts_inputs_or_outputs_is_limited():
    def names(op, attrs):
        try:
            parsed = op.parse(attrs)
            return len(op.input_names(parsed)) + len(op.output_names(parsed))
        except mx.MXNetError:
            return 0

    counting = {
        key
        for op in OPERATORS.values()
        if callable(op.inputs) or callable(op.outputs)
        for key in op.schema.attributes
        if key != op.count and names(op, dict.fromkeys(op.schema.required, "1") | {key: "999"}) > 900
    }
    assert "num_outputs" in counting
    assert counting <= set(declaration._COUNTS)


def test_a_deep_graph_needs_no_recursion():
    symbol = mx.sym.load_json(json.dumps(graph(*(node("relu", source) for source in range(5000)))))
    assert symbol.infer_shape(x=(2,))[1] == [(2,)]
    assert len(json.loads(symbol.tojson())["nodes"]) == 5001


def test_names_are_written_as_mxnet_reads_them():
    assert '"权重"' in mx.sym.var("权重").tojson()
    assert mx.sym.load_json(mx.sym.var("\ud800").tojson().encode().decode()).name == "\ud800"


def test_a_file_of_arrays_is_recognized():
    with pytest.raises(mx.MXNetError, match=r"mx\.nd\.load"):
        symbol_json.load(DATA / "v1.9.1_sparse.params")


@pytest.mark.parametrize("name", ["v1.9.1_control_flow", "v2.0.0b1_cnn"])
def test_exported_models_give_the_outputs_of_their_release(name):
    symbol, args, aux = mx.model.load_checkpoint(str(DATA / name), 0)
    inputs = [name for name in symbol.list_arguments() if name not in args]
    with np.load(DATA / f"{name}.expected.npz") as expected:
        args |= {name: mx.nd.array(expected[f"in{number}"]) for number, name in enumerate(sorted(inputs))}
        outputs = symbol.bind(mx.cpu(), args, aux_states=aux, grad_req="null").forward()
        for number, output in enumerate(outputs):
            np.testing.assert_allclose(output.asnumpy(), expected[f"out{number}"], 1e-4, 2e-5)


def test_a_checkpoint_resumes_as_in_its_release():
    """Its BatchNorm has `fix_gamma`, so gamma is 1 again before weight decay moves it."""
    expected = dict(np.load(DATA / "v0.9.5_module_sgd.expected.npz"))
    module = mx.mod.Module.load(str(DATA / "v0.9.5_module_sgd"), 3, load_optimizer_states=True)
    module.bind([("data", expected["x"].shape)], [("softmax_label", expected["y"].shape)])
    module.init_optimizer(optimizer_params={"learning_rate": 0.1, "momentum": 0.9, "wd": 0.01})
    module.forward_backward(mx.io.DataBatch([mx.nd.array(expected["x"])], [mx.nd.array(expected["y"])]))
    module.update()
    for name, values in module.get_params()[0].items():
        np.testing.assert_allclose(values.asnumpy(), expected[f"after_{name}"], 1e-4, 2e-5, err_msg=name)


def test_no_name_or_attribute_is_taken_for_code(tmp_path):
    code = f'__import__("os").mkdir("{tmp_path}/made")'
    name = f'"\n}}; define void @f() {{ %0\0{code}'
    symbol = mx.sym.load_json(json.dumps(graph(node("exp") | {"name": name}, node("tanh", 1, __note__=code))))
    np.testing.assert_allclose(symbol.eval(x=mx.nd.zeros(3))[0].asnumpy(), np.tanh(1), 1e-6)
    for damaged in (node("Reshape", shape=code), node("Cast", dtype=code), node("_plus_scalar", scalar=code)):
        with pytest.raises(mx.MXNetError, match="must be"):
            mx.sym.load_json(json.dumps(graph(damaged)))
    assert not (tmp_path / "made").exists()
