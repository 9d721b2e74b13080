"""Whole models to ONNX and back."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto

import mxnet as mx
from mxnet.contrib import onnx as contrib
from mxnet.gluon import nn, rnn


def draw(*shape):
    return np.random.uniform(-1, 1, shape).astype("float32")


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


def test_dynamic_shapes_that_have_no_effect_are_reported(path):
    with pytest.warns(UserWarning, match="without dynamic=True"):
        mx.onnx.export_model(
            -mx.sym.var("x"), {}, [(2,)], onnx_file_path=path, dynamic_input_shapes=[(None,)]
        )


@pytest.mark.parametrize("start", [0, 2.5, 9])
def test_a_loop_comes_back_whether_it_takes_all_steps_some_or_none(start, path):
    x = mx.sym.var("x")
    (rows,), _ = mx.sym.contrib.while_loop(lambda x: x < 5, lambda x: ([x * 2], [x + 1]), [x], 4)
    mx.onnx.export_model(rows, {}, [(1,)], onnx_file_path=path)
    got = contrib.import_to_gluon(path, mx.cpu())(mx.nd.array([start]))
    assert got.asnumpy().tolist() == [[2 * x if x < 5 else 0] for x in start + np.arange(4)]


def test_suppression_comes_back_even_if_no_box_is_left(path):
    mx.onnx.export_model(
        mx.sym.contrib.box_nms(mx.sym.var("x"), id_index=0), {}, [(1, 3, 6)], onnx_file_path=path
    )
    assert (contrib.import_to_gluon(path, mx.cpu())(mx.nd.zeros((1, 3, 6))).asnumpy() == -1).all()
