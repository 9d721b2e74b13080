"""Reductions. `axis=None` reduces every axis, and `axis=()` none."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from mxnet.numpy._arguments import flag_first, in_default_float, operand
from mxnet.numpy._dispatch import Tensor, call

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "cumsum", "max", "mean", "min", "prod", "product",
    "sometrue", "sum",
]  # fmt: skip

Axes: TypeAlias = int | Sequence[int] | None


@flag_first("out", "keepdims", "initial", "out")
def sum(
    a: Tensor,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: float | None = None,
    where: Any = None,
) -> Tensor:
    """The sum, in the dtype of `a` unless `dtype` is given. Booleans are counted in int64."""
    if where is not None and where is not True:
        a = call("_npi_where_rscalar", operand(where, a, bool), a, scalar=0)
    return call("_np_sum", a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, out=out)


def prod(
    a: Tensor,
    axis: Axes = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Tensor:
    """The product, in the dtype of `a` unless `dtype` is given."""
    return call("_np_prod", a, axis=axis, dtype=dtype, keepdims=keepdims, initial=initial, out=out)


def mean(a: Tensor, axis: Axes = None, dtype: Any = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The average. That of integers or booleans is float32 unless `dtype` is given."""
    return call("_npi_mean", in_default_float(a), axis=axis, dtype=dtype, keepdims=keepdims, out=out)


@flag_first("out", "keepdims", "out")
def max(a: Tensor, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The largest value, or NaN if there is one. Every tie gets the whole gradient."""
    return call("_np_max", a, axis=axis, keepdims=keepdims, out=out)


@flag_first("out", "keepdims", "out")
def min(a: Tensor, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The smallest value, or NaN if there is one. Every tie gets the whole gradient."""
    return call("_np_min", a, axis=axis, keepdims=keepdims, out=out)


@flag_first("out", "keepdims", "out")
def all(a: Tensor, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Whether no value is zero."""
    return call("_np_all", a, axis=axis, keepdims=keepdims, out=out)


@flag_first("out", "keepdims", "out")
def any(a: Tensor, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """Whether some value is not zero."""
    return call("_np_any", a, axis=axis, keepdims=keepdims, out=out)


def argmax(a: Tensor, axis: int | None = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The first position of the largest value, as int64. Without `axis`, in the flattened array."""
    return call("_npi_argmax", a, axis=axis, keepdims=keepdims, out=out)


def argmin(a: Tensor, axis: int | None = None, out: Any = None, keepdims: bool = False) -> Tensor:
    """The first position of the smallest value, as int64. Without `axis`, in the flattened array."""
    return call("_npi_argmin", a, axis=axis, keepdims=keepdims, out=out)


def cumsum(a: Tensor, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
    """The running sum along `axis`, by default of the flattened values."""
    return call("_np_cumsum", a, axis=axis, dtype=dtype, out=out)


amax, amin, product, sometrue = max, min, prod, any
