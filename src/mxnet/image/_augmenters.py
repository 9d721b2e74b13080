"""Augmenters: callables that change an image of (height, width, channels), mostly at random.

Those that change colours expect floats. None writes into the array that it is given.
"""

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.image import _functions as functions
from mxnet.image._colours import EIGENVALUES, EIGENVECTORS, LUMA, RGB_TO_YIQ, YIQ_TO_RGB, mean_and_deviation
from mxnet.image._geometry import Size
from mxnet.ndarray import NDArray
from remx.core import dtypes

__all__ = [
    "Augmenter", "BrightnessJitterAug", "CastAug", "CenterCropAug", "ColorJitterAug", "ColorNormalizeAug",
    "ContrastJitterAug", "CreateAugmenter", "ForceResizeAug", "HorizontalFlipAug", "HueJitterAug",
    "LightingAug", "RandomCropAug", "RandomGrayAug", "RandomOrderAug", "RandomSizedCropAug", "ResizeAug",
    "SaturationJitterAug", "SequentialAug",
]  # fmt: skip


class Described:
    """An object that remembers its settings, and can list them."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _remember(self, **settings: Any) -> None:
        Described.__init__(self, **settings)
        vars(self).update(settings)

    def dumps(self) -> Any:
        """JSON text with the name of the class and its settings."""
        name = type(self).__name__.lower()
        return json.dumps([name, self._kwargs], default=lambda value: np.asarray(value).tolist())


class Augmenter(Described):
    """The base of augmenters. Subclasses define `__call__`, and pass their settings to the constructor."""

    def __call__(self, src: NDArray) -> NDArray:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")


class _Group(Augmenter):
    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = ts

    def _order(self) -> Sequence[Augmenter]:
        return self.ts

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [member.dumps() for member in self.ts]]

    def __call__(self, src: NDArray) -> NDArray:
        for member in self._order():
            src = member(src)
        return src


class SequentialAug(_Group):
    """Applies the augmenters `ts` in order."""


class RandomOrderAug(_Group):
    """Applies the augmenters `ts` in a random order."""

    def _order(self) -> Sequence[Augmenter]:
        return random.sample(self.ts, len(self.ts))


class _Sized(Augmenter):
    size: Any
    interp: int

    def __init__(self, size: Any, interp: int = 2) -> None:
        self._remember(size=size, interp=interp)


class ResizeAug(_Sized):
    """Scales the shorter side to `size`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Resizes to `size`, (width, height), whatever the image's proportions."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.resized(src, self.size, self.interp)


