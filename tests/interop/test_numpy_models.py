"""Models written with `np` and `npx`, converted at one size and run at others. Both APIs trace them."""

import math
import os
import subprocess
import sys

import numpy
import onnx
import pytest
import torch

import mxnet as mx
import remx
from mxnet.gluon import HybridBlock, nn, rnn
from remx.core import api
from remx.interop.model import load, relative_error
from remx.interop.pytorch.program import export_program

WORDS, UNITS, HEADS = 11, 8, 2


class Net(HybridBlock):
    """`compute` gets `np` and `npx`: of symbols in MXNet 1.9's API, and of arrays in that of 2.0."""

    if api.TRACES_FORWARD:

        def forward(self, *inputs):
            return self.compute(mx.np, mx.npx, *inputs)
    else:

        def hybrid_forward(self, F, *inputs):
            return self.compute(F.np, F.npx, *inputs)


class Encoder(Net):
    """Causal self-attention over padded sentences."""

    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(WORDS, UNITS), nn.LayerNorm()
        self.project, self.mix = nn.Dense(3 * UNITS, flatten=False), nn.Dense(UNITS, flatten=False)

    def compute(self, np, npx, tokens, lengths):
        x, steps = self.embed(tokens), npx.arange_like(tokens, axis=1)
        angles = np.tensordot(steps, np.logspace(0, -2, UNITS // 2), 0)
        x = x + np.hstack([np.sin(angles), np.cos(angles)])
        queries, keys, values = (
            npx.reshape(part, (-2, -2, HEADS, -1)) for part in np.split(self.project(x), 3, axis=-1)
        )
        scores = np.einsum("bqhc,bkhc->bhqk", queries, keys) / math.sqrt(UNITS / HEADS)
        valid = steps[None] < lengths[:, None]
        mask = np.bitwise_and(valid[:, None, None], np.tril(np.ones_like(scores)) > 0)
        mixed = np.matmul(npx.masked_softmax(scores, mask), np.moveaxis(values, 2, 1))
        x = self.norm(x + self.mix(npx.reshape(np.swapaxes(mixed, 1, 2), (-2, -2, -5))))
        return np.where(valid[:, :, None], x, 0), x[:, 0]


class Decoder(Net):
    """Greedy steps of a GRU that attends to an encoded sentence."""

    def __init__(self):
        super().__init__()
        self.embed, self.encode = nn.Embedding(WORDS, UNITS), rnn.LSTM(UNITS, layout="NTC")
        self.cell, self.out = rnn.GRUCell(UNITS), nn.Dense(WORDS)
        self.score = nn.Dense(1, flatten=False)

    def compute(self, np, npx, tokens, lengths):
        memory = self.encode(self.embed(tokens))
        rows = npx.arange_like(lengths).astype("int64")
        state, word, steps = memory[rows, lengths.astype("int64") - 1], tokens[:, 0], []
        allowed = np.arange(WORDS) > 0
        for _ in range(3):
            scores = self.score(np.tanh(memory + state[:, None]))[:, :, 0]
            weights = npx.softmax(scores, lengths.astype("int32"), use_length=True)
            context = npx.batch_dot(weights[:, None], memory)[:, 0]
            state, _ = self.cell(np.concatenate([self.embed(word), context], axis=1), [state])
            logs = npx.masked_log_softmax(self.out(state), allowed)
            word = np.argmax(logs, axis=1)
            steps.append(logs[:, 1:])
        return np.stack(steps, axis=1), np.take(self.embed(tokens), rows[:1], axis=1)


class Mixer(Net):
    """Shifts, running means and normalization by hand."""

    def __init__(self):
        super().__init__()
        self.embed, self.gate = nn.Embedding(WORDS, UNITS), nn.Dense(UNITS, flatten=False)

    def compute(self, np, npx, tokens, lengths):
        x = self.embed(tokens)
        earlier = np.pad(x, ((0, 0), (1, 0), (0, 0)), mode="edge")[:, :-1]
        running = np.cumsum(x, axis=1) / (npx.arange_like(x, axis=1)[:, None] + 1)
        x = self.gate(np.concatenate([earlier, np.flip(running, 1), np.roll(x, 2, 1)], axis=-1))
        x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
        x = np.repeat(x[:, :, ::-2], 2, axis=2) + np.tile(x[:, :, :4], (1, 1, 2))
        pooled = x.std(axis=1) * (lengths // 2 + 1)[:, None]
        return x, pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


def sentences(batch, time):
    draw = numpy.random.default_rng(batch).integers
    return draw(0, WORDS, (batch, time)).astype("float32"), draw(1, time + 1, batch).astype("float32")


@pytest.fixture(params=[Encoder, Decoder, Mixer])
def net(request):
    with mx.util.np_shape(), mx.util.np_array():
        mx.random.seed(0)
        net = request.param()
        net.initialize(mx.init.Uniform(0.7))
        yield net


@pytest.fixture
def prefix(net, tmp_path):
    net.hybridize()
    net(*map(mx.np.array, sentences(2, 4)))
    net.export(tmp_path / "net")
    net.hybridize(False)  # so that the reference owes nothing to the graph
    return str(tmp_path / "net")


def assert_agrees(net, run, time=None):
    for inputs in (sentences(2, 4), sentences(5, time or 7), sentences(1, time or 3)):
        for got, want in zip(run(*inputs), net(*map(mx.np.array, inputs)), strict=True):
            assert relative_error(torch.as_tensor(got), torch.from_numpy(want.asnumpy())) < 1e-4


def test_onnx_and_back(net, prefix, path, run_onnx):
    files, shapes = (f"{prefix}-symbol.json", f"{prefix}-0000.params"), [("batch", "time"), ("batch",)]
    mx.onnx.export_model(*files, onnx_file_path=path, dynamic=True, dynamic_input_shapes=shapes)
    onnx.checker.check_model(path, full_check=True)
    assert_agrees(net, lambda tokens, lengths: run_onnx(path, data0=tokens, data1=lengths))
    with mx.util.np_shape(False), mx.util.np_array(False):
        imported = remx.to_torch(path)
    assert_agrees(net, lambda *inputs: imported(*map(torch.from_numpy, inputs)))


def test_pytorch_module(net, prefix):
    module = remx.to_torch(prefix)
    assert_agrees(net, lambda *inputs: module(*map(torch.from_numpy, inputs)))


def test_pytorch_program(net, prefix):
    examples = list(map(torch.from_numpy, sentences(2, 4)))
    time = 4 if isinstance(net, Decoder) else None  # the exporter fixes the steps of a recurrent layer
    module = export_program(load(prefix), examples, [[0] if time else [0, 1], [0]]).module()
    assert_agrees(net, lambda *inputs: module(*map(torch.from_numpy, inputs)), time)


@pytest.mark.skipif(api.LEVEL == 2, reason="this is that run")
def test_all_that_under_the_api_of_mxnet_2(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    environment = os.environ | {"REMX_API": "2"}
    run = subprocess.run([*command, __file__], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
