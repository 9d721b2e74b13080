import json

import numpy as np
import pytest

import mxnet as mx

X = np.random.RandomState(0).randn(2, 3, 4).astype(np.float32)


def run(cell, params=None):
    outputs, _ = cell.unroll(3, mx.sym.var("data"), merge_outputs=True)
    module = mx.mod.Module(outputs, label_names=None)
    module.bind([("data", X.shape)], for_training=False)
    module.init_params(mx.init.Normal(0.5), params)
    return module.predict(X).asnumpy(), module.get_params()[0]


@pytest.mark.parametrize("mode", ["lstm", "gru", "rnn_tanh", "rnn_relu"])
def test_plain_cells_load_a_fused_checkpoint_and_agree(mode, tmp_path):
    fused = mx.rnn.FusedRNNCell(5, 2, mode, bidirectional=True)
    expected, params = run(fused)
    mx.rnn.do_rnn_checkpoint(fused, tmp_path / "m")(0, mx.sym.var("data"), params, {})
    plain = fused.unfuse()
    found, _ = run(plain, mx.rnn.load_rnn_checkpoint(plain, tmp_path / "m", 1)[1])
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    ((name, vector),) = mx.rnn.load_rnn_checkpoint(fused, tmp_path / "m", 1)[1].items()
    np.testing.assert_array_equal(vector.asnumpy(), params[name].asnumpy())


def test_a_residual_cell_with_zoneout_when_predicting():
    found, params = run(mx.rnn.ResidualCell(mx.rnn.ZoneoutCell(mx.rnn.RNNCell(4), 0.5, 0.5)))
    w, u = (params[f"rnn_{name}_weight"].asnumpy() for name in ("i2h", "h2h"))
    state = np.zeros((2, 4))
    for t in range(3):
        state = np.tanh(X[:, t] @ w.T + state @ u.T)
        np.testing.assert_allclose(found[:, t], state + X[:, t], atol=1e-5)


def test_sentences_are_padded_and_shifted():
    sentences, vocab = mx.rnn.encode_sentences(["ab", "bca"], invalid_label=0)
    assert vocab == {"\n": 0, "a": 1, "b": 2, "c": 3}
    batches = mx.rnn.BucketSentenceIter(sentences, 1, [2, 4], invalid_label=0)
    found = {b.bucket_key: [x[0].asnumpy().tolist() for x in (b.data, b.label)] for b in batches}
    assert found == {2: [[[1, 2]], [[2, 0]]], 4: [[[2, 3, 1, 0]], [[3, 1, 0, 0]]]}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (mx.rnn.LSTMCell, "i2h h2h _plus0 slice o f _mul0 i c _mul1 state activation0 out"),
        (
            mx.rnn.GRUCell,
            "_i2h _i2h_slice _h2h _h2h_slice _plus1 _z_act _rminusscalar0 _plus0 "
            "_r_act _mul0 _plus2 _h_act _mul1 _mul2 out",
        ),
    ],
)
def test_nodes_have_the_names_that_mxnet_gave_them(kind, expected):
    with mx.name.NameManager():
        output, _ = kind(2, prefix="")(mx.sym.var("x"), [mx.sym.var("h"), mx.sym.var("c")])
    names = [node["name"] for node in json.loads(output.tojson())["nodes"] if node["op"] != "null"]
    assert [name.removeprefix("t0_") for name in names] == expected.split()
