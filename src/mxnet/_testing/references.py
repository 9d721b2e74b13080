"""NumPy helpers for writing expected values."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxnet._expect import expect


def np_reduce(
    dat: np.ndarray, axis: int | Sequence[int] | None, keepdims: bool, numpy_reduce_func: Callable[..., Any]
) -> Any:
    """Reduce `dat` over `axis` (None for all) with a function that takes one axis at a time."""
    chosen = range(dat.ndim) if axis is None else np.atleast_1d(np.array(axis, dtype=int))
    axes = sorted({range(dat.ndim)[each] for each in chosen})
    for each in reversed(axes):
        dat = numpy_reduce_func(dat, axis=each)
    return np.expand_dims(dat, tuple(axes)) if keepdims else dat


def collapse_sum_like(a: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Sum `a` down to `shape`, as the gradient of broadcasting from `shape` does."""
    expect(a.ndim >= len(shape), f"an array of shape {a.shape} is no broadcast of shape {shape}")
    if 0 in a.shape:
        return np.zeros(shape, a.dtype)
    padded = (1,) * (a.ndim - len(shape)) + tuple(shape)
    return np.sum(a, tuple(axis for axis, size in enumerate(padded) if size != a.shape[axis])).reshape(shape)


def assign_each(the_input: Any, function: Callable[[Any], Any] | None) -> np.ndarray:
    """`function` of each element, in float64. Without a function, a copy."""
    if function is None:
        return np.array(the_input)
    values = np.asarray(the_input)
    return np.array([function(value) for value in values.flat], np.float64).reshape(values.shape)


def assign_each2(input1: Any, input2: Any, function: Callable[[Any, Any], Any] | None) -> np.ndarray:
    """`function` of each pair of elements, in float64. Without a function, a copy of the first array."""
    if function is None:
        return np.array(input1)
    left, right = np.asarray(input1), np.asarray(input2)
    expect(left.shape == right.shape, f"shapes differ: {left.shape} and {right.shape}")
    return np.array(list(map(function, left.flat, right.flat)), np.float64).reshape(left.shape)
