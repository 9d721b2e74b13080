"""New arrays. They are float32, and on the thread's context, unless the arguments say otherwise."""

from typing import Any

import numpy as np

from mxnet.ndarray import _sparse_creation
from mxnet.ndarray._array import NDArray, call
from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import MXNetError
from remx.core.shapes import from_edge
from remx.core.state import state
from remx.registry import lookup
from remx.runtime import conversion
from remx.runtime.interception import INTERCEPTORS
from remx.runtime.invoke import copy_to

__all__ = ["arange", "array", "empty", "eye", "full", "linspace", "ones", "zeros"]


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """A new array with these values. It is float32 unless `dtype` is given or the source is an NDArray."""
    if _sparse_creation.is_sparse(source_array):
        return _sparse_creation.array(source_array, ctx, dtype)
    if isinstance(source_array, NDArray):
        target = dtypes.parse(source_array if dtype is None else dtype)
        return copy_to(source_array.detach(), contexts.parse(ctx or contexts.current()), NDArray, target)
    target = dtypes.float32 if dtype is None else dtypes.parse(dtype)
    return conversion.from_values(NDArray, source_array, target, ctx)


def _filled(
    value: float, out: Any = None, stype: str | None = None, name: Any = None, **given: Any
) -> NDArray:
    if out is not None:
        given = {
            key: getattr(out, key) if item is None and key != "shape" else item for key, item in given.items()
        }
    attrs = lookup("_full").parse({**given, "value": 0})
    if state.trace is not None and stype in (None, "default"):
        return call("_full", **given, value=value, out=out)
    if INTERCEPTORS and value == 0 and stype is None and out is None and attrs.shape and min(attrs.shape) > 0:
        return call("_zeros", **given)  # so that the profiler sees it
    made = conversion.filled(NDArray, attrs.shape or (), value, attrs.dtype, attrs.ctx, stype or "default")
    return made if out is None else made.copyto(out)


def _known(name: str, made: NDArray) -> NDArray:
    if made.stype == "default" and from_edge(made.shape, state.np_shape) != made.shape:
        raise MXNetError(f"{name}: outside NumPy shape semantics, the shape {made.shape} means unknown")
    return made


def full(
    shape: Any, val: float, ctx: Context | None = None, dtype: Any = np.float32, out: Any = None
) -> NDArray:
    """An array in which every element is `val`."""
    return _filled(val, out, shape=shape, ctx=ctx, dtype=dtype)


def zeros(
    shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None, **kwargs: Any
) -> NDArray:
    """An array of zeros. With `stype` "csr" or "row_sparse", a sparse one that stores nothing."""
    return _known("zeros", _filled(0, stype=stype, shape=shape, ctx=ctx, dtype=dtype, **kwargs))


def ones(shape: Any, ctx: Context | None = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """An array of ones."""
    return _known("ones", _filled(1, shape=shape, ctx=ctx, dtype=dtype, **kwargs))


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None) -> NDArray:
    """An array whose values are yet to be written."""
    return _filled(0, stype=stype, shape=shape, ctx=ctx, dtype=dtype)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Context | None = None,
    dtype: Any = np.float32,
) -> NDArray:
    """start, start + step, ... up to but without `stop`, each `repeat` times. With one argument, from 0.

    `infer_range` is for symbols: an array has no graph around it to infer from.
    """
    return call("_arange", start=start, stop=stop, step=step, repeat=repeat, ctx=ctx, dtype=dtype)


def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: Any = np.float32,
) -> NDArray:
    """`num` evenly spaced numbers from `start` to `stop`, which is the last one if `endpoint`."""
    return call("_linspace", start=start, stop=stop, num=num, endpoint=endpoint, ctx=ctx, dtype=dtype)


def eye(
    N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: Any = None, **kwargs: Any
) -> NDArray:
    """An N x M matrix, square if M is 0, with ones on the diagonal that lies `k` above the main one."""
    return call("_eye", N=N, M=M, k=k, ctx=ctx, dtype=dtype, **kwargs)
