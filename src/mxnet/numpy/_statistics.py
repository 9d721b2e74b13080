"""Spreads, weighted means, percentiles, counts and differences."""

import numbers
from typing import Any

import numpy as np

from mxnet._keywords import also_named
from mxnet.base import numeric_types
from mxnet.numpy import _numpy_calls
from mxnet.numpy._arguments import extension, in_default_float, is_symbol, known_dtype, operand
from mxnet.numpy._creation import full_like
from mxnet.numpy._dispatch import Tensor, call
from mxnet.numpy._joining import concatenate
from mxnet.numpy._reduction import Axes

__all__ = [
    "average", "bincount", "diff", "ediff1d", "histogram", "median", "percentile", "quantile", "std", "var",
]  # fmt: skip


@also_named(correction="ddof")
def var(
    a: Tensor, axis: Axes = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False
) -> Tensor:
    """The sum of squared distances from the mean, divided by their number less `ddof` (or `correction`)."""
    return call(
        "_npi_var", in_default_float(a), axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out
    )


@also_named(correction="ddof")
def std(
    a: Tensor, axis: Axes = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False
) -> Tensor:
    """The square root of `var`."""
    return call(
        "_npi_std", in_default_float(a), axis=axis, dtype=dtype, ddof=ddof, keepdims=keepdims, out=out
    )


def average(
    a: Tensor, axis: Axes = None, weights: Any = None, returned: bool = False, out: Any = None
) -> Any:
    """The weighted mean, and with `returned` the sum of the weights too.

    `weights` has the shape of `a`, or is a vector that lies along `axis`.
    """
    inputs = [in_default_float(a)]
    if weights is not None:
        inputs.append(operand(weights, a, _float_like(inputs[0])))
    found = call("_npi_average", *inputs, axis=axis, returned=returned, weighted=weights is not None, out=out)
    return tuple(found) if returned else found


def _float_like(a: Tensor) -> Any:
    dtype = known_dtype(a)
    return dtype if dtype is not None and dtype.kind == "f" else "float32"


@also_named(method="interpolation")
def percentile(
    a: Tensor,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    """The values below which `q` percent of `a` lie. The axes of `q` come first, and `a` is never changed.

    Between two neighbours, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
    """
    attrs = {"axis": axis, "interpolation": interpolation, "keepdims": keepdims, "out": out}
    if isinstance(q, numeric_types):
        return call("_npi_percentile", in_default_float(a), q_scalar=q, **attrs)
    return call("_npi_percentile", in_default_float(a), operand(q, a), **attrs)


@also_named(method="interpolation")
def quantile(
    a: Tensor,
    q: Any,
    axis: Axes = None,
    out: Any = None,
    overwrite_input: bool | None = None,
    interpolation: str = "linear",
    keepdims: bool = False,
) -> Tensor:
    """`percentile`, with `q` between 0 and 1."""
    share = float(q) if isinstance(q, numeric_types) else operand(q, a).astype("float64")
    return percentile(a, share * 100, axis, out, overwrite_input, interpolation, keepdims)


def median(
    a: Tensor, axis: Axes = None, out: Any = None, overwrite_input: bool | None = None, keepdims: bool = False
) -> Tensor:
    """The middle value, or the mean of the middle two."""
    return percentile(a, 50, axis, out, overwrite_input, "midpoint", keepdims)


def bincount(x: Tensor, weights: Any = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... comes in a vector, or the sum of its `weights`."""
    if minlength < 0:
        raise ValueError(f"bincount: minlength must not be negative, but is {minlength}")
    inputs = [] if weights is None else [operand(weights, x)]
    return call("_npi_bincount", x, *inputs, minlength=minlength, has_weights=bool(inputs))


def histogram(
    a: Tensor,
    bins: Any = 10,
    range: Any = None,
    normed: None = None,
    weights: Any = None,
    density: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """How many values fall into each bin, and the edges of the bins: `bins`, or `range` cut into that many.

    With `weights`, `density`, a rule's name for `bins`, or a number of bins without `range`, it falls back to
    NumPy.
    """
    if normed is not None:
        raise NotImplementedError("histogram: normed is not supported; use density")
    counted = isinstance(bins, numbers.Integral)
    if weights is not None or density or isinstance(bins, str) or (counted and range is None):
        options = {"bins": bins, "range": range, "weights": weights, "density": density}
        return _numpy_calls.run(np.histogram, "histogram", (a.detach() if not is_symbol(a) else a,), options)
    dtype = known_dtype(a)
    if dtype is not None and dtype.kind != "f":  # whose edges would lose their fractions
        a, dtype = a.astype("float64"), np.dtype("float64")
    if counted:
        return tuple(call("_npi_histogram", a, bin_cnt=bins, range=range))
    edges = operand(bins, a, dtype or "float32")
    return tuple(call("_npi_histogram", a, edges if dtype is None else edges.astype(dtype)))


def diff(a: Tensor, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Tensor:
    """Each item less the one before it along `axis`, `n` times over. `prepend` and `append` extend `a`."""

    def margin(values: Any) -> list[Tensor]:
        if values is None:
            return []
        if not isinstance(values, numeric_types) and getattr(values, "ndim", None) != 0:
            return [extension(values, a)]
        return [call("_np_sum", full_like(a, 0), axis=axis, keepdims=True) + values]

    if n and (prepend is not None or append is not None):
        a = concatenate([*margin(prepend), a, *margin(append)], axis)
    return call("_npi_diff", a, n=n, axis=axis)


def ediff1d(ary: Tensor, to_end: Any = None, to_begin: Any = None) -> Tensor:
    """`diff` of the flattened values, between `to_begin` and `to_end`."""
    inputs, attrs = [ary], {}
    for name, margin in (("to_begin", to_begin), ("to_end", to_end)):
        if margin is None or isinstance(margin, numeric_types):
            attrs[f"{name}_scalar"] = "None" if margin is None else margin
        else:
            inputs.append(operand(margin, ary))
            attrs[f"{name}_arr_given"] = True
    return call("_npi_ediff1d", *inputs, **attrs)
