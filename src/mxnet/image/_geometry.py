"""Sizes and parts of images, in pixels. `draws` is the module `random`, or a generator of it."""

import math
from typing import Any

from remx.core.errors import InvalidValueError

Size = tuple[int, int]  # width, height
Box = tuple[int, int, int, int]  # left, top, width, height

_CROP_ATTEMPTS = 10


def size_of(image: Any) -> Size:
    """The size of an array of (height, width, channels)."""
    if len(image.shape) != 3 or 0 in image.shape:
        raise InvalidValueError(f"expected an image of (height, width, channels), got shape {image.shape}")
    return image.shape[1], image.shape[0]


def scale_down(src_size: Size, size: Size) -> Size:
    """`size`, shrunk in proportion if it does not fit into `src_size`."""
    fitted: list[float] = list(size)
    for axis in (1, 0):
        if fitted[axis] > src_size[axis]:
            fitted[1 - axis] = fitted[1 - axis] * src_size[axis] / fitted[axis]
            fitted[axis] = src_size[axis]
    return int(fitted[0]), int(fitted[1])


def with_shorter_side(size: Size, length: int) -> Size:
    """`size`, scaled in proportion so that its shorter side is `length`."""
    return size[0] * length // min(size), size[1] * length // min(size)


def centred(whole: Size, part: Size) -> Box:
    """`part` in the middle of `whole`."""
    return (whole[0] - part[0]) // 2, (whole[1] - part[1]) // 2, *part


def anywhere(whole: Size, part: Size, draws: Any) -> Box:
    """`part` at a random place in `whole`."""
    return draws.randint(0, whole[0] - part[0]), draws.randint(0, whole[1] - part[1]), *part


def random_box(whole: Size, size: Size, area: Any, ratio: Any, draws: Any) -> Box:
    """A box within the ranges `area` and `ratio`, or a central one shaped like `size` if none is found."""
    for _ in range(_CROP_ATTEMPTS):
        pixels = draws.uniform(*area) * whole[0] * whole[1]
        aspect = math.exp(draws.uniform(*map(math.log, ratio)))
        part = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < part[0] <= whole[0] and 0 < part[1] <= whole[1]:
            return anywhere(whole, part, draws)
    return centred(whole, scale_down(whole, size))
