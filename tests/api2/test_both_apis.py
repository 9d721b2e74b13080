"""What MXNet 2.0 added and the default API has too, its hints, and the run under REMX_API=2."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mxnet as mx
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn
from mxnet.gluon.data import batchify
from mxnet.gluon.data.vision import ImageListDataset, transforms
from mxnet.test_utils import assert_almost_equal


def test_the_suite_for_api_2(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(Path(__file__).parent)]
    run = subprocess.run(
        [*command, f"--basetemp={tmp_path}"],
        env=os.environ | {"REMX_API": "2"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_device_is_another_name_for_ctx():
    layer = nn.Dense(2, in_units=1)
    layer.initialize(device=mx.cpu(1))
    assert layer.weight.list_device() == [mx.Device("cpu", 1)]
    layer.reset_device(mx.cpu(2))
    assert layer.weight.data(device=mx.cpu(2)).ctx == mx.cpu(2)
    with pytest.raises(TypeError, match="only one"):
        layer.initialize(ctx=mx.cpu(), device=mx.cpu())


def test_programs_for_api_2_get_a_hint():
    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.factor = gluon.Parameter("factor", shape=1)

        def forward(self, x):
            return x * self.factor.data()

    net, layer = Scale(), nn.Dense(1, in_units=1)
    net.initialize()
    layer.initialize()
    for mistake in (
        lambda: net(nd.ones(1)),
        lambda: net.export("unwritten"),
        lambda: layer(mx.np.ones((1, 1))),
        lambda: layer.collect_params()["0.weight"],
        lambda: nn.GroupNorm(2, in_channels=4),
    ):
        with pytest.raises((RuntimeError, TypeError, KeyError), match="REMX_API=2"):
            mistake()


def test_attach_grad_still_cuts_the_graph():
    x = nd.ones(1)
    x.attach_grad()
    with autograd.record():
        middle = x * 2
        middle.attach_grad()
        y = middle * 3
    y.backward()
    assert (x.grad.asscalar(), middle.grad.asscalar()) == (0, 3)


def test_an_optimizer_may_define_step():
    class Halve(mx.optimizer.Optimizer):
        def step(self, indices, weights, grads, states):
            for weight in weights:
                weight /= 2

    weight = nd.array([8])
    mx.optimizer.get_updater(Halve())(0, nd.ones(1), weight)
    assert weight.asscalar() == 4


def test_the_one_vector_of_a_2_0_file_loads_into_separate_parameters():
    layer = gluon.rnn.RNN(2)
    layer.load_dict({"rnn_param": nd.arange(10)})
    assert layer.l0_i2h_weight.data().asnumpy().tolist() == [[0], [1]]
    assert layer.l0_h2h_bias.data().asnumpy().tolist() == [8, 9]


BINARY = [([0, 1, 1], [[0.3, 0.7], [0.45, 0.55], [0.8, 0.2]]), ([1, 0], [[0.1, 0.9], [0.9, 0.1]])]
CLASSES = [
    ([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.3, 0.2], [0.1, 0.2, 0.7]]),
    ([1, 2], [[0.1, 0.8, 0.1], [0.2, 0.5, 0.3]]),
]
LABELS = [([[1, 0, 1], [0, 1, 1]], [[0.6, 0.7, 0.1], [0.2, 0.8, 0.9]]), ([[1, 0, 0]], [[0.9, 0.1, 0.6]])]
REALS = [([[1, 2], [3, 5], [0, 1]], [[2, 2], [1, 1], [1, 3]]), ([[1, 4]], [[0, 1]])]


@pytest.mark.parametrize(
    ("name", "options", "batches", "expected"),  # as MXNet 2.0.0b1 gives them
    [
        ("f1", {"threshold": 0.6}, BINARY, 0.4),
        ("fbeta", {"beta": 2, "threshold": 0.6}, BINARY, 0.3571429),
        ("f1", {"class_type": "multiclass", "average": "macro"}, CLASSES, 0.6111111),
        ("f1", {"class_type": "multilabel"}, LABELS, 0.7272727),
        ("mcc", {}, BINARY, 0.1666667),
        ("binaryaccuracy", {}, LABELS, 0.6666667),
        ("mae", {}, REALS, 1.75),
        ("rmse", {}, REALS, 2.1213203),
        ("meanpairwisedistance", {}, REALS, 2.7176204),
        ("meanpairwisedistance", {"p": 1}, REALS, 3.5),  # MXNet leaves out the absolute value
        ("meancosinesimilarity", {}, REALS, 0.9594129),
        ("pearsonr", {}, REALS, -0.2144601),
        ("ce", {"ignore_label": 1}, CLASSES, 0.6904911),
        ("ce", {"from_logits": True}, CLASSES, 0.918125),
        ("perplexity", {}, CLASSES, 2.0131848),
    ],
)
def test_gluon_metrics(name, options, batches, expected):
    metric = gluon.metric.create(gluon.metric.create(name, **options).get_config())
    for label, pred in batches:
        metric.update(mx.np.array(label), mx.np.array(pred))
    assert metric.get()[1] == pytest.approx(expected, abs=1e-6)


def test_batchify():
    join = batchify.Group(batchify.Pad(val=-1, round_to=2), batchify.Stack(), batchify.AsList())
    tokens, labels, words = join([([4, 7, 1], 0, "a"), ([], 1, "b")])
    assert tokens.asnumpy().tolist() == [[4, 7, 1, -1], [-1] * 4] and tokens.dtype == np.int64
    assert (labels.asnumpy().tolist(), words) == ([0, 1], ["a", "b"])
    assert [part.shape for part in batchify.Append()([[1, 2], [3]])] == [(1, 2), (1, 1)]
    with pytest.raises(mx.MXNetError, match="3 fields"):
        join([([1], 0)])


@pytest.mark.parametrize("hybrid", [False, True])
def test_transforms(hybrid):
    image = nd.array([[[0, 10, 20], [30, 40, 50]]], dtype="uint8")
    flip = transforms.RandomFlipLeftRight(1)
    for p, first in ((1, 30), (0, 0)):
        chain = transforms.HybridCompose([transforms.HybridRandomApply(flip, p), transforms.RandomGray(0)])
        chain.hybridize(hybrid)
        assert chain(image)[0, 0, 0].asscalar() == first
    grey, crop = transforms.RandomGray(1), transforms.RandomCrop((4, 3), pad=1, pad_value=7)
    grey.hybridize(hybrid)
    crop.hybridize(hybrid)
    assert_almost_equal(grey(image)[0, 0], np.full(3, 8.15), atol=1e-4)
    padded, label = crop(image, "cat")
    assert (padded[1, :, 0].asnumpy().tolist(), label) == ([7, 0, 30, 7], "cat")


def test_image_list_dataset(tmp_path):
    Image.new("RGB", (3, 2)).save(tmp_path / "a.png")
    (tmp_path / "all.lst").write_text("7\t1\t2\ta.png\n")
    for listing in ("all.lst", [[[1, 2], "a.png"]]):
        image, labels = ImageListDataset(tmp_path, listing)[0]
        assert (image.shape, labels.asnumpy().tolist()) == ((2, 3, 3), [1, 2])


@pytest.mark.parametrize("limit", [0, 3])
def test_get_symbol_goes_through_a_hybridized_block(limit):
    layer, x = nn.Dense(2, "relu", in_units=3, weight_initializer="ones"), nd.ones((1, 3))
    layer.initialize()
    layer.hybridize(inline_limit=limit)
    with autograd.record():
        graph = autograd.get_symbol(layer(x) + 1)
    assert ("_CachedOp" in graph.tojson()) == (limit == 0)
    arrays = dict(zip(graph.list_inputs(), (x * 2, layer.weight.data(), layer.bias.data())))
    assert graph.eval(**arrays)[0].asnumpy().tolist() == [[7, 7]]


def test_the_steps_of_nd_contrib_agree_with_the_optimizers():
    start, grad = nd.array([1, -2]), nd.array([3, 1])
    zeros = nd.zeros_like
    found = {
        "adabelief": nd.contrib.adabelief_update(
            start, grad, zeros(grad), zeros(grad), 1, 0.1, 1, epsilon=1e-6
        ),
        "lans": nd.contrib.multi_lans_update([start], [grad], [zeros(grad)], [zeros(grad)], [1], [0.1], [0]),
    }
    for name, options in (("adabelief", {"correct_bias": False}), ("lans", {})):
        weight = start.copy()
        mx.optimizer.get_updater(mx.optimizer.create(name, learning_rate=0.1, **options))(0, grad, weight)
        assert_almost_equal(found[name], weight, rtol=1e-6)


def test_a_0d_array_has_no_items():
    assert list(iter(mx.np.array(1))) == []
