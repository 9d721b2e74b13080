"""Jobs in eager PyTorch."""

import ast
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.harness.job import Job
from benchmarks.harness.options import PYTORCH
from benchmarks.jobs import inputs
from benchmarks.networks import files
from benchmarks.networks.catalog import EPSILON, HEADS, LAYERS, UNITS


def versions() -> dict[str, str]:
    return {PYTORCH: str(torch.__version__)}


def _to_numpy(returned: Any) -> list[np.ndarray]:
    return [tensor.numpy() for tensor in (returned if isinstance(returned, tuple) else [returned])]


def formula() -> Job:
    x, y = map(torch.tensor, inputs.formula())
    return Job(lambda: x * torch.tanh(F.softplus(x)) + torch.sigmoid(y) * 0.5, _to_numpy)


def small_add() -> Job:
    a = torch.tensor(inputs.small())
    return Job(lambda: a + a, _to_numpy)


small_np_add = small_add  # PyTorch has one kind of array


def mlp_gradient() -> Job:
    batch, targets, values = inputs.mlp()
    x, y = torch.tensor(batch), torch.tensor(targets)
    parameters = [torch.tensor(value, requires_grad=True) for value in values]
    *hidden_layers, last_layer = zip(parameters[::2], parameters[1::2])

    def step() -> tuple[Tensor, ...]:
        hidden = x
        for layer in hidden_layers:
            hidden = torch.relu(F.linear(hidden, *layer))
        return torch.autograd.grad((F.linear(hidden, *last_layer) - y).square().mean(), parameters)

    return Job(step, _to_numpy)


def _load(folder: Path) -> dict[str, Tensor]:
    """The weights by name, and the input as "data"."""
    with np.load(folder / files.WEIGHTS) as weights:
        tensors = {name: torch.tensor(weights[name]) for name in weights.files}
    return {**tensors, "data": torch.tensor(np.load(folder / files.INPUT))}


def _layer(operator: str, attrs: Mapping[str, str]) -> Callable[..., Tensor]:
    """A ResNet's node, as torchvision would call it: in place where it can be."""
    kernel, stride, pad = (ast.literal_eval(attrs.get(name, "()")) for name in ("kernel", "stride", "pad"))
    match operator:
        case "Convolution":
            return lambda x, weight, bias=None: F.conv2d(x, weight, bias, stride, pad)
        case "BatchNorm":
            eps, scales = float(attrs["eps"]), attrs["fix_gamma"] != "True"
            return lambda x, gamma, beta, mean, variance: F.batch_norm(
                x, mean, variance, gamma if scales else None, beta, eps=eps
            )
        case "Activation" if attrs["act_type"] == "relu":
            return torch.relu_
        case "Pooling" if attrs["pool_type"] == "max":
            return lambda x: F.max_pool2d(x, kernel, stride, pad)
        case "Pooling" if attrs["global_pool"] == "True":
            return lambda x: F.adaptive_avg_pool2d(x, 1)
        case "elemwise_add":
            return Tensor.add_
        case "Flatten":
            return lambda x: x.flatten(1)
        case "FullyConnected":
            return lambda x, weight, bias: F.linear(x.flatten(1), weight, bias)
    raise ValueError(f"a ResNet has no {operator} with {dict(attrs)}")


def resnet(folder: Path, channels_last: bool) -> Job:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    tensors = _load(folder)
    for name, tensor in tensors.items():
        tensors[name] = tensor.contiguous(memory_format=layout) if tensor.ndim == 4 else tensor
    nodes = json.loads((folder / files.SYMBOL).read_text())["nodes"]
    given = {place: tensors[node["name"]] for place, node in enumerate(nodes) if node["op"] == "null"}
    last_use = {source[0]: place for place, node in enumerate(nodes) for source in node["inputs"]}
    steps = [
        (place, _layer(node["op"], node.get("attrs", {})), [source[0] for source in node["inputs"]])
        for place, node in enumerate(nodes)
        if place not in given
    ]

    @torch.inference_mode()
    def predict() -> Tensor:
        values = dict(given)
        for place, layer, sources in steps:
            values[place] = layer(*[values.pop(s) if last_use[s] == place else values[s] for s in sources])
        return values[place]

    return Job(predict, _to_numpy)


def bert(folder: Path) -> Job:
    tensors = _load(folder)
    tokens = tensors["data"].long()

    def dense(x: Tensor, name: str) -> Tensor:
        return F.linear(x, tensors[f"{name}_weight"], tensors[f"{name}_bias"])

    def norm(x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (UNITS,), tensors[f"{name}_gamma"], tensors[f"{name}_beta"], EPSILON)

    @torch.inference_mode()
    def predict() -> Tensor:
        words = F.embedding(tokens, tensors["words_weight"])
        x = norm(words + tensors["positions"][:, : tokens.shape[1]], "norm")
        for layer in (f"layer{number}" for number in range(LAYERS)):
            query, key, value = (
                dense(x, f"{layer}_{name}").unflatten(2, (HEADS, -1)).transpose(1, 2)
                for name in ("query", "key", "value")
            )
            context = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            x = norm(x + dense(context, f"{layer}_merge"), f"{layer}_attention_norm")
            hidden = F.gelu(dense(x, f"{layer}_expand"))
            x = norm(x + dense(hidden, f"{layer}_contract"), f"{layer}_output_norm")
        return x

    return Job(predict, _to_numpy)
