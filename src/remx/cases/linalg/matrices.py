"""Well-conditioned matrices for samples."""

from typing import Any

import numpy as np

from remx.cases.model import Input


def transposed(x: Any) -> Any:
    return np.swapaxes(x, -1, -2)


def triangle(x: Any, lower: bool) -> Any:
    return np.tril(x) if lower else np.triu(x)


def regular(*shape: int) -> Input:
    """Square matrices with a strong positive diagonal, whose eigenvalues lie well apart."""
    diagonal = np.diag(1.5 + np.arange(shape[-1]))
    return Input(shape, lambda random, kind: random.uniform(-0.3, 0.3, shape) + diagonal)


def symmetric(*shape: int) -> Input:
    """As `regular`, and symmetric, so positive definite."""

    def draw(random: np.random.Generator, kind: np.dtype) -> Any:
        x = regular(*shape).draw(random, kind)
        return (x + transposed(x)) / 2

    return Input(shape, draw)
