"""What the vision models share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from ...._expect import ExpectationError
from ....context import cpu
from ... import nn
from ..._parameter import Contexts
from ..._tensors import Namespace, Tensor
from ...block import HybridBlock
from ...contrib.nn import HybridConcurrent
from ..model_store import Folder, get_model_file

Network = TypeVar("Network", bound=HybridBlock)
Container = TypeVar("Container", bound=nn.HybridSequential)
CPU = cpu()


class Classifier(HybridBlock):
    """A network of two parts: `features`, and `output`, which turns those into class scores."""

    features: Any
    output: Any

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return self.output(self.features(x))


def chain(layers: Iterable[HybridBlock], prefix: str | None = "") -> nn.HybridSequential:
    """`layers` in sequence. Those that a generator creates are named within `prefix`."""
    return _filled(nn.HybridSequential(prefix=prefix), layers)


def side_by_side(branches: Iterable[HybridBlock], prefix: str = "") -> HybridConcurrent:
    """`branches` on one input, with their channels joined. A generator's are named within `prefix`."""
    return _filled(HybridConcurrent(axis=1, prefix=prefix), branches)


def _filled(container: Container, layers: Iterable[HybridBlock]) -> Container:
    with container.name_scope():
        container.add(*layers)
    return container


def normalize_and_rectify(**options: Any) -> list[HybridBlock]:
    """BatchNorm and ReLU."""
    return [nn.BatchNorm(**options), nn.Activation("relu")]


def imagenet_stem(channels: int) -> list[HybridBlock]:
    """A 7x7 convolution and pooling, which quarter the height and the width."""
    convolution = nn.Conv2D(channels, 7, strides=2, padding=3, use_bias=False)
    return [convolution, *normalize_and_rectify(), nn.MaxPool2D(3, strides=2, padding=1)]


def with_weights(network: Network, name: str, pretrained: bool, ctx: Contexts, root: Folder) -> Network:
    """`network`, with the ImageNet weights of the model `name` loaded on `ctx` if `pretrained`."""
    if pretrained:
        network.load_parameters(get_model_file(name, root=root), ctx=ctx)
    return network


def variant(family: str, table: Mapping[Any, Any], key: Any) -> Any:
    """The entry of `table` for `key`, or an error that lists the choices."""
    if key not in table:
        raise ExpectationError(f"There is no {family} {key!r}. The choices are {list(table)}.")
    return table[key]
