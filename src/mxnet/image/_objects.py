"""The labels of an image for detection.

An object is a row of (class, left, top, right, bottom, ...), in shares of the image's width and height.
"""

from typing import Any

import numpy as np

from mxnet._expect import expect

CORNERS = slice(1, 5)
_LEAST_WIDTH, _LARGEST_WIDTH = 5, 2**24  # float32 holds no larger one exactly


def header_and_objects(label: Any) -> tuple[np.ndarray, np.ndarray]:
    """The parts of a stored label, which starts with the widths of its header and of one object."""
    values = np.array(label, "float32").ravel()
    start, width = values[:2] if values.size > 1 else (0, 0)
    expect(
        2 <= start <= values.size
        and _LEAST_WIDTH <= width < _LARGEST_WIDTH
        and (values.size - int(start)) % int(width) == 0,
        f"its {values.size} labels, {values[:8].tolist()}, are no header followed by whole objects of at "
        f"least {_LEAST_WIDTH} numbers",
    )
    return values[: int(start)], values[int(start) :].reshape(-1, int(width))


def mirrored(objects: np.ndarray) -> np.ndarray:
    """The objects after their image's left and right are swapped."""
    moved = objects.copy()
    moved[:, [1, 3]] = 1 - objects[:, [3, 1]]
    return moved


def seen_through(objects: np.ndarray, window: tuple[int, ...], whole: tuple[int, int]) -> np.ndarray:
    """The objects in shares of `window`: (left, top, width, height) in an image of the size `whole`."""
    moved, in_pixels = objects.copy(), objects[:, CORNERS] * np.tile(whole, 2)
    moved[:, CORNERS] = (in_pixels - np.tile(window[:2], 2)) / np.tile(window[2:], 2)
    return moved


def clipped(objects: np.ndarray) -> np.ndarray:
    """The objects, cut to their image."""
    cut = objects.copy()
    cut[:, CORNERS] = objects[:, CORNERS].clip(0, 1)
    return cut


def areas(objects: np.ndarray) -> np.ndarray:
    """The area of each object's box, which is 0 if its corners are out of order."""
    return (objects[:, 3:5] - objects[:, 1:3]).clip(min=0).prod(axis=1)
