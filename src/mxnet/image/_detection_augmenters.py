"""Augmenters for detection: they take and give an image and its objects.

Objects are rows of (class, left, top, right, bottom, ...), in fractions of the image's width and height.
"""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxnet._expect import expect
from mxnet.image._augmenters import Augmenter, Described, ForceResizeAug, ResizeAug, colour_steps
from mxnet.image._functions import copyMakeBorder, fixed_crop
from mxnet.image._geometry import Size, anywhere, size_of
from mxnet.image._objects import areas, clipped, mirrored, seen_through
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidTypeError, InvalidValueError

__all__ = [
    "CreateDetAugmenter", "CreateMultiRandCropAugmenter", "DetAugmenter", "DetBorrowAug",
    "DetHorizontalFlipAug", "DetRandomCropAug", "DetRandomPadAug", "DetRandomSelectAug",
]  # fmt: skip

Labelled = tuple[NDArray, np.ndarray]


class DetAugmenter(Described):
    """The base of detection augmenters. Subclasses define `__call__`."""

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")


class DetBorrowAug(DetAugmenter):
    """Applies an `Augmenter` that leaves the objects where they are."""

    def __init__(self, augmenter: Augmenter) -> None:
        if not isinstance(augmenter, Augmenter):
            raise InvalidTypeError(f"DetBorrowAug takes an Augmenter, got {type(augmenter).__name__}")
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of `aug_list`, or, with probability `skip_prob`, none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        super().__init__()
        self.aug_list = aug_list if isinstance(aug_list, list | tuple) else [aug_list]
        self.skip_prob = skip_prob if self.aug_list else 1
        if not all(isinstance(choice, DetAugmenter) for choice in self.aug_list):
            raise InvalidValueError("DetRandomSelectAug chooses among DetAugmenters only")

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [choice.dumps() for choice in self.aug_list]]

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        return (src, label) if random.random() < self.skip_prob else random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Swaps left and right with probability `p`."""

    p: float

    def __init__(self, p: float) -> None:
        self._remember(p=p)

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        return (src.flip(axis=1), mirrored(label)) if random.random() < self.p else (src, label)


def _range(name: str, given: Any) -> Any:
    low, high = given if isinstance(given, list | tuple) else (given, given)
    if not 0 <= low <= high or high == 0:
        raise InvalidValueError(f"{name} must be a rising range of positive numbers, got {given}")
    return low, high


class _Reframing(DetAugmenter):
    aspect_ratio_range: tuple[float, float]
    area_range: tuple[float, float]
    max_attempts: int

    def _sizes(self, whole: Size, enlarge: bool) -> Iterator[Size]:
        """Random sizes within the ranges that hold the image, or that fit into it."""
        area = whole[0] * whole[1]
        for _ in range(self.max_attempts):
            ratio = random.uniform(*self.aspect_ratio_range)
            low, high = (math.sqrt(share * area / ratio) for share in self.area_range)
            limits = whole[1], whole[0] / ratio
            low, high = (max(low, *limits), high) if enlarge else (max(low, 1), min(high, *limits))
            if math.ceil(low) <= high:
                height = random.randint(math.ceil(low), math.floor(high))
                yield max(round(height * ratio), 1), height


class DetRandomCropAug(_Reframing):
    """Crops at random, within ranges of width / height and of the share of the area.

    Each object that the crop touches must show by more than `min_object_covered`. Those that show by no more
    than `min_eject_coverage` are dropped. If `max_attempts` find no such crop, nothing changes.
    """

    min_object_covered: float
    min_eject_coverage: float

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        self._remember(
            min_object_covered=min_object_covered,
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            min_eject_coverage=min_eject_coverage,
            max_attempts=max_attempts,
        )

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        whole = size_of(src)
        for size in self._sizes(whole, enlarge=False):
            window = anywhere(whole, size, random)
            moved = seen_through(label, window, whole)
            full, moved = areas(moved), clipped(moved)
            shown = areas(moved) / np.where(full > 0, full, 1)
            kept = shown > self.min_eject_coverage
            if kept.any() and (shown[shown > 0] > self.min_object_covered).all():
                return fixed_crop(src, *window), moved[kept]
        return src, label


class DetRandomPadAug(_Reframing):
    """Puts the image anywhere on a canvas of the colour `pad_val`, with `area_range` times its area."""

    pad_val: tuple[float, ...]

    def __init__(
        self,
        aspect_ratio_range: Any = (0.75, 1.33),
        area_range: Any = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Any = (128, 128, 128),
    ) -> None:
        self._remember(
            aspect_ratio_range=_range("aspect_ratio_range", aspect_ratio_range),
            area_range=_range("area_range", area_range),
            max_attempts=max_attempts,
            pad_val=tuple(pad_val) if np.ndim(pad_val) else (pad_val,) * 3,
        )

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        whole = size_of(src)
        canvas = next(self._sizes(whole, enlarge=True), None)
        if canvas is None:
            return src, label
        left, top, width, height = anywhere(canvas, whole, random)
        bottom, right = canvas[1] - height - top, canvas[0] - width - left
        padded = copyMakeBorder(src, top, bottom, left, right, values=self.pad_val)
        return padded, seen_through(label, (-left, -top, *canvas), whole)


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """A choice among `DetRandomCropAug`s. A setting that is a list has one value for each of them."""
    settings = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    columns = [setting if isinstance(setting, list) else [setting] for setting in settings]
    count = max(map(len, columns))
    expect(all(len(column) in (1, count) for column in columns), "the lists of settings differ in length")
    crops = [DetRandomCropAug(*(column[row % len(column)] for column in columns)) for row in range(count)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = (0.75, 1.33),
    area_range: Any = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Any = (127, 127, 127),
) -> list[DetAugmenter]:
    """As `CreateAugmenter`, for detection. `rand_crop` and `rand_pad` are probabilities."""
    steps: list[DetAugmenter] = [DetBorrowAug(ResizeAug(resize, inter_method))] if resize > 0 else []
    if rand_crop > 0:
        limits = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
        steps.append(CreateMultiRandCropAugmenter(*limits, 1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        padding = DetRandomPadAug(aspect_ratio_range, (1.0, max(area_range[1], 1.0)), max_attempts, pad_val)
        steps.append(DetRandomSelectAug(padding, 1 - rand_pad))
    fit = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    colours = colour_steps((brightness, contrast, saturation), hue, pca_noise, rand_gray, mean, std)
    return steps + [DetBorrowAug(step) for step in (fit, *colours)]
