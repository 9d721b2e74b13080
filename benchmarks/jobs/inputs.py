"""The engine suite's inputs, the same in every worker."""

import numpy as np


def _normal(seed: int, *shape: int) -> np.ndarray:
    # Unlike `default_rng`, this stream is the same in every version of NumPy.
    return np.random.RandomState(seed).standard_normal(shape).astype(np.float32)


def formula() -> list[np.ndarray]:
    return [_normal(seed, 2000, 2000) for seed in (0, 1)]


def small() -> np.ndarray:
    return _normal(0, 4)


def mlp() -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """A batch of 32, its targets, and the weights and biases of layers 64, 64 and 10 wide."""
    shapes = [(64, 64), (64,), (64, 64), (64,), (10, 64), (10,)]
    parameters = [_normal(seed, *shape) / 8 for seed, shape in enumerate(shapes, 2)]
    return _normal(0, 32, 64), _normal(1, 32, 10), parameters