class RandomCropAug(_Sized):
    """See `random_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_Sized):
    """See `center_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(_Sized):
    """See `random_size_crop`."""

    area: Any
    ratio: Any

    def __init__(self, size: Size, area: Any, ratio: Any, interp: int = 2, **kwargs: Any) -> None:
        self._remember(size=size, area=functions.area_argument(area, kwargs), ratio=ratio, interp=interp)

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


def _beside(src: NDArray, values: Any) -> NDArray:
    return nd.array(values, ctx=src.context, dtype=src.dtype)


def _recoloured(src: NDArray, matrix: np.ndarray) -> NDArray:
    """`matrix` times each pixel."""
    floats = src if np.issubdtype(src.dtype, np.floating) else src.astype("float32")
    return nd.dot(floats, _beside(floats, matrix.T))


def _factor(spread: float) -> float:
    return 1 + random.uniform(-spread, spread)


class BrightnessJitterAug(Augmenter):
    """Multiplies by a factor within `brightness` of 1."""

    brightness: float

    def __init__(self, brightness: float) -> None:
        self._remember(brightness=brightness)

    def __call__(self, src: NDArray) -> NDArray:
        return src * _factor(self.brightness)


class ContrastJitterAug(Augmenter):
    """Scales each value's distance from the image's mean grey by a factor within `contrast` of 1."""

    contrast: float

    def __init__(self, contrast: float) -> None:
        self._remember(contrast=contrast)

    def __call__(self, src: NDArray) -> NDArray:
        grey = _recoloured(src, LUMA[None]).mean()
        return grey + (src.astype(grey.dtype, copy=False) - grey) * _factor(self.contrast)


class SaturationJitterAug(Augmenter):
    """Scales each pixel's distance from its own grey by a factor within `saturation` of 1."""

    saturation: float

    def __init__(self, saturation: float) -> None:
        self._remember(saturation=saturation)

    def __call__(self, src: NDArray) -> NDArray:
        return _recoloured(src, LUMA + (np.eye(3) - LUMA) * _factor(self.saturation))


class HueJitterAug(Augmenter):
    """Turns the colours about the grey axis of YIQ, by up to `hue` half turns."""

    hue: float

    def __init__(self, hue: float) -> None:
        self._remember(hue=hue)

    def __call__(self, src: NDArray) -> NDArray:
        angle = random.uniform(-self.hue, self.hue) * np.pi
        turn = np.eye(3)
        turn[1:, 1:] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        return _recoloured(src, YIQ_TO_RGB @ turn @ RGB_TO_YIQ)


class ColorJitterAug(RandomOrderAug):
    """Jitters brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        spreads = {
            BrightnessJitterAug: brightness,
            ContrastJitterAug: contrast,
            SaturationJitterAug: saturation,
        }
        super().__init__([kind(spread) for kind, spread in spreads.items() if spread > 0])


class LightingAug(Augmenter):
    """Adds `eigvec @ (eigval * noise)` to each pixel, where the noise has the deviation `alphastd`."""

    alphastd: float
    eigval: Any
    eigvec: Any

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        self._remember(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def __call__(self, src: NDArray) -> NDArray:
        weights = np.asarray(self.eigval) * np.random.normal(0, self.alphastd, 3)
        return src + _beside(src, np.asarray(self.eigvec) @ weights)


class ColorNormalizeAug(Augmenter):
    """(src - mean) / std, where either may be None."""

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)
        self.mean, self.std = (None if values is None else nd.array(values) for values in (mean, std))

    def __call__(self, src: NDArray) -> NDArray:
        return functions.color_normalize(src.copy(), self.mean, self.std)


class _Occasional(Augmenter):
    p: float

    def __init__(self, p: float) -> None:
        self._remember(p=p)


class RandomGrayAug(_Occasional):
    """Turns the image grey, in three equal channels, with probability `p`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _recoloured(src, np.tile([0.21, 0.72, 0.07], (3, 1))) if random.random() < self.p else src


class HorizontalFlipAug(_Occasional):
    """Swaps left and right with probability `p`."""

    def __call__(self, src: NDArray) -> NDArray:
        return src.flip(axis=1) if random.random() < self.p else src


class CastAug(Augmenter):
    """Converts to the dtype `typ`."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=dtypes.name(dtypes.parse(typ)))
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


def colour_steps(
    jitter: tuple[float, float, float], hue: float, pca_noise: float, rand_gray: float, mean: Any, std: Any
) -> list[Augmenter]:
    """What follows the changes of geometry: the cast to floats, random colours and normalisation."""
    mean, std = mean_and_deviation(mean, std)
    optional = [
        (any(jitter), ColorJitterAug(*jitter)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, EIGENVALUES, EIGENVECTORS)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [CastAug(), *(step for wanted, step in optional if wanted)]


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual augmenters for classification, which end at `data_shape`: (channels, height, width).

    They resize the shorter side, crop, mirror, cast, change colours and normalise. True as `mean` or `std`
    stands for ImageNet's.
    """
    expect(rand_crop or not rand_resize, "rand_resize needs rand_crop")
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    return [
        *([ResizeAug(resize, inter_method)] if resize > 0 else []),
        RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method) if rand_resize else crop,
        *([HorizontalFlipAug(0.5)] if rand_mirror else []),
        *colour_steps((brightness, contrast, saturation), hue, pca_noise, rand_gray, mean, std),
    ]
