"""AlexNet (Krizhevsky, 2014), for 224x224 images."""

from collections.abc import Iterator
from typing import Any

from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, with_weights

__all__ = ["AlexNet", "alexnet"]

# Channels, kernel, stride, padding, and whether pooling follows.
_CONVOLUTIONS = [
    (64, 11, 4, 2, True),
    (192, 5, 1, 2, True),
    (384, 3, 1, 1, False),
    (256, 3, 1, 1, False),
    (256, 3, 1, 1, True),
]


class AlexNet(Classifier):
    """Five convolutions and three dense layers."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_features())
            self.output = nn.Dense(classes)


def _features() -> Iterator[HybridBlock]:
    for channels, kernel, stride, padding, pooled in _CONVOLUTIONS:
        yield nn.Conv2D(channels, kernel, stride, padding, activation="relu")
        if pooled:
            yield nn.MaxPool2D(3, strides=2)
    yield nn.Flatten()
    for _ in range(2):
        yield nn.Dense(4096, activation="relu")
        yield nn.Dropout(0.5)


@takes_device
def alexnet(pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any) -> AlexNet:
    """AlexNet. See `get_model` for the arguments."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained, ctx, root)
