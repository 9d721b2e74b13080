"""Training steps in MXNet's API. The same code runs on remx and on real MXNet."""

from typing import Any

import numpy as np

import mxnet as mx
from benchmarks.harness.job import Job
from benchmarks.jobs.gluon import versions as versions
from benchmarks.networks import training
from benchmarks.networks.training import CLASSES, HEADS, LAYERS, WIDTH
from mxnet.gluon import nn, rnn


def _sequence(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def _dense(units: int, activation: str | None = None) -> Any:
    return nn.Dense(units, activation, flatten=False)


class _Cells(mx.gluon.HybridBlock):
    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps, self.cells = steps, rnn.HybridSequentialRNNCell()
        for _ in range(2):
            self.cells.add(rnn.LSTMCell(40))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.cells.unroll(self.steps, x, merge_outputs=True)[0]


class _Encoder(mx.gluon.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.merge = _dense(3 * WIDTH), _dense(WIDTH)
        self.feed = _sequence(_dense(4 * WIDTH, "relu"), _dense(WIDTH))
        self.first_norm, self.second_norm = nn.LayerNorm(), nn.LayerNorm()

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        query, key, value = (
            part.reshape((0, 0, HEADS, -1)).transpose((0, 2, 1, 3))
            for part in self.project(x).split(3, axis=2)
        )
        shares = F.softmax(F.batch_dot(query, key, transpose_b=True) * (WIDTH // HEADS) ** -0.5)
        x = self.first_norm(
            x + self.merge(F.batch_dot(shares, value).transpose((0, 2, 1, 3)).reshape((0, 0, -1)))
        )
        return self.second_norm(x + self.feed(x))


def _network(workload: training.Workload) -> Any:
    match workload.network:
        case "resnet18":
            return mx.gluon.model_zoo.vision.resnet18_v1()
        case "mlp":
            body = [_dense(256, "relu"), _dense(256, "relu")]
        case "lstm":
            body = [rnn.LSTM(256, 2, layout="NTC", input_size=workload.shape[2])]
        case "cells":
            body = [_Cells(workload.shape[1])]
        case _:
            body = [nn.Embedding(training.VOCABULARY, WIDTH), *(_Encoder() for _ in range(LAYERS))]
    return _sequence(*body, _dense(CLASSES))


def step(name: str, variant: str = "", store: Any = "device") -> Job:
    workload = training.WORKLOADS[name]
    x, y = map(mx.nd.array, training.batch(workload))
    net, criterion = _network(workload), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize()
    with mx.autograd.train_mode():  # after a prediction, MXNet cannot write to convolution weights
        net(x[:1]).wait_to_read()
    for parameter in net.collect_params().values():
        parameter.set_data(training.starting_value(parameter.shape))
    for block in (net, criterion):
        block.hybridize(static_alloc=variant == "static", static_shape=variant == "static")
    settings = {"learning_rate": training.RATES[workload.optimizer]}
    if workload.optimizer == "sgd":
        settings["momentum"] = training.MOMENTUM
    trainer = mx.gluon.Trainer(net.collect_params(), workload.optimizer, settings, store)

    def call() -> Any:
        with mx.autograd.record():
            loss = criterion(net(x), y)
        loss.backward()
        trainer.step(len(x))
        loss.wait_to_read()
        return loss

    return Job(call, lambda loss: [np.asarray(loss.asnumpy())], mx.nd.waitall)
