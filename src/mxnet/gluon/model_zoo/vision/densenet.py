"""DenseNet (Huang et al., 2017), for 224x224 images."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ...block import HybridBlock
from ...contrib.nn import Identity
from ..model_store import Folder
from ._parts import (
    CPU,
    Classifier,
    chain,
    imagenet_stem,
    normalize_and_rectify,
    side_by_side,
    variant,
    with_weights,
)

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]

# By depth: the stem's channels, the growth rate, and the layers in each stage.
densenet_spec = {
    depth: (2 * growth, growth, [6, 12, third, fourth])
    for depth, growth, third, fourth in [
        (121, 32, 24, 16),
        (161, 48, 36, 24),
        (169, 32, 32, 32),
        (201, 32, 48, 32),
    ]
}


class DenseNet(Classifier):
    """Stages of `block_config` layers, each of which appends `growth_rate` channels to all before it.

    A layer first narrows its input to `bn_size * growth_rate` channels.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_features(num_init_features, growth_rate, block_config, bn_size, dropout))
            self.output = nn.Dense(classes)


def _features(
    channels: int, growth: int, depths: Sequence[int], widening: int, dropout: float
) -> Iterator[HybridBlock]:
    yield from imagenet_stem(channels)
    for stage, depth in enumerate(depths, start=1):
        if stage > 1:
            channels //= 2
            yield chain([*_preactivated(channels, 1), nn.AvgPool2D(2)])
        yield chain((_growing_layer(growth, widening, dropout) for _ in range(depth)), f"stage{stage}_")
        channels += depth * growth
    yield from (*normalize_and_rectify(), nn.AvgPool2D(7), nn.Flatten())


def _preactivated(channels: int, kernel: int) -> list[HybridBlock]:
    return [*normalize_and_rectify(), nn.Conv2D(channels, kernel, padding=kernel // 2, use_bias=False)]


def _growing_layer(growth: int, widening: int, dropout: float) -> HybridBlock:
    layers = _preactivated(widening * growth, 1) + _preactivated(growth, 3)
    return side_by_side([Identity(), chain([*layers, nn.Dropout(dropout)] if dropout else layers)])


@takes_device
def get_densenet(
    num_layers: int, pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> DenseNet:
    """DenseNet of depth 121, 161, 169 or 201. See `get_model` for the other arguments."""
    network = DenseNet(*variant("DenseNet of depth", densenet_spec, num_layers), **kwargs)
    return with_weights(network, f"densenet{num_layers}", pretrained, ctx, root)


def densenet121(**kwargs: Any) -> DenseNet:
    """DenseNet-121."""
    return get_densenet(121, **kwargs)


def densenet161(**kwargs: Any) -> DenseNet:
    """DenseNet-161."""
    return get_densenet(161, **kwargs)


def densenet169(**kwargs: Any) -> DenseNet:
    """DenseNet-169."""
    return get_densenet(169, **kwargs)


def densenet201(**kwargs: Any) -> DenseNet:
    """DenseNet-201."""
    return get_densenet(201, **kwargs)
