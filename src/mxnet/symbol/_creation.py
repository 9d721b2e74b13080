"""Symbols for constants, and functions that work out an operator's attributes from their arguments.

In a shape, 0 is a size to be inferred from where the symbol is used (-1 under NumPy shape semantics).
"""

import numbers
from typing import Any

from mxnet._shared.methods import split_attributes
from mxnet.symbol._symbol import Symbol, call
from remx.core.errors import InvalidValueError

__all__ = ["arange", "eye", "full", "histogram", "linspace", "ones", "split_v2", "zeros"]


def _source(operator: str, dtype: Any, /, **attrs: Any) -> Symbol:
    return call(operator, dtype="float32" if dtype is None else dtype, **attrs)


def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """A constant of zeros."""
    return _source("_zeros", dtype, shape=shape, **kwargs)


def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Symbol:
    """A constant of ones."""
    return _source("_ones", dtype, shape=shape, **kwargs)


def full(shape: Any, val: float, dtype: Any = None, **kwargs: Any) -> Symbol:
    """A constant in which every element is `val`."""
    return _source("_full", dtype, shape=shape, value=val, **kwargs)


def eye(N: int, M: int = 0, k: int = 0, dtype: Any = None, **kwargs: Any) -> Symbol:
    """An N x M matrix, square if M is 0, with ones on the diagonal that lies `k` above the main one."""
    return _source("_eye", dtype, N=N, M=M, k=k, **kwargs)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool = False,
    name: str | None = None,
    dtype: Any = None,
) -> Symbol:
    """start, start + step, ... up to but without `stop`, each `repeat` times. With one argument, from 0.

    With `infer_range` and no `stop`, the length is inferred from where the symbol is used.
    """
    attrs = {"start": start, "stop": stop, "step": step, "repeat": repeat, "infer_range": infer_range}
    return _source("_arange", dtype, name=name, **attrs)


def linspace(
    start: float, stop: float, num: int, endpoint: bool = True, name: str | None = None, dtype: Any = None
) -> Symbol:
    """`num` evenly spaced numbers from `start` to `stop`, which is the last one if `endpoint`."""
    return _source("_linspace", dtype, start=start, stop=stop, num=num, endpoint=endpoint, name=name)


def histogram(
    a: Symbol, bins: int | Symbol = 10, range: tuple[float, float] | None = None, **kwargs: Any
) -> Symbol:
    """The counts and the edges of bins. `bins` gives the edges, or how many equal bins divide `range`."""
    if isinstance(bins, Symbol):
        return call("_histogram", a, bins, **kwargs)
    if not isinstance(bins, numbers.Integral) or range is None:
        raise InvalidValueError("histogram: bins must be a symbol, or an integer together with a range")
    return call("_histogram", a, bin_cnt=bins, range=range, **kwargs)


def split_v2(
    ary: Symbol, indices_or_sections: int | tuple[int, ...], axis: int = 0, squeeze_axis: bool = False
) -> Symbol:
    """`ary` cut along `axis` into so many equal parts, or before each of the given positions."""
    attrs = split_attributes(indices_or_sections)
    return call("_split_v2", ary, axis=axis, squeeze_axis=squeeze_axis, **attrs)
