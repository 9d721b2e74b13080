"""Recipes for inputs. Nothing is drawn until a worker needs it, and every worker draws the same values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import RandomState  # whose streams are the same in every version of NumPy


@dataclass(frozen=True)
class Sparse:
    stype: str
    parts: tuple[np.ndarray, ...]  # as `csr_matrix` and `row_sparse_array` take them
    shape: tuple[int, int]


Dense: TypeAlias = Callable[[RandomState], np.ndarray]
Draw: TypeAlias = Callable[[RandomState], np.ndarray | Sparse]


def floats(*shape: int, low: float = -1, high: float = 1, dtype: str = "float32") -> Dense:
    return lambda random: random.uniform(low, high, shape).astype(dtype)


def positive(*shape: int) -> Dense:
    return floats(*shape, low=0.5, high=2)


def weights(*shape: int) -> Dense:
    bound = math.sqrt(3 / math.prod(shape[1:]))
    return floats(*shape, low=-bound, high=bound)


def whole(*shape: int, high: int, low: int = 0, dtype: str = "float32") -> Dense:
    """From `low` up to, but without, `high`."""
    return lambda random: random.randint(low, high, shape).astype(dtype)


def distinct(*shape: int) -> Dense:
    """Between 0 and 1 without ties, so that their order is defined."""
    count = math.prod(shape)
    return lambda random: (random.permutation(count).reshape(shape) / count).astype(np.float32)


def chosen(count: int, among: int, dtype: str = "float32") -> Dense:
    """Indices in order, none twice."""
    return lambda random: np.sort(random.permutation(among)[:count]).astype(dtype)


def constant(values: Any, dtype: str = "float32") -> Dense:
    return lambda _: np.array(values, dtype)


def shares(*shape: int, axis: int = -1, sharpness: float = 1) -> Dense:
    """Probabilities along `axis`. The sharper, the more one of them stands out."""

    def draw(random: RandomState) -> np.ndarray:
        values = np.exp(sharpness * random.standard_normal(shape))
        return (values / values.sum(axis, keepdims=True)).astype(np.float32)

    return draw


def joined(*parts: Dense) -> Dense:
    """Side by side along the last axis."""
    return lambda random: np.concatenate([part(random) for part in parts], axis=-1)


def boxes(*shape: int, extent: float = 1) -> Dense:
    """(*shape, 4) corners, inside a square of side `extent`."""

    def draw(random: RandomState) -> np.ndarray:
        corner, size = random.uniform(0, 0.6, (*shape, 2)), random.uniform(0.05, 0.39, (*shape, 2))
        return (extent * np.concatenate([corner, corner + size], axis=-1)).astype(np.float32)

    return draw


def definite(batch: int, size: int) -> Dense:
    """Symmetric matrices with evenly spaced eigenvalues from 0.5 to 1.6, and so a determinant near 1."""

    def draw(random: RandomState) -> np.ndarray:
        vectors, _ = np.linalg.qr(random.standard_normal((batch, size, size)))
        matrices = vectors * np.linspace(0.5, 1.6, size) @ vectors.swapaxes(1, 2)
        return ((matrices + matrices.swapaxes(1, 2)) / 2).astype(np.float32)

    return draw


def triangular(batch: int, size: int) -> Dense:
    return lambda random: np.linalg.cholesky(definite(batch, size)(random).astype(float)).astype(np.float32)


def csr(rows: int, columns: int, *, per_row: int, dtype: str = "float32") -> Draw:
    def draw(random: RandomState) -> Sparse:
        band = columns // per_row  # one value in each band of columns keeps a row's indices in order
        indices = np.arange(per_row) * band + random.randint(0, band, (rows, per_row))
        count = rows * per_row
        values = random.uniform(-1, 1, count) if dtype == "float32" else np.arange(1, count + 1)
        return Sparse(
            "csr", (values.astype(dtype), indices.ravel(), np.arange(rows + 1) * per_row), (rows, columns)
        )

    return draw


def row_sparse(rows: int, columns: int, *, stored: int, low: float = -1) -> Draw:
    def draw(random: RandomState) -> Sparse:
        parts = floats(stored, columns, low=low)(random), chosen(stored, rows, "int64")(random)
        return Sparse("row_sparse", parts, (rows, columns))

    return draw


def mostly_zero(rows: int, columns: int, *, share: float, whole_rows: bool = False) -> Dense:
    def draw(random: RandomState) -> np.ndarray:
        return floats(rows, columns)(random) * (random.rand(rows, 1 if whole_rows else columns) < share)

    return draw
