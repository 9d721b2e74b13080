"""Runs on real MXNet: draws a model's weights and input, and writes them in each library's format."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx  # type: ignore[import-not-found]
from onnx import numpy_helper

import mxnet as mx
from benchmarks.jobs.gluon import build_network
from benchmarks.networks import bert_onnx, files
from benchmarks.networks.catalog import BERT, EXPORTED, FUSED, VOCABULARY, Model


def _draw_input(model: Model, random: np.random.Generator) -> np.ndarray:
    if model.network == BERT:
        return random.integers(VOCABULARY, size=model.shape).astype(np.float32)
    return random.standard_normal(model.shape, np.float32)


def _draw_weights(net: Any, gain: float, random: np.random.Generator) -> None:
    """Weights that keep each layer's output near the size of its input."""
    for name, parameter in net.collect_params().items():
        values = random.standard_normal(parameter.shape, np.float32)
        if name.endswith(("gamma", "running_var")):
            values = np.exp(0.2 * values)
        elif name.endswith("weight"):
            values *= math.sqrt(gain / math.prod(parameter.shape[1:]))
        else:
            values *= 0.1
        parameter.set_data(mx.nd.array(values))


def _fit_batch_norms(net: Any, x: Any, random: np.random.Generator) -> None:
    """Give each BatchNorm statistics near those of what reaches it, as training would."""

    def fit(block: Any, inputs: Any) -> None:
        values = inputs[0].asnumpy()
        mean, variance = values.mean(axis=(0, 2, 3)), values.var(axis=(0, 2, 3))
        # The floor keeps a nearly constant channel from magnifying rounding errors.
        variance = (variance + 0.1 * variance.mean()) * random.uniform(0.8, 1.25, mean.shape)
        block.running_mean.set_data(mx.nd.array(mean + random.normal(0, 0.1 * np.sqrt(variance))))
        block.running_var.set_data(mx.nd.array(variance))

    hooks = []

    def attach(block: Any) -> None:
        if isinstance(block, mx.gluon.nn.BatchNorm):
            hooks.append(block.register_forward_pre_hook(fit))

    net.apply(attach)
    net(x).wait_to_read()
    for hook in hooks:
        hook.detach()


def _export(symbol: Any, weights: dict[str, Any], shape: tuple[int, ...], path: Path) -> None:
    mx.onnx.export_model(symbol, dict(weights), [shape], [np.float32], str(path))  # type: ignore[attr-defined]
    model = onnx.load(str(path))
    # The exporter lists weights among the inputs, which stops the runtimes from folding and prepacking them.
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    # As raw bytes they load with less time and memory.
    for tensor in model.graph.initializer:
        values = weights[tensor.name].asnumpy() if tensor.name in weights else numpy_helper.to_array(tensor)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    onnx.save(model, str(path))


def write(model: Model, folder: Path) -> None:
    random = np.random.default_rng(0)
    data = _draw_input(model, random)
    np.save(folder / files.INPUT, data)
    x = mx.nd.array(data[:2])
    net = build_network(model.network, model.shape)
    net.initialize(mx.init.Zero())
    net(x).wait_to_read()
    _draw_weights(net, 0.5 if model.network == BERT else 2, random)
    _fit_batch_norms(net, x, random)
    net.save_parameters(str(folder / files.PARAMETERS))

    symbol = net(mx.sym.var("data"))
    weights = {name: parameter.data() for name, parameter in net.collect_params().items()}
    arrays = {name: weight.asnumpy() for name, weight in weights.items()}
    if model.in_pytorch:
        symbol.save(str(folder / files.SYMBOL))
        np.savez(folder / files.WEIGHTS, **arrays)
    for graph in model.graphs(for_onnx_runtime=True):
        path = folder / f"{graph}.onnx"
        if graph == EXPORTED:
            _export(symbol, weights, model.shape, path)
        else:
            onnx.save(bert_onnx.build(arrays, model.shape, fused=graph == FUSED), str(path))
