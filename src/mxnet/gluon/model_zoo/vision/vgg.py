"""VGG (Simonyan and Zisserman, 2015), for 224x224 images."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...._expect import expect
from ...._keywords import takes_device
from ....initializer import Xavier
from ... import nn
from ..._parameter import Contexts
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, normalize_and_rectify, variant, with_weights

__all__ = [
    "VGG",
    "get_vgg",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]

# By depth: the convolutions in each stage, and their channels.
vgg_spec = {
    depth: ([early] * 2 + [late] * 3, [64, 128, 256, 512, 512])
    for depth, early, late in [(11, 1, 2), (13, 2, 2), (16, 2, 3), (19, 2, 4)]
}


class VGG(Classifier):
    """Stages of `layers` 3x3 convolutions with `filters` channels, each pooled, then three dense layers."""

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        expect(len(layers) == len(filters), "layers and filters each need one entry per stage.")
        with self.name_scope():
            self.features = chain(_features(layers, filters, batch_norm))
            self.output = nn.Dense(classes, weight_initializer="normal")


def _features(depths: Sequence[int], widths: Sequence[int], batch_norm: bool) -> Iterator[HybridBlock]:
    he_normal = Xavier(rnd_type="gaussian", factor_type="out", magnitude=2)
    for depth, channels in zip(depths, widths):
        for _ in range(depth):
            yield nn.Conv2D(channels, 3, padding=1, weight_initializer=he_normal)
            yield from normalize_and_rectify() if batch_norm else [nn.Activation("relu")]
        yield nn.MaxPool2D(2)
    for _ in range(2):
        yield from (nn.Dense(4096, activation="relu", weight_initializer="normal"), nn.Dropout(0.5))


@takes_device
def get_vgg(
    num_layers: int, pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> VGG:
    """VGG of depth 11, 13, 16 or 19. See `get_model` for the other arguments."""
    network = VGG(*variant("VGG of depth", vgg_spec, num_layers), **kwargs)
    name = f"vgg{num_layers}_bn" if kwargs.get("batch_norm") else f"vgg{num_layers}"
    return with_weights(network, name, pretrained, ctx, root)


def _with_batch_norm(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"batch_norm": True}


def vgg11(**kwargs: Any) -> VGG:
    """VGG-11."""
    return get_vgg(11, **kwargs)


def vgg13(**kwargs: Any) -> VGG:
    """VGG-13."""
    return get_vgg(13, **kwargs)


def vgg16(**kwargs: Any) -> VGG:
    """VGG-16."""
    return get_vgg(16, **kwargs)


def vgg19(**kwargs: Any) -> VGG:
    """VGG-19."""
    return get_vgg(19, **kwargs)


def vgg11_bn(**kwargs: Any) -> VGG:
    """VGG-11 with BatchNorm."""
    return get_vgg(11, **_with_batch_norm(kwargs))


def vgg13_bn(**kwargs: Any) -> VGG:
    """VGG-13 with BatchNorm."""
    return get_vgg(13, **_with_batch_norm(kwargs))


def vgg16_bn(**kwargs: Any) -> VGG:
    """VGG-16 with BatchNorm."""
    return get_vgg(16, **_with_batch_norm(kwargs))


def vgg19_bn(**kwargs: Any) -> VGG:
    """VGG-19 with BatchNorm."""
    return get_vgg(19, **_with_batch_norm(kwargs))
