"""MobileNet (Howard et al., 2017) and MobileNetV2 (Sandler et al., 2018), for 224x224 images."""

from collections.abc import Iterator
from typing import Any

from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ..._tensors import Namespace, Tensor, operators
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, with_weights

__all__ = [
    "MobileNet",
    "MobileNetV2",
    "get_mobilenet",
    "get_mobilenet_v2",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
]

_STEM_CHANNELS = 32
# For each stage: its channels, its blocks, and the stride of the first one.
_V1_STAGES = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_V2_STAGES = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


class RELU6(HybridBlock):
    """Clips to the range from 0 to 6."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).clip(x, a_min=0, a_max=6, name="relu6")


class LinearBottleneck(HybridBlock):
    """Widens `t` times, filters each channel and narrows again. It adds its input if the shape is kept."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = (in_channels, stride) == (channels, 1)
        wide = t * in_channels
        with self.name_scope():
            layers = [*_normalized(wide), RELU6(), *_normalized(wide, 3, stride, groups=wide), RELU6()]
            self.out = chain(layers + _normalized(channels), prefix=None)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        y = self.out(x)
        return operators(F).elemwise_add(y, x) if self.use_shortcut else y


class MobileNet(Classifier):
    """Thirteen depthwise-separable convolutions, with all widths scaled by `multiplier`."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_v1_features(multiplier))
            self.output = nn.Dense(classes)


class MobileNetV2(Classifier):
    """Seventeen linear bottlenecks, with all widths scaled by `multiplier`."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_v2_features(multiplier), "features_")
            self.output = chain(_v2_output(classes), "output_")


def _normalized(channels: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> list[HybridBlock]:
    return [nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False), nn.BatchNorm()]


def _blocks(stages: list[tuple[int, int, int]], multiplier: float) -> Iterator[tuple[int, int, int]]:
    """Each block's input channels, output channels and stride."""
    width = int(_STEM_CHANNELS * multiplier)
    for channels, count, first_stride in stages:
        for stride in [first_stride] + [1] * (count - 1):
            previous, width = width, int(channels * multiplier)
            yield previous, width, stride


def _v1_features(multiplier: float) -> Iterator[HybridBlock]:
    yield from (*_normalized(int(_STEM_CHANNELS * multiplier), 3, 2), nn.Activation("relu"))
    for before, after, stride in _blocks(_V1_STAGES, multiplier):
        yield from (*_normalized(before, 3, stride, groups=before), nn.Activation("relu"))
        yield from (*_normalized(after), nn.Activation("relu"))
    yield from (nn.GlobalAvgPool2D(), nn.Flatten())


def _v2_features(multiplier: float) -> Iterator[HybridBlock]:
    yield from (*_normalized(int(_STEM_CHANNELS * multiplier), 3, 2), RELU6())
    for position, (before, after, stride) in enumerate(_blocks(_V2_STAGES, multiplier)):
        yield LinearBottleneck(before, after, 6 if position else 1, stride)
    yield from (*_normalized(int(1280 * max(multiplier, 1))), RELU6(), nn.GlobalAvgPool2D())


def _v2_output(classes: int) -> Iterator[HybridBlock]:
    yield from (nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


@takes_device
def get_mobilenet(
    multiplier: float, pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> MobileNet:
    """MobileNet with widths scaled by `multiplier`. See `get_model` for the other arguments."""
    return with_weights(
        MobileNet(multiplier, **kwargs), f"mobilenet{float(multiplier)}", pretrained, ctx, root
    )


@takes_device
def get_mobilenet_v2(
    multiplier: float, pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> MobileNetV2:
    """MobileNetV2 with widths scaled by `multiplier`. See `get_model` for the other arguments."""
    return with_weights(
        MobileNetV2(multiplier, **kwargs), f"mobilenetv2_{float(multiplier)}", pretrained, ctx, root
    )


def mobilenet1_0(**kwargs: Any) -> MobileNet:
    """MobileNet at width 1.0."""
    return get_mobilenet(1.0, **kwargs)


def mobilenet0_75(**kwargs: Any) -> MobileNet:
    """MobileNet at width 0.75."""
    return get_mobilenet(0.75, **kwargs)


def mobilenet0_5(**kwargs: Any) -> MobileNet:
    """MobileNet at width 0.5."""
    return get_mobilenet(0.5, **kwargs)


def mobilenet0_25(**kwargs: Any) -> MobileNet:
    """MobileNet at width 0.25."""
    return get_mobilenet(0.25, **kwargs)


def mobilenet_v2_1_0(**kwargs: Any) -> MobileNetV2:
    """MobileNetV2 at width 1.0."""
    return get_mobilenet_v2(1.0, **kwargs)


def mobilenet_v2_0_75(**kwargs: Any) -> MobileNetV2:
    """MobileNetV2 at width 0.75."""
    return get_mobilenet_v2(0.75, **kwargs)


def mobilenet_v2_0_5(**kwargs: Any) -> MobileNetV2:
    """MobileNetV2 at width 0.5."""
    return get_mobilenet_v2(0.5, **kwargs)


def mobilenet_v2_0_25(**kwargs: Any) -> MobileNetV2:
    """MobileNetV2 at width 0.25."""
    return get_mobilenet_v2(0.25, **kwargs)
