"""New arrays. They are float32 unless `dtype`, or `npx.set_np(dtype=True)`, says otherwise."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxnet._keywords import takes_device
from mxnet.base import numeric_types
from mxnet.numpy._arguments import known_dtype
from mxnet.numpy._dispatch import Tensor, call, default_float, require_c_order
from remx.core import api
from remx.core.context import Context
from remx.core.state import state

__all__ = [
    "arange", "blackman", "empty", "empty_like", "eye", "full", "full_like", "hamming", "hanning", "identity",
    "indices", "linspace", "logspace", "ones", "ones_like", "tri", "zeros", "zeros_like",
]  # fmt: skip


def _or_float(dtype: Any) -> Any:
    return default_float() if dtype is None else dtype


@takes_device
def zeros(shape: Any, dtype: Any = None, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array of zeros."""
    require_c_order("zeros", order)
    return call("_npi_zeros", shape=shape, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def ones(shape: Any, dtype: Any = None, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array of ones."""
    require_c_order("ones", order)
    return call("_npi_ones", shape=shape, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def empty(shape: Any, dtype: Any = None, order: str = "C", ctx: Context | None = None) -> Tensor:
    """An array whose values are yet to be written."""
    return zeros(shape, dtype, order, ctx)


@takes_device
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
    elif dtype is None and out is None:
        dtype = (
            "int64"
            if api.FULL_KEEPS_INTEGERS and isinstance(fill_value, numbers.Integral)
            else default_float()
        )
    return call("_npi_full", shape=shape, value=fill_value, dtype=dtype, ctx=ctx, out=out)


@takes_device
def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: Any = None, ctx: Context | None = None
) -> Tensor:
    """The numbers from `start` up to but without `stop`, `step` apart. With one argument, from 0 up to it."""
    if step == 0:
        raise ZeroDivisionError("arange: step must not be 0")
    if stop is None:
        start, stop = 0, start
    if dtype is None and state.np_default_dtype:
        dtype = (
            "int64" if all(isinstance(item, numbers.Integral) for item in (start, stop, step)) else "float64"
        )
    return call("_npi_arange", start=start, stop=stop, step=step, dtype=dtype, ctx=ctx)


@takes_device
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


@takes_device
def zeros_like(
    a: Tensor, dtype: Any = None, order: str = "C", ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Zeros with the shape of `a`, and by default its dtype and context."""
    return full_like(a, 0, dtype, order, ctx, out)


@takes_device
def ones_like(
    a: Tensor, dtype: Any = None, order: str = "C", ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Ones with the shape of `a`, and by default its dtype and context."""
    return full_like(a, 1, dtype, order, ctx, out)


@takes_device
def empty_like(
    prototype: Tensor,
    dtype: Any = None,
    order: str = "C",
    subok: bool = False,
    shape: Any = None,
    ctx: Context | None = None,
) -> Tensor:
    """An array whose values are yet to be written, by default with the shape and dtype of `prototype`."""
    if shape is None:
        return zeros_like(prototype, dtype, order, ctx)
    return zeros(
        shape,
        known_dtype(prototype) if dtype is None else dtype,
        order,
        ctx or getattr(prototype, "ctx", None),
    )


@takes_device
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, ctx: Context | None = None, order: str = "C"
) -> Tensor:
    """An (N, M) matrix, by default square, with ones on the diagonal that lies `k` above the main one."""
    require_c_order("eye", order)
    return call("_npi_eye", N=N, M=M, k=k, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def identity(n: int, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """The (n, n) matrix with ones on its diagonal."""
    if not isinstance(n, numbers.Integral):
        raise TypeError(f"identity: n must be an integer, but is {n!r}")
    if n < 0:
        raise ValueError(f"identity: n must not be negative, but is {n}")
    return call("_npi_identity", shape=(n, n), dtype=_or_float(dtype), ctx=ctx)


@takes_device
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """An (N, M) matrix, by default square, with ones on and below the diagonal `k`."""
    return call("_npi_tri", N=N, M=M, k=k, dtype=_or_float(dtype), ctx=ctx)


def _require_numbers(subject: str, start: Any, stop: Any, axis: int) -> None:
    if not (isinstance(start, numeric_types) and isinstance(stop, numeric_types)) or axis not in (0, -1):
        raise NotImplementedError(f"{subject}: start and stop must be numbers, so there is only one axis")


@takes_device
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, and with `retstep` their spacing too."""
    _require_numbers("linspace", start, stop, axis)
    endpoint = bool(endpoint)
    values = call(
        "_npi_linspace", start=start, stop=stop, num=num, endpoint=endpoint, dtype=_or_float(dtype), ctx=ctx
    )
    if not retstep:
        return values
    return values, (stop - start) / (num - endpoint) if num > endpoint else np.nan


@takes_device
def logspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
    ctx: Context | None = None,
) -> Tensor:
    """`base` raised to `num` evenly spaced powers from `start` to `stop`."""
    _require_numbers("logspace", start, stop, axis)
    spacing = {"start": start, "stop": stop, "num": num, "endpoint": bool(endpoint)}
    return call("_npi_logspace", **spacing, base=base, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def indices(dimensions: Sequence[int], dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """The coordinates of a grid: item i holds each point's position along axis i."""
    if not isinstance(dimensions, tuple | list):
        raise ValueError(f"indices: dimensions must be a tuple or a list, but is {dimensions!r}")
    return call(
        "_npi_indices", dimensions=dimensions, dtype=api.GRID_DTYPE if dtype is None else dtype, ctx=ctx
    )


@takes_device
def hanning(M: int, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """The Hann window of `M` points: one period of a cosine, from 0 up to 1 and back."""
    return call("_npi_hanning", M=M, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def hamming(M: int, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """The Hamming window of `M` points, which ends at 0.08."""
    return call("_npi_hamming", M=M, dtype=_or_float(dtype), ctx=ctx)


@takes_device
def blackman(M: int, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """The Blackman window of `M` points."""
    return call("_npi_blackman", M=M, dtype=_or_float(dtype), ctx=ctx)
