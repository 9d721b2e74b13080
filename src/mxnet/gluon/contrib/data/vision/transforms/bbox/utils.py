"""The geometry of boxes in NumPy. A row is (left, top, right, bottom), and may go on with labels.

A size is (width, height), and a crop is (left, top, width, height).
"""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError

Size = Sequence[int]
Bounds = tuple[float | None, float | None]

_SSD_CONSTRAINTS: tuple[Bounds, ...] = (*((least, None) for least in (0.1, 0.3, 0.5, 0.7, 0.9)), (None, 1))


def _mapped(bbox: np.ndarray, scale: Any, shift: Any) -> np.ndarray:
    if bbox.ndim != 2 or bbox.shape[1] < 4:
        raise InvalidValueError(f"Boxes must be rows of at least four numbers, but have shape {bbox.shape}.")
    result = bbox.astype(bbox.dtype if bbox.dtype.kind == "f" else float)
    result[:, :4] = result[:, :4] * np.tile(scale, 2) + np.tile(shift, 2)
    return result


def bbox_translate(bbox: np.ndarray, x_offset: float = 0, y_offset: float = 0) -> np.ndarray:
    """The boxes, moved."""
    return _mapped(bbox, (1, 1), (x_offset, y_offset))


def bbox_resize(bbox: np.ndarray, in_size: Size, out_size: Size) -> np.ndarray:
    """The boxes after their image is resized."""
    return _mapped(bbox, np.divide(out_size, in_size), (0, 0))


def bbox_flip(bbox: np.ndarray, size: Size, flip_x: bool = False, flip_y: bool = False) -> np.ndarray:
    """The boxes after their image is mirrored."""
    flips = np.array([flip_x, flip_y])
    result = _mapped(bbox, np.where(flips, -1, 1), flips * size)
    result[:, :4] = np.where(np.tile(flips, 2), result[:, [2, 3, 0, 1]], result[:, :4])
    return result


def bbox_crop(bbox: np.ndarray, crop_box: Any = None, allow_outside_center: bool = True) -> np.ndarray:
    """What is left of the boxes inside a crop, in its coordinates. None in the crop sets no limit."""
    left, top, width, height = (None,) * 4 if crop_box is None else crop_box
    result, extent = bbox_translate(bbox, -(left or 0), -(top or 0)), [width or math.inf, height or math.inf]
    centres = (result[:, :2] + result[:, 2:4]) / 2
    inside = allow_outside_center | ((centres >= 0) & (centres < extent)).all(axis=1)
    result[:, :4] = result[:, :4].clip(0, extent * 2)
    return result[inside & (result[:, 2:4] > result[:, :2]).all(axis=1)]


def bbox_iou(bbox_a: np.ndarray, bbox_b: np.ndarray, offset: float = 0) -> np.ndarray:
    """Intersection over union for every pair. `offset` is added to each width and height."""
    first, second = bbox_a[:, None, :4], bbox_b[None, :, :4]
    sides = np.minimum(first, second)[..., 2:] - np.maximum(first, second)[..., :2]
    common = np.where((sides > 0).all(axis=-1), (sides + offset).prod(axis=-1), 0)
    return common / (sum((x[..., 2:] - x[..., :2] + offset).prod(axis=-1) for x in (first, second)) - common)


def _corners(given: Any) -> tuple[np.ndarray, np.ndarray]:
    boxes = np.asarray(given)
    if boxes.shape[-1:] != (4,):
        raise InvalidValueError(f"A box must be four numbers, but the shape is {boxes.shape}.")
    return boxes[..., :2], boxes[..., 2:]


def _joined(like: Any, first: np.ndarray, second: np.ndarray) -> Any:
    boxes = np.concatenate([first, second], axis=-1)
    return boxes if isinstance(like, np.ndarray) else tuple(boxes.tolist())


def bbox_xywh_to_xyxy(xywh: Any) -> Any:
    """One box or an array of them, from corner and size to first and last pixel."""
    corner, size = _corners(xywh)
    return _joined(xywh, corner, corner + np.maximum(size - 1, 0))


def bbox_xyxy_to_xywh(xyxy: Any) -> Any:
    """The inverse of `bbox_xywh_to_xyxy`."""
    first, last = _corners(xyxy)
    return _joined(xyxy, first, last - first + 1)


def bbox_clip_xyxy(xyxy: Any, width: int, height: int) -> Any:
    """One box or an array of them, kept within the pixels of an image."""
    first, last = (corner.clip(0, (width - 1, height - 1)) for corner in _corners(xyxy))
    return _joined(xyxy, first, last)


def bbox_random_crop_with_constraints(
    bbox: np.ndarray,
    size: Size,
    min_scale: float = 0.3,
    max_scale: float = 1,
    max_aspect_ratio: float = 2,
    constraints: Sequence[Bounds] | None = None,
    max_trial: int = 50,
) -> tuple[np.ndarray, tuple[int, ...]]:
    """A random crop as SSD trains on, and the boxes whose centres it holds.

    One of `constraints`, the least and the greatest overlap with each box, is picked, or the whole image. So
    is another if `max_trial` crops do not meet it.
    """
    options = [None, *(_SSD_CONSTRAINTS if constraints is None else constraints)]
    for bounds in random.sample(options, len(options)):
        if bounds is None:
            break
        least, most = bounds[0] or 0, 1 if bounds[1] is None else bounds[1]
        for _ in range(max_trial):
            crop = _random_crop(size, random.uniform(min_scale, max_scale), max_aspect_ratio)
            overlaps = bbox_iou(bbox, np.array([[*crop[:2], crop[0] + crop[2], crop[1] + crop[3]]]))
            kept = bbox_crop(bbox, crop, allow_outside_center=False)
            if ((least <= overlaps) & (overlaps <= most)).all() and (len(kept) or not len(bbox)):
                return kept, crop
    return bbox, (0, 0, *size)


def _random_crop(size: Size, scale: float, max_aspect_ratio: float) -> tuple[int, ...]:
    widest = max(min(max_aspect_ratio, scale**-2), 1)  # beyond that, one side would not fit
    stretch = math.sqrt(random.uniform(1 / widest, widest))
    lengths = [
        min(max(int(whole * scale * share), 1), whole) for whole, share in zip(size, (stretch, 1 / stretch))
    ]
    return *(random.randint(0, whole - part) for whole, part in zip(size, lengths)), *lengths
