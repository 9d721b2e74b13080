"""New arrays. They are float32 unless `dtype` says otherwise."""

from typing import Any

import numpy as np

from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call, require_c_order
from remx.core.context import Context

__all__ = ["arange", "empty", "empty_like", "full", "full_like", "ones", "ones_like", "zeros", "zeros_like"]


def zeros(shape: Any, dtype: Any = None, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array of zeros."""
    require_c_order("zeros", order)
    return call("_npi_zeros", shape=shape, dtype=dtype, ctx=ctx)


def ones(shape: Any, dtype: Any = np.float32, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array of ones."""
    require_c_order("ones", order)
    return call("_npi_ones", shape=shape, dtype=dtype, ctx=ctx)


def empty(shape: Any, dtype: Any = np.float32, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array whose values are yet to be written."""
    return zeros(shape, dtype, order, ctx)


def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """An array filled with a number, or with an array broadcast to `shape`."""
    require_c_order("full", order)
    if not isinstance(fill_value, numeric_types):
        values = fill_value if dtype is None else fill_value.astype(dtype)
        return call(
            "_npi_broadcast_to", values if ctx is None else values.as_in_ctx(ctx), shape=shape, out=out
        )
    if isinstance(fill_value, bool | np.bool_):
        fill_value, dtype = int(fill_value), bool if dtype is None else dtype
    return call("_npi_full", shape=shape, value=fill_value, dtype=dtype, ctx=ctx, out=out)


def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: Any = None, ctx: Context | None = None
) -> Tensor:
    """The numbers from `start` up to but without `stop`, `step` apart. With one argument, from 0 up to it."""
    if step == 0:
        raise ZeroDivisionError("arange: step must not be 0")
    if stop is None:
        start, stop = 0, start
    return call("_npi_arange", start=start, stop=stop, step=step, dtype=dtype, ctx=ctx)


def full_like(
    a: Tensor,
    fill_value: float,
    dtype: Any = None,
    order: str = "C",
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """An array filled with a number, with the shape of `a` and by default its dtype and context."""
    require_c_order("full_like", order, also="KA")
    if isinstance(fill_value, bool | np.bool_):
        fill_value = int(fill_value)
    return call(
        "_npi_full_like", a if ctx is None else a.as_in_ctx(ctx), fill_value=fill_value, dtype=dtype, out=out
    )


def zeros_like(
    a: Tensor, dtype: Any = None, order: str = "C", ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Zeros with the shape of `a`, and by default its dtype and context."""
    return full_like(a, 0, dtype, order, ctx, out)


def ones_like(
    a: Tensor, dtype: Any = None, order: str = "C", ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Ones with the shape of `a`, and by default its dtype and context."""
    return full_like(a, 1, dtype, order, ctx, out)


def empty_like(
    prototype: Tensor, dtype: Any = None, order: str = "C", subok: bool = False, shape: Any = None
) -> Tensor:
    """An array whose values are yet to be written, by default with the shape and dtype of `prototype`."""
    if shape is None:
        return zeros_like(prototype, dtype, order)
    return zeros(shape, prototype.dtype if dtype is None else dtype, order, prototype.ctx)
