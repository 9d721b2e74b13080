"""Training steps in eager PyTorch, at its best: channels last, fused optimizers, `nn.LSTM`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.harness.job import Job
from benchmarks.jobs.pytorch import versions as versions
from benchmarks.networks import training
from benchmarks.networks.training import CLASSES, HEADS, LAYERS, WIDTH


def _convolution(before: int, after: int, size: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after)]


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.body = nn.Sequential(
            *_convolution(before, after, 3, stride), nn.ReLU(True), *_convolution(after, after, 3, 1)
        )
        self.shortcut = nn.Sequential(*(_convolution(before, after, 1, stride) if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


class _Recurrent(nn.LSTM):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x)[0]


def _network(workload: training.Workload) -> nn.Module:
    body: list[nn.Module]
    match workload.network:
        case "resnet18":
            widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
            stem = [*_convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
            head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
            return nn.Sequential(*stem, *map(_Residual, widths, widths[1:]), *head)
        case "mlp":
            width, body = 256, [nn.Linear(784, 256), nn.ReLU(True), nn.Linear(256, 256), nn.ReLU(True)]
        case "lstm" | "cells":
            width = 256 if workload.network == "lstm" else 40
            body = [_Recurrent(workload.shape[2], width, 2, batch_first=True)]
        case _:
            width, body = WIDTH, [nn.Embedding(training.VOCABULARY, WIDTH)]
            body += [
                nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, batch_first=True)
                for _ in range(LAYERS)
            ]
    return nn.Sequential(*body, nn.Linear(width, CLASSES))


def step(name: str) -> Job:
    workload = training.WORKLOADS[name]
    x, y = map(torch.tensor, training.batch(workload))
    x, y = x.long() if workload.network == "transformer" else x, y.long()
    net: Any = _network(workload)
    for parameter in net.parameters():
        parameter.data.copy_(torch.tensor(training.starting_value(tuple(parameter.shape))))
    if x.ndim == 4:
        net, x = net.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
    rate = training.RATES[workload.optimizer]
    optimizer = (
        torch.optim.SGD(net.parameters(), rate, training.MOMENTUM, fused=True)
        if workload.optimizer == "sgd"
        else torch.optim.Adam(net.parameters(), rate, fused=True)
    )

    def call() -> Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(net(x).flatten(0, -2), y.flatten(), reduction="none")
        loss.mean().backward()
        optimizer.step()
        return loss

    return Job(call, lambda loss: [loss.detach().reshape(len(x), -1).mean(1).numpy()])
