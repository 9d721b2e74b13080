"""Resizing."""

from fractions import Fraction
from math import floor
from typing import Any

import numpy as np

from remx.cases.image.pixels import PIXEL_TYPES, TRUE_GRADIENT, picture
from remx.cases.model import case, sample


def _kernel(interp: int, distance: float) -> Any:
    if interp == 1:
        return max(1 - distance, 0)
    if interp == 4:
        return np.sinc(distance) * np.sinc(distance / 4) * (distance < 4)
    return np.polyval([1.25, -2.25, 0, 1] if distance < 1 else [-0.75, 3.75, -6, 3], distance) * (
        distance < 2
    )


def _matrix(source: int, target: int, interp: int, shrinks: bool) -> Any:
    matrix = np.zeros((target, source))
    scale = Fraction(source, target)
    for new in range(target):
        start = new * scale
        spill = max(new + 1 - (floor(start) + 1) / scale, Fraction(0)) % 1
        for old in range(-5, source + 5):
            weight: Any
            if interp == 0:
                weight = old == floor(start)
            elif interp == 3 and shrinks:
                weight = max(min(start + scale, Fraction(old + 1)) - max(start, Fraction(old)), 0)
            elif interp == 3:
                weight = {0: 1 - spill, 1: spill}.get(old - floor(start), 0)
            else:
                weight = _kernel(interp, float(abs(start + (scale - 1) / 2 - old)))
            matrix[new, min(max(old, 0), source - 1)] += float(weight)
    return matrix / matrix.sum(1, keepdims=True)


def resized(x: Any, w: int, h: int, interp: int = 1) -> Any:
    height, width = x.shape[-3:-1]
    shrinks = h <= height and w <= width
    return np.einsum(
        "ai,bj,...ijc->...abc", _matrix(height, h, interp, shrinks), _matrix(width, w, interp, shrinks), x
    )


def _by_size(x: Any, size: Any, keep_ratio: bool = False, interp: int = 1) -> Any:
    if isinstance(size, int):
        sides = np.array([x.shape[-2], x.shape[-3]])
        size = (sides * size // sides.min()).tolist() if keep_ratio else (size, size)
    return resized(x, size[0], size[1], interp)


def _case(name: str, exact: Any, samples: Any, refused: Any) -> None:
    def within_a_level(outputs: Any, x: Any, **attrs: Any) -> None:
        np.testing.assert_allclose(outputs[0], exact(x, **attrs).clip(0, 255), rtol=0, atol=1 + 1e-9)

    case(
        name,
        lambda x, **attrs: exact(x, **attrs) if x.dtype.kind == "f" or attrs.get("interp") == 0 else None,
        samples=samples,
        refused=refused,
        dtypes=PIXEL_TYPES,
        verify=within_a_level,
    )


_case(
    "_cvimresize",
    resized,
    [
        *(
            sample(picture(5, 7, 3), w=w, h=h, interp=i)
            for i in range(5)
            for w, h in [(3, 2), (11, 8), (2, 9)]
        ),
        sample(picture(4, 6, 1), w=3, h=2, interp=3),
        sample(picture(1, 1, 4), w=2, h=3),
        sample((2, 3, 1), w=4, h=3, interp=2).but(differs=TRUE_GRADIENT),
    ],
    [
        sample((2, 3), w=2, h=2),
        sample((2, 3, 1), w=0, h=2),
        sample((2, 3, 1), w=2, h=2, interp=9),
        sample((0, 3, 1), w=2, h=2),
    ],
)
_case(
    "_image_resize",
    _by_size,
    [
        *(sample(picture(2, 3, 5, 3), size=(4, 7), interp=interp) for interp in range(5)),
        sample(picture(3, 5, 1), size=4),
        sample(picture(3, 5, 3), size=4, keep_ratio=True),
        sample(picture(2, 5, 3, 3), size=2, keep_ratio=True),
        sample(picture(3, 5, 3), size=(5, 3)),
        sample((2, 3, 1), size=4).but(differs=TRUE_GRADIENT),
        sample(picture(0, 2, 3, 1), size=4),
    ],
    [
        sample((2, 3), size=2),
        sample((2, 3, 1)),
        sample((2, 3, 1), size=(1, 2, 3)),
        sample((2, 3, 1), size=-1),
    ],
)
