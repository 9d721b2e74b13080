"""Whole models to ONNX and back."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper

import mxnet as mx
from mxnet.contrib import onnx as contrib
from mxnet.gluon import nn, rnn


def draw(*shape):
    return np.random.uniform(-1, 1, shape).astype("float32")


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


def export(prefix, path, *shapes):
    files = f"{prefix}-symbol.json", f"{prefix}-0000.params"
    assert (
        mx.onnx.export_model(*files, None, "float32", path, dynamic=True, dynamic_input_shapes=shapes) == path
    )
    onnx.checker.check_model(path, full_check=True)


def test_one_file_serves_every_batch_and_image_size(convnet, prefix, path, run_onnx):
    export(prefix, path, ("batch", 3, None, None))
    for x in (draw(1, 3, 8, 8), draw(3, 3, 9, 12)):
        assert_allclose(run_onnx(path, data=x)[0], convnet(mx.nd.array(x)).asnumpy(), atol=1e-5)
    assert contrib.get_model_metadata(path) == {
        "input_tensor_data": [("data", (0, 3, 0, 0), TensorProto.FLOAT)],
        "output_tensor_data": [("net_dense0_fwd", (0, 5))],
    }


def test_import_gives_back_the_arguments_and_states(convnet, prefix, path):
    export(prefix, path, (None, 3, 8, 8))
    symbol, arguments, states = contrib.import_model(path)
    assert sorted(states) == ["net_batchnorm0_running_mean", "net_batchnorm0_running_var"]
    x = mx.nd.array(draw(3, 3, 8, 8))
    (y,) = symbol.bind(mx.cpu(), {"data": x, **arguments}, aux_states=states).forward()
    assert_allclose(y.asnumpy(), convnet(x).asnumpy(), atol=1e-5)


@pytest.mark.parametrize("kind", [rnn.LSTM, rnn.GRU, rnn.RNN])
def test_recurrent_layers_start_from_zeros_of_any_batch_size(kind, tmp_path, path, run_onnx):
    net = nn.HybridSequential()
    net.add(kind(4, num_layers=2, layout="NTC", bidirectional=True))
    net.initialize(mx.init.Uniform(0.5))
    net.hybridize()
    x = draw(3, 5, 2)
    expected = net(mx.nd.array(x)).asnumpy()
    net.export(tmp_path / "rnn")
    export(tmp_path / "rnn", path, ("batch", "time", 2))
    assert_allclose(run_onnx(path, data=x)[0], expected, atol=1e-5)
    assert_allclose(contrib.import_to_gluon(path, mx.cpu())(mx.nd.array(x)).asnumpy(), expected, atol=1e-5)


def test_an_output_layer_needs_no_label(path, run_onnx):
    symbol = mx.sym.SoftmaxOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), name="p"
    )
    params = {"arg:fc_weight": mx.nd.array([[1, 0], [0, 1]]), "arg:fc_bias": mx.nd.zeros(2)}
    for shapes in ([(1, 2)], [(1, 2), (1,)]):
        contrib.export_model(symbol, params, input_shape=shapes, onnx_file_path=path)
        assert_allclose(run_onnx(path, data=np.log([[1, 3]], dtype="float32"))[0], [[0.25, 0.75]], rtol=1e-6)


def test_one_error_lists_everything_that_is_missing(path, tmp_path):
    x = mx.sym.var("x")
    inner, _ = mx.sym.contrib.foreach(lambda item, states: (mx.sym.linalg.inverse(item), states), x, [])
    symbol = mx.sym.Dropout(mx.sym.gammaln(mx.sym.linalg.potrf(inner, name="factor")), mode="always")
    with pytest.raises(mx.MXNetError) as caught:
        mx.onnx.export_model(symbol, {}, [(2, 3, 3)], onnx_file_path=path)
    for what in ("_linalg_inverse", "_linalg_potrf (in 'factor')", "gammaln", "Dropout, with mode='always'"):
        assert what in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("shapes", "message"),
    [(None, "one item for each"), ([(1, -3)], "tuple of sizes"), ([(1, 2, 8, 8)], "net_conv0_fwd")],
)
def test_shapes_that_do_not_fit_are_refused(prefix, path, shapes, message):
    with pytest.raises(mx.MXNetError, match=message):
        mx.onnx.export_model(f"{prefix}-symbol.json", f"{prefix}-0000.params", shapes, onnx_file_path=path)


def test_large_weights_go_to_a_second_file(path, run_onnx, monkeypatch):
    monkeypatch.setattr("remx.interop.onnx.exporting._LARGEST_FILE", 1000)
    weight, x = draw(30, 30), draw(1, 30)
    mx.onnx.export_model(
        mx.sym.dot(mx.sym.var("x"), mx.sym.var("w")), {"w": weight}, [(1, 30)], onnx_file_path=path
    )
    assert np.array_equal(np.fromfile(f"{path}.data", "float32"), weight.ravel())
    assert_allclose(run_onnx(path, x=x)[0], x @ weight, atol=1e-5)
    assert np.array_equal(contrib.import_model(path)[1]["w"].asnumpy(), weight)


def graph_of(nodes, shape, **constants):
    return helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info("y")],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )


def test_import_follows_a_shape_that_the_graph_computes():
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Gather", ["shape", "first"], ["batch"]),
        helper.make_node("Concat", ["batch", "rest"], ["target"], axis=0),
        helper.make_node("Reshape", ["x", "target"], ["y"]),
    ]
    graph = graph_of(nodes, ["n", 2, 3], first=[0], rest=[-1])
    block = contrib.onnx2mx.import_onnx.GraphProto().graph_to_gluon(graph, mx.cpu(), 17)
    x = draw(5, 2, 3)
    assert np.array_equal(block(mx.nd.array(x)).asnumpy(), x.reshape(5, 6))


IMPORTED = [
    (11, "Softmax", (2, 3, 4), {}, {}),
    (9, "Slice", (4, 5), {}, {"starts": [1], "ends": [2**62], "axes": [1]}),
    (13, "Slice", (4, 5), {"a": [-1], "b": [-(2**62)], "c": [-1], "d": [-2]}, {}),
    (9, "Clip", (9,), {}, {"min": -0.5}),
    (13, "Pad", (2, 3), {"pads": [1, 2, 0, 1]}, {"mode": "edge"}),
    (13, "Conv", (1, 2, 6, 5), {"w": draw(3, 2, 3, 2)}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    (13, "ConvTranspose", (1, 2, 3, 3), {"w": draw(2, 3, 3, 3)}, {"pads": [1, 0, 0, 1], "strides": [2, 2]}),
    (13, "AveragePool", (1, 2, 6, 6), {}, {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    (13, "MaxPool", (1, 2, 7), {}, {"kernel_shape": [3], "pads": [0, 2]}),
    (13, "Gemm", (3, 2), {"b": draw(3, 4), "c": draw(1, 4)}, {"transA": 1, "alpha": 2.0, "beta": 0.5}),
    (13, "Gather", (3, 2), {"i": -1}, {"axis": 1}),
    (13, "DepthToSpace", (1, 8, 2, 3), {}, {"blocksize": 2, "mode": "CRD"}),
    (13, "ReduceLogSumExp", (3, 4), {}, {"axes": [1], "keepdims": 0}),
    (10, "Resize", (1, 2, 3, 3), {"scales": np.float32([1, 1, 2, 3])}, {}),
    (
        14,
        "LSTM",
        (4, 2, 3),
        {"w": draw(1, 8, 3), "r": draw(1, 8, 2)},
        {"hidden_size": 2, "direction": "reverse"},
    ),
]


@pytest.mark.parametrize(("opset", "op", "shape", "constants", "attributes"), IMPORTED)
def test_import_agrees_with_onnx_runtime(opset, op, shape, constants, attributes, path, run_onnx):
    graph = graph_of([helper.make_node(op, ["x", *constants], ["y"], **attributes)], shape, **constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    x = draw(*shape)
    got, (want,) = contrib.import_to_gluon(path, mx.cpu())(mx.nd.array(x)).asnumpy(), run_onnx(path, x=x)
    assert got.shape == want.shape
    assert_allclose(got, want, atol=1e-5)


def test_import_refuses_an_attribute_that_it_does_not_know():
    graph = graph_of([helper.make_node("Relu", ["x"], ["y"], ceiling=6)], [2])
    with pytest.raises(mx.MXNetError, match="Relu, with the attribute ceiling"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph, 17)


def test_import_lists_everything_that_is_missing():
    nodes = [helper.make_node("Hardmax", ["x"], ["h"]), helper.make_node("Shrink", ["h"], ["y"])]
    with pytest.raises(mx.MXNetError, match=r"Hardmax \(in 'h'\)\n  Shrink"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph_of(nodes, [2]), 17)


@pytest.mark.parametrize("content", [b"", b"<html>", b"\x08\x08\x3a\xff\xff"])
def test_a_damaged_file_is_named(content, tmp_path, path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=r"cannot load .*model\.onnx"):
        contrib.import_model(path)
