"""Compiled gradients equal interpreted float64 ones, and the hot layers train without leaving the kernels."""

import numpy as np
import pytest

import mxnet as mx
import remx
from mxnet import autograd, gluon
from mxnet.gluon import nn, rnn
from remx.runtime.plan import execution

F = mx.sym


def dense(g, x, shape):
    """A layer that may reuse an earlier one's weights, as a cell does at each time step."""
    hidden = g.pick(shape[-1], shape[-1], 4, 19)
    names = [f"{kind}{hidden}x{shape[-1]}" for kind in ("weight", "bias")]
    known = g.__dict__.setdefault("shared", {})
    for name, size in zip(names, [(hidden, shape[-1]), (hidden,)]):
        if name not in known:
            known[name] = g.variable(size, -(shape[-1] ** -0.5), shape[-1] ** -0.5, name)
    return F.FullyConnected(x, *map(known.get, names), num_hidden=hidden, flatten=False)


def gate(g, x, shape):
    return g.pick(F.sigmoid, F.tanh)(x) * g.partner(shape.__eq__) + g.partner(shape.__eq__)


def attention(g, x, shape):
    turned = g.pick(True, False)
    scores = F.batch_dot(x, g.partner(shape.__eq__), transpose_a=turned, transpose_b=not turned)
    return g.pick(F.softmax, F.log_softmax)(scores, axis=g.pick(1, 2), temperature=g.pick(None, 3))


def rearranged(g, x, shape):
    axis = g.pick(0, 1, 2)
    return g.pick(
        lambda: F.transpose(x, tuple(map(int, g.random.permutation(3)))),
        lambda: F.slice_axis(x, axis=axis, begin=shape[axis] // 3, end=shape[axis] - shape[axis] // 4),
        lambda: F.stack(*list(F.split(x, shape[axis], axis, squeeze_axis=True))[::-2], axis=g.pick(0, 2)),
        lambda: F.concat(x, g.partner(shape.__eq__), x, dim=axis) if np.prod(shape) < 2000 else None,
    )()


def statistics(g, x, shape):
    axes = g.pick(0, 2, (0, 2), (1, 2))
    return g.pick(
        lambda: F.LayerNorm(x, g.variable(shape[2:]), g.variable(shape[2:]), eps=0.1),
        lambda: F.broadcast_sub(x, F.mean(x, axes, keepdims=True, exclude=g.pick(True, False))),
        lambda: F.broadcast_like(F.sum(x, axes, keepdims=True), x) / 8,
    )()


def lookup(g, x, shape):
    indices = F.BlockGrad(F.floor(g.variable(shape[:2], -2, shape[2] + 2)))
    table = g.variable((5, shape[2]))
    return g.pick(
        lambda: F.broadcast_mul(x, F.pick(x, indices, keepdims=True)),
        lambda: x + F.Embedding(indices, table, input_dim=5, output_dim=shape[2]),
    )()


def gradients(symbol, arrays, dtype, request, compiled):
    arguments = {name: mx.nd.array(value, dtype=dtype) for name, value in arrays.items()}
    arguments = {name: arguments[name] for name in symbol.list_arguments()}
    grads = {name: mx.nd.ones_like(array) for name, array in arguments.items()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remx.settings, "compile", compiled)
        executor = symbol.bind(mx.cpu(), arguments, grads, request)
        outputs = executor.forward(is_train=True)
        random = np.random.RandomState(0)
        executor.backward([mx.nd.array(random.uniform(-1, 1, y.shape), dtype=dtype) for y in outputs])
    return [array.asnumpy() for array in (*outputs, *grads.values())]


def assert_close(got, want, tolerance=1e-4):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max(initial=1))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.usefixtures("poisoned")
def test_random_graphs(random_graph, seed):
    graph = random_graph(seed, tuple(map(int, np.random.RandomState(seed).randint(2, 12, 3))))
    symbol = graph.grow(9, [dense, dense, dense, gate, attention, rearranged, rearranged, statistics, lookup])
    request = ("write", "add")[seed % 2]
    got = gradients(symbol, graph.arrays, "float32", request, compiled=True)
    assert_close(got, gradients(symbol, graph.arrays, "float64", request, compiled=False))


class Unrolled(gluon.HybridBlock):
    def __init__(self, *cells, looped=False):
        super().__init__()
        self.cells, self.looped = rnn.HybridSequentialRNNCell(), looped
        for cell in cells:
            self.cells.add(cell)

    def hybrid_forward(self, F, x):
        self.cells.reset()
        if self.looped:
            return F.contrib.foreach(self.cells, x, self.cells.begin_state(3, func=F.zeros))[0]
        return self.cells.unroll(5, x, layout="TNC", merge_outputs=True)[0]


