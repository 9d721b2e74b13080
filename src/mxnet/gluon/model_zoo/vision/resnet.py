"""ResNet (He et al., 2016), and its second version, which normalizes before each convolution."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from ...._expect import expect
from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ..._tensors import Namespace, Tensor, operators
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, imagenet_stem, normalize_and_rectify, variant, with_weights

__all__ = [
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "ResNetV1",
    "ResNetV2",
    "get_resnet",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
]

BlockType = Callable[..., HybridBlock]


def _conv3x3(channels: int, stride: int, in_channels: int) -> nn.Conv2D:
    return nn.Conv2D(channels, 3, stride, 1, use_bias=False, in_channels=in_channels)


def _conv1x1(channels: int, stride: int = 1, in_channels: int = 0) -> nn.Conv2D:
    return nn.Conv2D(channels, 1, stride, use_bias=False, in_channels=in_channels)


def _relu(F: Namespace, x: Tensor) -> Tensor:
    return operators(F).Activation(x, act_type="relu")


class _ResidualV1(HybridBlock):
    """`relu(body(x) + x)`. With `downsample`, a 1x1 convolution gives `x` the body's shape."""

    _body_layers: Callable[..., Iterator[HybridBlock]]

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.body = chain([*self._body_layers(channels, stride, in_channels), nn.BatchNorm()])
        self.downsample = (
            chain([_conv1x1(channels, stride, in_channels), nn.BatchNorm()]) if downsample else None
        )

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        y = self.body(x)
        shortcut = x if self.downsample is None else self.downsample(x)
        return _relu(F, self._join(y, shortcut))

    def _join(self, body: Tensor, shortcut: Tensor) -> Tensor:
        return body + shortcut


class BasicBlockV1(_ResidualV1):
    """A residual block of two 3x3 convolutions."""

    def _body_layers(self, channels: int, stride: int, in_channels: int) -> Iterator[HybridBlock]:
        yield from (_conv3x3(channels, stride, in_channels), *normalize_and_rectify())
        yield _conv3x3(channels, 1, channels)

    def _join(self, body: Tensor, shortcut: Tensor) -> Tensor:
        # The order of the operands sets the order of the nodes in an export.
        return shortcut + body


class BottleneckV1(_ResidualV1):
    """A residual block whose 3x3 convolution works on a quarter of the channels, between two 1x1."""

    def _body_layers(self, channels: int, stride: int, in_channels: int) -> Iterator[HybridBlock]:
        narrow = channels // 4
        yield from (nn.Conv2D(narrow, 1, stride), *normalize_and_rectify())
        yield from (_conv3x3(narrow, 1, narrow), *normalize_and_rectify())
        yield nn.Conv2D(channels, 1)


