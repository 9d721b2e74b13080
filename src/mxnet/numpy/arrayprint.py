"""How arrays are printed."""

from typing import Any

import numpy as np

__all__ = ["set_printoptions"]


def set_printoptions(precision: int | None = None, threshold: int | None = None, **kwarg: Any) -> None:
    """Set NumPy's print options, which `mx.np` arrays follow."""
    np.set_printoptions(precision=precision, threshold=threshold, **kwarg)