RECURRENT = {
    "lstm": lambda: rnn.LSTM(6, 2, input_size=4, dropout=0.25),
    "projected lstm": lambda: rnn.LSTM(6, projection_size=3, input_size=4),
    "bidirectional gru": lambda: rnn.GRU(5, 2, bidirectional=True, input_size=4),
    "plain rnn": lambda: rnn.RNN(7, input_size=4),
    "cells": lambda: Unrolled(rnn.ZoneoutCell(rnn.LSTMCell(6), zoneout_states=0.3), rnn.GRUCell(5)),
    "foreach": lambda: Unrolled(rnn.LSTMCell(6, input_size=4), looped=True),
}


def recorded(net, x):
    mx.random.seed(5)
    with remx.profile() as report:
        with autograd.record():
            y = net(x)
        y.backward(y.sin())
    return [y.asnumpy(), *(p.grad().asnumpy() for p in net.collect_params().values())], report


@pytest.mark.parametrize("kind", RECURRENT)
@pytest.mark.usefixtures("poisoned")
def test_recurrent_nets_are_compiled_whole_and_draw_the_same_masks(kind):
    net, x = RECURRENT[kind](), mx.nd.random.normal(shape=(5, 3, 4))
    net.initialize(mx.init.Uniform(0.5))
    net(x)
    eager, _ = recorded(net, x)
    net.hybridize()
    compiled, report = recorded(net, x)
    assert_close(compiled, eager)
    assert not report.interpreted
    assert not [step.kernel for step in report.steps if step.kernel.startswith(("record", "gradient of"))]


def test_projections_leave_the_time_loop_and_weight_gradients_are_one_product():
    net, x = Unrolled(rnn.LSTMCell(6)), mx.nd.ones((5, 3, 4))
    net.initialize()
    net.hybridize()
    products = [step.kernel.split()[-1] for step in recorded(net, x)[1].steps if step.flops]
    assert [products.count(shape) for shape in ("15x4x24", "24x15x4", "24x15x6", "3x6x24")] == [1, 1, 1, 5]


def mlp():
    net = nn.HybridSequential()
    net.add(nn.Dense(300, "tanh", flatten=False), nn.Dropout(0.1), nn.LayerNorm(), nn.Dense(3, flatten=False))
    mx.random.seed(3)
    np.random.seed(3)
    net.initialize()
    net.hybridize()
    return net


def test_each_recorded_call_keeps_its_own_values():
    net, inputs, found = mlp(), [mx.nd.random.normal(shape=(4, 5)) for _ in range(3)], []
    net(inputs[0])
    for active in (True, False):
        net.hybridize(active)
        with autograd.record(train_mode=False):
            total = sum(net(x).square().sum() for x in inputs)
        for _ in range(2):
            total.backward(retain_graph=True, train_mode=False)
        found.append([p.grad().asnumpy() for p in net.collect_params().values()])
    assert_close(*found)


def test_a_gradient_buffer_that_the_graph_reads_is_not_overwritten_early():
    layer = nn.Dense(3, in_units=3, use_bias=False)
    layer.initialize()
    layer.hybridize()
    x, old = mx.nd.ones((1, 3)), layer.weight.grad()
    x.attach_grad()
    old[:] = 2
    with autograd.record():
        y = layer(mx.nd.dot(x, old))
    y.backward()
    np.testing.assert_allclose(
        x.grad.asnumpy(), np.full((1, 3), 2 * layer.weight.data().sum().asscalar()), 1e-5
    )


def train(net, batches):
    trainer = gluon.Trainer(net.collect_params(), "adam")
    for x in batches:
        with autograd.record():
            loss = net(x).square().mean()
        loss.backward()
        trainer.step(1)
    return [p.data().asnumpy() for p in net.collect_params().values()]


def test_two_runs_give_the_same_bits():
    batches = [mx.nd.random.normal(shape=(64, 200)) for _ in range(5)]
    for first, second in zip(train(mlp(), batches), train(mlp(), batches)):
        np.testing.assert_array_equal(first, second)


def test_an_update_shows_in_the_next_prediction():
    net, x = mlp(), mx.nd.ones((2, 5))
    net(x)
    train(net, [x])
    compiled = net(x).asnumpy()
    net.hybridize(False)
    assert_close([compiled], [net(x).asnumpy()])


def test_steps_of_varying_shapes_reuse_their_working_memory(monkeypatch):
    net, batches, blocks = mlp(), [mx.nd.ones((rows, 5)) for rows in (2, 9, 4)], []
    train(net, batches * 2)
    allocate = execution._empty
    monkeypatch.setattr(
        execution, "_empty", lambda shape, dtype: blocks.append(dtype) or allocate(shape, dtype)
    )
    train(net, batches * 3)
    assert blocks and all(dtype.is_floating_point for dtype in blocks)  # outputs alone; arenas are bytes
