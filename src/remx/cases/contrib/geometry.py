"""Boxes to test with, and plain statements of overlap, suppression and matching."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


def scattered(*shape: int, seed: int = 0, reach: float = 0.6) -> Any:
    """Corner boxes, exact in float16. They are the same for every run, since results jump with them."""
    random = np.random.default_rng(seed)
    origins, sizes = random.uniform(0, reach, (*shape, 2)), random.uniform(0.15, 0.4, (*shape, 2))
    return np.round(np.concatenate([origins, origins + sizes], -1) * 128) / 128


def distinct(*shape: int, seed: int = 0) -> Any:
    """Up to a thousand scores in (0, 1) that differ even in float16."""
    size = int(np.prod(shape))
    return (np.random.default_rng(seed).permutation(size).reshape(shape) + 0.37) / size


def corners(box: Any) -> Any:
    x, y, width, height = box
    return np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def centred(box: Any) -> Any:
    left, top, right, bottom = box
    return np.array([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top])


def overlap(a: Any, b: Any) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0
    return width * height / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height)


def suppress(ranked: Iterable[Any], clash: Callable[[Any, Any], bool]) -> list[Any]:
    kept: list[Any] = []
    for item in ranked:
        if not any(clash(item, better) for better in kept):
            kept.append(item)
    return kept


def match(scores: Any, threshold: float) -> list[tuple[int, int]]:
    """Greedy (row, column) pairs, best first."""
    pairs = sorted(
        (pair for pair in np.ndindex(scores.shape) if scores[pair] > threshold), key=lambda p: -scores[p]
    )
    return suppress(pairs, lambda a, b: a[0] == b[0] or a[1] == b[1])


def encode(box: Any, anchor: Any) -> Any:
    (x, y, width, height), (ax, ay, aw, ah) = centred(box), centred(anchor)
    return np.array([(x - ax) / aw, (y - ay) / ah, np.log(width / aw), np.log(height / ah)])


def decode(offsets: Any, anchor: Any) -> Any:
    x, y, width, height = centred(anchor)
    return corners([x + offsets[0] * width, y + offsets[1] * height, *np.exp(offsets[2:]) * (width, height)])
