"""`python -m benchmarks.gpu`: remx on a GPU, eager beside fused and replayed. It fails if they disagree."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import mxnet as mx
from mxnet.gluon import nn
from mxnet.gluon.model_zoo import vision
from remx.core import settings

_TOLERANCE = 1e-3  # of the largest output


class Workload(NamedTuple):
    make: Callable[[], Any]
    shape: tuple[int, ...]
    training: bool = False


def _mish() -> Any:
    return nn.HybridLambda(lambda F, x: x * F.tanh(F.Activation(x, "softrelu")))


WORKLOADS = {
    "mish, 16M elements": Workload(_mish, (1 << 24,)),
    "mish, 16M elements, with backward": Workload(_mish, (1 << 24,), training=True),
    "resnet50_v1, batch 1": Workload(vision.resnet50_v1, (1, 3, 224, 224)),
    "resnet50_v1, batch 32, with backward": Workload(vision.resnet50_v1, (32, 3, 224, 224), training=True),
}


def measure(workload: Workload, calls: int = 20) -> dict[str, float]:
    """The median milliseconds of a call in each mode, having checked its output against the eager one."""
    net = workload.make()
    net.initialize(mx.init.Xavier(), ctx=mx.gpu())
    x = mx.nd.random.normal(shape=workload.shape, ctx=mx.gpu())
    x.attach_grad()

    def call() -> tuple[Any, float]:
        start = time.perf_counter()
        with (mx.autograd.record if workload.training else mx.autograd.pause)():
            y = net(x)
        if workload.training:
            y.backward()
        mx.nd.waitall()
        return y, (time.perf_counter() - start) * 1e3

    eager, found = call()[0].asnumpy(), {}
    for mode in ("eager", "fused", "replayed")[: 2 if workload.training else 3]:
        net.hybridize(mode != "eager")
        with mock.patch.object(settings, "cuda_graphs", mode == "replayed"):
            error = np.abs(call()[0].asnumpy() - eager).max()
            if not error <= _TOLERANCE * np.abs(eager).max():
                raise mx.MXNetError(f"the {mode} output differs from the eager one by {error}")
            found[mode] = statistics.median(call()[1] for _ in range(calls))
    return found


def main() -> int:
    try:
        for name, workload in WORKLOADS.items():
            print(f"{name:40}", *(f"{mode} {ms:8.3f} ms " for mode, ms in measure(workload).items()))
    except mx.MXNetError as error:
        print(f"benchmarks.gpu: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
