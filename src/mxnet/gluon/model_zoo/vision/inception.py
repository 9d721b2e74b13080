"""Inception v3 (Szegedy et al., 2016), for 299x299 images."""

from collections.abc import Iterator
from typing import Any

from ...._keywords import takes_device
from ... import nn
from ..._parameter import Contexts
from ...block import HybridBlock
from ..model_store import Folder
from ._parts import CPU, Classifier, chain, normalize_and_rectify, side_by_side, with_weights

__all__ = ["Inception3", "inception_v3"]

_POINT, _SQUARE = (1, 1), (3, 3)
_ROW, _COLUMN = (1, 7), (7, 1)


class Inception3(Classifier):
    """Modules of parallel branches with factorized convolutions, on grids of 35, 17 and 8."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(_features())
            self.output = nn.Dense(classes)


def _features() -> Iterator[HybridBlock]:
    yield from (_halving(32), _unpadded(32, 3), _same(64, _SQUARE), _max_pool())
    yield from (_same(80, _POINT), _unpadded(192, 3), _max_pool())
    for number, pooled_channels in enumerate((32, 64, 64), start=1):
        yield side_by_side(_grid35(pooled_channels), f"A{number}_")
    yield side_by_side(_from_grid35_to_17(), "B_")
    for number, inner_channels in enumerate((128, 160, 160, 192), start=1):
        yield side_by_side(_grid17(inner_channels), f"C{number}_")
    yield side_by_side(_from_grid17_to_8(), "D_")
    for number in (1, 2):
        yield side_by_side(_grid8(), f"E{number}_")
    yield from (nn.AvgPool2D(8), nn.Dropout(0.5))


def _grid35(pooled_channels: int) -> Iterator[HybridBlock]:
    yield chain([_same(64, _POINT)])
    yield chain([_same(48, _POINT), _same(64, (5, 5))])
    yield chain([_same(64, _POINT), _same(96, _SQUARE), _same(96, _SQUARE)])
    yield _smoothing_branch(pooled_channels)


def _from_grid35_to_17() -> Iterator[HybridBlock]:
    yield chain([_halving(384)])
    yield chain([_same(64, _POINT), _same(96, _SQUARE), _halving(96)])
    yield chain([_max_pool()])


def _grid17(inner: int) -> Iterator[HybridBlock]:
    for kernels in ([_POINT], [_POINT, _ROW, _COLUMN], [_POINT, _COLUMN, _ROW, _COLUMN, _ROW]):
        yield chain([*(_same(inner, kernel) for kernel in kernels[:-1]), _same(192, kernels[-1])])
    yield _smoothing_branch(192)


def _from_grid17_to_8() -> Iterator[HybridBlock]:
    yield chain([_same(192, _POINT), _halving(320)])
    yield chain([_same(192, _POINT), _same(192, _ROW), _same(192, _COLUMN), _halving(192)])
    yield chain([_max_pool()])


def _grid8() -> Iterator[HybridBlock]:
    def forked(trunk: list[HybridBlock]) -> HybridBlock:
        return chain([chain(trunk), side_by_side(chain([_same(384, kernel)]) for kernel in ((1, 3), (3, 1)))])

    yield chain([_same(320, _POINT)])
    yield forked([_same(384, _POINT)])
    yield forked([_same(448, _POINT), _same(384, _SQUARE)])
    yield _smoothing_branch(192)


def _smoothing_branch(channels: int) -> HybridBlock:
    return chain([nn.AvgPool2D(3, strides=1, padding=1), _same(channels, _POINT)])


def _max_pool() -> HybridBlock:
    return nn.MaxPool2D(3, strides=2)


def _unpadded(channels: int, kernel: Any, **options: Any) -> HybridBlock:
    return chain(
        [nn.Conv2D(channels, kernel, use_bias=False, **options), *normalize_and_rectify(epsilon=0.001)]
    )


def _same(channels: int, kernel: tuple[int, int]) -> HybridBlock:
    return _unpadded(channels, kernel, padding=(kernel[0] // 2, kernel[1] // 2))


def _halving(channels: int) -> HybridBlock:
    return _unpadded(channels, 3, strides=2)


def make_aux(classes: int) -> nn.HybridSequential:
    """The auxiliary classifier that training may attach to the grid of 17."""
    return chain(
        [nn.AvgPool2D(5, strides=3), _unpadded(128, 1), _unpadded(768, 5), nn.Flatten(), nn.Dense(classes)]
    )


@takes_device
def inception_v3(
    pretrained: bool = False, ctx: Contexts = CPU, root: Folder = None, **kwargs: Any
) -> Inception3:
    """Inception v3. See `get_model` for the arguments."""
    return with_weights(Inception3(**kwargs), "inceptionv3", pretrained, ctx, root)
