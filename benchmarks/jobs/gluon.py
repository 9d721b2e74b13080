"""Jobs in MXNet's API. The same code runs on remx and on real MXNet."""

import os
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import mxnet as mx
from benchmarks.harness.job import Job
from benchmarks.harness.options import MXNET, PYTORCH, REMX
from benchmarks.jobs import inputs
from benchmarks.networks import files
from benchmarks.networks.bert import Bert
from benchmarks.networks.catalog import BERT

_LIMITS = ExitStack()


def versions() -> dict[str, str]:
    if "remx" not in sys.modules:
        return {MXNET: mx.__version__}
    return {REMX: sys.modules["remx"].__version__, PYTORCH: str(sys.modules["torch"].__version__)}


def _to_numpy(returned: Any) -> list[np.ndarray]:
    return [array.asnumpy() for array in (returned if isinstance(returned, list) else [returned])]


def _make_ready(block: Any, variant: str, *arrays: Any) -> None:
    if variant == "MKLDNN":
        block.optimize_for(*arrays, backend="MKLDNN", static_alloc=True, static_shape=True)
    elif variant == "static":
        block.hybridize(static_alloc=True, static_shape=True)
    else:
        block.hybridize()


def _predict(block: Any, *arrays: Any) -> Any:
    output = block(*arrays)
    output.wait_to_read()
    return output


class _Formula(mx.gluon.HybridBlock):
    def hybrid_forward(self, F: Any, x: Any, y: Any) -> Any:
        return x * F.tanh(F.Activation(x, "softrelu")) + F.sigmoid(y) * 0.5


def formula(variant: str = "") -> Job:
    x, y = map(mx.nd.array, inputs.formula())
    block = _Formula()
    _make_ready(block, variant, x, y)
    return Job(lambda: _predict(block, x, y), _to_numpy, mx.nd.waitall)


def small_add() -> Job:
    a = mx.nd.array(inputs.small())
    return Job(lambda: a + a, _to_numpy, mx.nd.waitall)


def small_np_add() -> Job:
    a = mx.np.array(inputs.small())
    return Job(lambda: a + a, _to_numpy, mx.nd.waitall)


def mlp_gradient() -> Job:
    batch, targets, values = inputs.mlp()
    x, y, *parameters = map(mx.nd.array, [batch, targets, *values])
    for parameter in parameters:
        parameter.attach_grad()
    *hidden_layers, last_layer = [(w, b, len(b)) for w, b in zip(parameters[::2], parameters[1::2])]

    def dense(data: Any, weight: Any, bias: Any, units: int) -> Any:
        return mx.nd.FullyConnected(data, weight, bias, num_hidden=units)

    def step() -> None:
        with mx.autograd.record():
            hidden = x
            for layer in hidden_layers:
                hidden = mx.nd.relu(dense(hidden, *layer))
            loss = (dense(hidden, *last_layer) - y).square().mean()
        loss.backward()

    return Job(step, lambda _: [parameter.grad.asnumpy() for parameter in parameters], mx.nd.waitall)


def build_network(network: str, shape: tuple[int, ...]) -> Any:
    return Bert(shape[1]) if network == BERT else mx.gluon.model_zoo.vision.get_model(network)


def _load(folder: Path, network: str) -> tuple[Any, Any]:
    x = mx.nd.array(np.load(folder / files.INPUT))
    net = build_network(network, x.shape)
    net.load_parameters(str(folder / files.PARAMETERS))
    return net, x


def inference(folder: Path, network: str, variant: str = "") -> Job:
    net, x = _load(folder, network)
    _make_ready(net, variant, x)
    return Job(lambda: _predict(net, x), _to_numpy, mx.nd.waitall)


def _hold_to_instructions(newest: str) -> None:
    """Give remx the limit that `DNNL_MAX_CPU_ISA` gives MXNet, for the rest of this process."""
    from remx.kernels import target

    host = target.host()
    if newest == "AVX2" and target.AVX2.runs_here():
        _LIMITS.enter_context(target.compiling_for(replace(target.AVX2, l2_bytes=host.l2_bytes)))
    elif newest == "AVX512_CORE_VNNI":
        _LIMITS.enter_context(
            target.compiling_for(replace(host, features=host.features.replace("+amx", "-amx")))
        )


def lower_precision(folder: Path, network: str, precision: str) -> Job:
    from mxnet.contrib import amp, quantization

    if "remx" in sys.modules:
        _hold_to_instructions(os.environ["DNNL_MAX_CPU_ISA"])
    net, x = _load(folder, network)
    if precision == "int8":
        net = quantization.quantize_net(net, calib_data=mx.io.NDArrayIter(x), calib_mode="naive")
    elif precision == "bfloat16":
        net.hybridize()
        net(x)
        net = amp.convert_hybrid_block(net, "bfloat16")
    _make_ready(net, "static", x)
    return Job(lambda: _predict(net, x), lambda y: _to_numpy(y.astype("float32")), mx.nd.waitall)


def first_call(folder: Path, network: str, variant: str = "") -> Job:
    net, x = _load(folder, network)

    def call() -> Any:
        _make_ready(net, variant, x)
        return _predict(net, x)

    return Job(call, _to_numpy, mx.nd.waitall)
