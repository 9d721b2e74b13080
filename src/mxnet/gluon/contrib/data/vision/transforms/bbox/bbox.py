"""Blocks that take an image of (height, width, channels) and its boxes, and change both alike."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet import ndarray
from mxnet._expect import expect
from mxnet.gluon._tensors import Tensor, in_current_mode, operators
from mxnet.gluon.block import Block
from mxnet.image._functions import resized
from mxnet.image._interpolation import RANDOM

from . import utils

__all__ = [
    "ImageBboxCrop",
    "ImageBboxRandomCropWithConstraints",
    "ImageBboxRandomExpand",
    "ImageBboxRandomFlipLeftRight",
    "ImageBboxResize",
]


class _WithBoxes(Block):
    def __init__(self, p: float = 1) -> None:
        super().__init__()
        self.p = p

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        raise NotImplementedError

    def forward(self, img: Tensor, bbox: Tensor) -> tuple[Tensor, Tensor]:
        if random.random() >= self.p:
            return img, bbox
        img, boxes = self._change(img, bbox.asnumpy(), (img.shape[1], img.shape[0]))
        return img, in_current_mode(ndarray.array(boxes, bbox.ctx, boxes.dtype))


def _cropped(img: Tensor, crop: Sequence[int]) -> Tensor:
    return operators(ndarray).image.crop(img, **dict(zip(("x", "y", "width", "height"), crop)))


class ImageBboxRandomFlipLeftRight(_WithBoxes):
    """Swaps left and right, with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p)

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        return operators(ndarray).image.flip_left_right(img), utils.bbox_flip(boxes, size, flip_x=True)


class ImageBboxCrop(_WithBoxes):
    """Cuts out `crop`, which is (left, top, width, height). An image too small for it stays whole."""

    def __init__(self, crop: Sequence[int], allow_outside_center: bool = False) -> None:
        expect(
            len(crop) == 4 and min(crop[:2]) >= 0 and min(crop[2:]) > 0,
            f"ImageBboxCrop: crop must be a corner and a size, got {crop}.",
        )
        super().__init__()
        self._crop, self._allow_outside_center = crop, allow_outside_center

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        if (np.add(self._crop[:2], self._crop[2:]) > size).any():
            return img, boxes
        return _cropped(img, self._crop), utils.bbox_crop(boxes, self._crop, self._allow_outside_center)


class ImageBboxRandomCropWithConstraints(_WithBoxes):
    """With probability `p`, takes a crop from `utils.bbox_random_crop_with_constraints`."""

    def __init__(
        self,
        p: float = 0.5,
        min_scale: float = 0.3,
        max_scale: float = 1,
        max_aspect_ratio: float = 2,
        constraints: Any = None,
        max_trial: int = 50,
    ) -> None:
        super().__init__(p)
        self._args = min_scale, max_scale, max_aspect_ratio, constraints, max_trial

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        kept, crop = utils.bbox_random_crop_with_constraints(boxes, size, *self._args)
        return _cropped(img, crop), kept


class ImageBboxRandomExpand(_WithBoxes):
    """With probability `p`, puts the image on a canvas of `fill`, up to `max_ratio` times as long."""

    def __init__(self, p: float = 0.5, max_ratio: float = 4, fill: Any = 0, keep_ratio: bool = True) -> None:
        super().__init__(p if max_ratio > 1 else 0)
        self._max_ratio, self._fill, self._keep_ratio = max_ratio, fill, keep_ratio

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        across, down = random.uniform(1, self._max_ratio), random.uniform(1, self._max_ratio)
        spare = [int(n * ratio) - n for n, ratio in zip(size, (across, across if self._keep_ratio else down))]
        left, top = (random.randint(0, room) for room in spare)
        borders = {"left": left, "right": spare[0] - left, "top": top, "bot": spare[1] - top}
        colour = np.broadcast_to(self._fill, img.shape[2]).tolist()
        canvas = operators(ndarray)._internal._cvcopyMakeBorder(img, **borders, values=colour)
        return canvas, utils.bbox_translate(boxes, left, top)


class ImageBboxResize(_WithBoxes):
    """Resizes to `width` by `height`. With `interp=-1`, the interpolation is drawn for each image."""

    def __init__(self, width: int, height: int, interp: int = 1) -> None:
        super().__init__()
        self._size, self._interp = (width, height), interp

    def _change(self, img: Tensor, boxes: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, np.ndarray]:
        interp = RANDOM if self._interp == -1 else self._interp
        return resized(img, self._size, interp), utils.bbox_resize(boxes, size, self._size)
