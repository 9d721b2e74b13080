"""SqueezeNet (Iandola et al., 2016), for 224x224 images."""

from collections.abc import Iterator
from typing import Any

from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, side_by_side, variant, with_weights

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# By version: the stem's channels and kernel, and the squeezed widths of the fire modules after each pooling.
_VERSIONS = {
    "1.0": (96, 7, [[16, 16, 32], [32, 48, 48, 64], [64]]),
    "1.1": (64, 3, [[16, 16], [32, 32], [48, 48, 64, 64]]),
}


class SqueezeNet(Classifier):
    """Eight fire modules. `version` is "1.0", or "1.1", which pools earlier and computes less."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_features(*variant("SqueezeNet version", _VERSIONS, version)))
            self.output = chain([*_rectified(classes, 1), nn.AvgPool2D(13), nn.Flatten()])


def _features(channels: int, kernel: int, stages: list[list[int]]) -> Iterator[HybridBlock]:
    yield from (nn.Conv2D(channels, kernel, strides=2), nn.Activation("relu"))
    for widths in stages:
        yield nn.MaxPool2D(3, strides=2, ceil_mode=True)
        yield from map(_fire, widths)
    yield nn.Dropout(0.5)


def _fire(width: int) -> HybridBlock:
    squeeze = chain(_rectified(width, 1))
    return chain([squeeze, side_by_side(chain(_rectified(4 * width, kernel)) for kernel in (1, 3))])


def _rectified(channels: int, kernel: int) -> list[HybridBlock]:
    return [nn.Conv2D(channels, kernel, padding=kernel // 2), nn.Activation("relu")]


@takes_device
def get_squeezenet(
    version: str, pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> SqueezeNet:
    """SqueezeNet "1.0" or "1.1". See `get_model` for the other arguments."""
    return with_weights(SqueezeNet(version, **kwargs), f"squeezenet{version}", pretrained, ctx, root)


def squeezenet1_0(**kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.0."""
    return get_squeezenet("1.0", **kwargs)


def squeezenet1_1(**kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.1."""
    return get_squeezenet("1.1", **kwargs)
