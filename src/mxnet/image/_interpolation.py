"""OpenCV's numbers for the ways to resize, and the two that MXNet adds to choose among them."""

import random
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
AUTOMATIC, RANDOM = 9, 10


def check_method(interp: int) -> None:
    """Raise `ValueError` unless `interp` is one of the seven."""
    if interp not in (NEAREST, LINEAR, CUBIC, AREA, LANCZOS, AUTOMATIC, RANDOM):
        raise InvalidValueError(f"the interpolation method must be 0 to 4, 9 or 10, but is {interp!r}")


def drawn_method(interp: int, draws: Any = random) -> int:
    """`interp`, or for `RANDOM` any of OpenCV's."""
    check_method(interp)
    return draws.randint(NEAREST, LANCZOS) if interp == RANDOM else interp


def settled_method(interp: int, sizes: tuple[int, ...] = ()) -> int:
    """The method of `imresize` for `interp`. `AUTOMATIC` goes by `sizes`: old height and width, then new."""
    if interp != AUTOMATIC:
        return drawn_method(interp)
    trends = {np.sign(new - old) for old, new in zip(sizes[:2], sizes[2:])}
    return CUBIC if trends <= {1} else AREA if trends == {-1} else LINEAR
