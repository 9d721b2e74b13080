import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import gluon, nd
from mxnet.gluon import nn


class Pair(gluon.Block):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.first = nn.Dense(3, in_units=2)
            self.second = nn.Dense(1, in_units=3, use_bias=False)

    def forward(self, x):
        return self.second(self.first(x))


def test_automatic_names_count_within_their_scope():
    assert list(Pair().collect_params()) == [
        "pair0_dense0_weight",
        "pair0_dense0_bias",
        "pair0_dense1_weight",
    ]
    assert Pair().first.name == "pair1_dense0"
    assert Pair(prefix="").second.name == "dense1"
    assert list(Pair(prefix="p_").collect_params(".*dense1")) == ["p_dense1_weight"]


def test_a_name_scope_belongs_to_its_thread():
    names = []
    with Pair().name_scope():
        thread = threading.Thread(target=lambda: names.append(nn.Dense(1, prefix="other_").name))
        thread.start()
        thread.join()
        names.append(nn.Dense(1).name)
    assert names == ["other", "pair0_dense2"]


def test_params_argument_shares_down_the_tree():
    owner = Pair()
    borrower = Pair(params=owner.collect_params())
    assert borrower.second.weight is owner.second.weight
    assert borrower.name == "pair1"


def test_attributes_keep_their_kind():
    pair = Pair()
    with pytest.raises(TypeError, match="'first' holds a Dense"):
        pair.first = None
    with pytest.raises(AssertionError, match="'weight' cannot be replaced"):
        pair.first.weight = gluon.Parameter("other")
    with pytest.raises(ValueError, match="HybridSequential"):
        nn.HybridSequential().add(pair)
    with pytest.raises(TypeError, match="must be a Block, got list"):
        nn.Sequential().add([pair])


def test_blocks_hidden_in_a_list_are_reported():
    pair = Pair()
    pair.extras = [{"head": nn.Dense(1)}]
    with pytest.warns(UserWarning, match=r"Pair\.extras"):
        pair.collect_params()


def test_hooks_run_until_detached():
    pair, seen = Pair(), []
    pair.initialize("ones")
    before = pair.first.register_forward_pre_hook(lambda block, inputs: seen.append(inputs[0].shape))
    with pair.register_forward_hook(lambda block, inputs, output: seen.append(output.asscalar())):
        pair(nd.ones((1, 2)))
    before.detach()
    pair(nd.ones((1, 2)))
    assert seen == [(1, 2), 6]


@pytest.mark.parametrize("init", [(), ("ones",)])
def test_verbose_initialization_ends_with_its_call(caplog, init):
    with caplog.at_level("INFO"):
        Pair(prefix="loud_").initialize(*init, verbose=True)
        Pair(prefix="quiet_").initialize(*init)
    assert "loud_dense0_weight" in caplog.text and "quiet_" not in caplog.text


def test_apply_visits_children_first():
    names = []
    Pair().apply(lambda block: names.append(block.name))
    assert names == ["pair0_dense0", "pair0_dense1", "pair0"]


def test_summary_counts_shared_and_frozen_parameters(capsys):
    net, dense = nn.Sequential(), nn.Dense(2)
    net.add(dense, nn.BatchNorm(), dense)
    net.initialize()
    net.summary(nd.ones((4, 2)))
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert rows[3:7] == ["Input (4, 2) 0", "Dense-1 (4, 2) 6", "BatchNorm-2 (4, 2) 8", "Dense-3 (4, 2) 6"]
    assert [row.split()[-1] for row in rows[9:14]] == ["20", "16", "4", "6", "14"]
    assert not dense._forward_hooks


def test_sequential_indexing_and_repr():
    net = nn.HybridSequential()
    net.add(nn.Dense(3, "relu", in_units=2), nn.Dropout(0.5), nn.Flatten())
    assert len(net) == 3
    assert net[1:][0] is net[-2]
    assert (
        repr(net[:2])
        == "HybridSequential(\n  (0): Dense(2 -> 3, Activation(relu))\n  (1): Dropout(p = 0.5, axes=())\n)"
    )


def test_cast_to_float16_keeps_batch_norm_wide(prepared):
    net = nn.HybridSequential()
    net.add(nn.Embedding(3, 2), nn.BatchNorm())
    prepared(net, mx.init.One())(nd.array([0, 2]))
    net.cast("float16")
    output = net(nd.array([0, 2]))
    assert (output.dtype, net[0].weight.data().dtype, net[1].gamma.data().dtype) == (
        np.float16,
        np.float16,
        np.float32,
    )
    assert_allclose(output.asnumpy(), np.ones((2, 2)), rtol=1e-3)


def test_public_classes_live_at_their_mxnet_paths():
    paths = {
        gluon.HybridBlock: "block",
        gluon.SymbolBlock: "block",
        gluon.ParameterDict: "parameter",
        nn.BatchNorm: "nn.basic_layers",
        nn.MaxPool2D: "nn.conv_layers",
        gluon.rnn.LSTMCell: "rnn.rnn_cell",
    }
    assert [kind.__module__ for kind in paths] == [f"mxnet.gluon.{path}" for path in paths.values()]