class _ResidualV2(HybridBlock):
    """Steps of `bnN`, ReLU and `convN`, plus the input, or `downsample` of the first ReLU's output."""

    _steps: int
    _convolutions: Callable[..., list[nn.Conv2D]]

    def __init__(
        self, channels: int, stride: int, downsample: bool = False, in_channels: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        convolutions = self._convolutions(channels, stride, in_channels)
        for step, convolution in enumerate(convolutions, start=1):
            setattr(self, f"bn{step}", nn.BatchNorm())
            setattr(self, f"conv{step}", convolution)
        self.downsample = _conv1x1(channels, stride, in_channels) if downsample else None

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        y = shortcut = x
        for step in range(1, self._steps + 1):
            y = _relu(F, getattr(self, f"bn{step}")(y))
            if step == 1 and self.downsample is not None:
                shortcut = self.downsample(y)
            y = getattr(self, f"conv{step}")(y)
        return y + shortcut


class BasicBlockV2(_ResidualV2):
    """A pre-activation residual block of two 3x3 convolutions."""

    _steps = 2

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        return [_conv3x3(channels, stride, in_channels), _conv3x3(channels, 1, channels)]


class BottleneckV2(_ResidualV2):
    """A pre-activation residual block whose 3x3 convolution works on a quarter of the channels."""

    _steps = 3

    def _convolutions(self, channels: int, stride: int, in_channels: int) -> list[nn.Conv2D]:
        narrow = channels // 4
        return [_conv1x1(narrow), _conv3x3(narrow, stride, narrow), _conv1x1(channels)]


class _ResNet(Classifier):
    _preactivated: bool

    def __init__(
        self,
        block: BlockType,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        expect(
            len(channels) == len(layers) + 1, "channels needs an entry for the stem and one for each stage."
        )
        with self.name_scope():
            self.features = chain(self._feature_layers(block, layers, channels, thumbnail))
            self.output = nn.Dense(classes, in_units=channels[-1])

    def _feature_layers(
        self, block: BlockType, depths: Sequence[int], channels: Sequence[int], thumbnail: bool
    ) -> Iterator[HybridBlock]:
        if self._preactivated:
            yield nn.BatchNorm(scale=False, center=False)
        yield from [_conv3x3(channels[0], 1, 0)] if thumbnail else imagenet_stem(channels[0])
        for stage, (depth, (before, after)) in enumerate(zip(depths, pairwise(channels)), start=1):
            yield self._make_layer(block, depth, after, min(stage, 2), stage, in_channels=before)
        if self._preactivated:
            yield from (*normalize_and_rectify(), nn.GlobalAvgPool2D(), nn.Flatten())
        else:
            yield nn.GlobalAvgPool2D()

    def _make_layer(
        self,
        block: BlockType,
        layers: int,
        channels: int,
        stride: int,
        stage_index: int,
        in_channels: int = 0,
    ) -> HybridBlock:
        def blocks() -> Iterator[HybridBlock]:
            reshapes = channels != in_channels or stride != 1
            yield block(channels, stride, reshapes, in_channels=in_channels, prefix="")
            yield from (block(channels, 1, False, in_channels=channels, prefix="") for _ in range(1, layers))

        return chain(blocks(), f"stage{stage_index}_")


class ResNetV1(_ResNet):
    """Stages of `layers` blocks of the class `block`. `channels` gives the stem's width, then each stage's.

    With `thumbnail` the stem does not shrink the image, which suits 32x32 inputs.
    """

    _preactivated = False


class ResNetV2(_ResNet):
    """ResNetV1's arguments, for pre-activation blocks. It also normalizes its input."""

    _preactivated = True


_BASIC_WIDTHS = [64, 64, 128, 256, 512]
_BOTTLENECK_WIDTHS = [64, 256, 512, 1024, 2048]

# By depth: the kind of block, the blocks in each stage, and the channels.
resnet_spec = {
    18: ("basic_block", [2, 2, 2, 2], _BASIC_WIDTHS),
    34: ("basic_block", [3, 4, 6, 3], _BASIC_WIDTHS),
    50: ("bottle_neck", [3, 4, 6, 3], _BOTTLENECK_WIDTHS),
    101: ("bottle_neck", [3, 4, 23, 3], _BOTTLENECK_WIDTHS),
    152: ("bottle_neck", [3, 8, 36, 3], _BOTTLENECK_WIDTHS),
}
resnet_net_versions: list[type[_ResNet]] = [ResNetV1, ResNetV2]
resnet_block_versions: list[dict[str, BlockType]] = [
    {"basic_block": BasicBlockV1, "bottle_neck": BottleneckV1},
    {"basic_block": BasicBlockV2, "bottle_neck": BottleneckV2},
]


@takes_device
def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Contexts = CPU,
    root: Folder = None,
    **kwargs: Any,
) -> Classifier:
    """ResNet version 1 or 2, of depth 18, 34, 50, 101 or 152. See `get_model` for the other arguments."""
    kind, depths, channels = variant("ResNet of depth", resnet_spec, num_layers)
    network_type = variant("ResNet version", dict(enumerate(resnet_net_versions, start=1)), version)
    network = network_type(resnet_block_versions[version - 1][kind], depths, channels, **kwargs)
    return with_weights(network, f"resnet{num_layers}_v{version}", pretrained, ctx, root)


def resnet18_v1(**kwargs: Any) -> Classifier:
    """ResNet-18."""
    return get_resnet(version=1, num_layers=18, **kwargs)


def resnet34_v1(**kwargs: Any) -> Classifier:
    """ResNet-34."""
    return get_resnet(version=1, num_layers=34, **kwargs)


def resnet50_v1(**kwargs: Any) -> Classifier:
    """ResNet-50."""
    return get_resnet(version=1, num_layers=50, **kwargs)


def resnet101_v1(**kwargs: Any) -> Classifier:
    """ResNet-101."""
    return get_resnet(version=1, num_layers=101, **kwargs)


def resnet152_v1(**kwargs: Any) -> Classifier:
    """ResNet-152."""
    return get_resnet(version=1, num_layers=152, **kwargs)


def resnet18_v2(**kwargs: Any) -> Classifier:
    """ResNet-18 with pre-activation."""
    return get_resnet(version=2, num_layers=18, **kwargs)


def resnet34_v2(**kwargs: Any) -> Classifier:
    """ResNet-34 with pre-activation."""
    return get_resnet(version=2, num_layers=34, **kwargs)


def resnet50_v2(**kwargs: Any) -> Classifier:
    """ResNet-50 with pre-activation."""
    return get_resnet(version=2, num_layers=50, **kwargs)


def resnet101_v2(**kwargs: Any) -> Classifier:
    """ResNet-101 with pre-activation."""
    return get_resnet(version=2, num_layers=101, **kwargs)


def resnet152_v2(**kwargs: Any) -> Classifier:
    """ResNet-152 with pre-activation."""
    return get_resnet(version=2, num_layers=152, **kwargs)
