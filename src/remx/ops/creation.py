"""Operators that make an array from their attributes, or from the shape of another."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.core.shapes import from_edge
from remx.registry import (
    ALL,
    NUMBERS,
    Attrs,
    DType,
    Ints,
    NonNegative,
    Positive,
    Scalar,
    Shape,
    ShapeSlot,
    TypeSlot,
    normalize_axis,
    op,
    require,
    same,
)
from remx.scalar.evaluate import constant


def element(value: Scalar, dtype: DType, device: torch.device) -> Tensor:
    """`value` as a shared 0-d tensor. An integer type drops the fraction, and wraps what it cannot hold."""
    if not dtype.is_floating_point and dtype is not dtypes.boolean:
        require(math.isfinite(value), f"{dtypes.name(dtype)} cannot hold the value {value}")
        value = int(value)
    return constant(value, dtype, device)


def requested_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    """The shape rule of an operator without inputs. What the attribute leaves open, the graph may settle."""
    require(min(attrs.shape or (0,)) >= -1, f"shape {attrs.shape} has a negative size")
    outputs[0].unify(from_edge(attrs.shape, np_shape=not outputs[0].lifted))


def _filled(shape: Ints | None, value: Scalar, dtype: DType, device: torch.device) -> Tensor:
    return torch.empty(shape or (), dtype=dtype, device=device).fill_(element(value, dtype, device))


@op("_zeros", dtypes=same(ALL, out="dtype"), shapes=requested_shape)
def zeros(
    *,
    shape: Ints | None = (),
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """An array of zeros. In a graph, unknown sizes are inferred from where it is used."""
    return _filled(shape, 0, dtype, device)


@op("_ones", dtypes=same(ALL, out="dtype"), shapes=requested_shape)
def ones(
    *,
    shape: Ints | None = (),
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """An array of ones. In a graph, unknown sizes are inferred from where it is used."""
    return _filled(shape, 1, dtype, device)


@op("_full", "_npi_full", dtypes=same(ALL, out="dtype"), shapes=requested_shape)
def full(
    *,
    shape: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    value: Scalar,
    device: torch.device,
) -> Tensor:
    """An array in which every element is `value`."""
    return _filled(shape, value, dtype, device)


def progression(
    start: Scalar, step: Scalar, repeat: int, length: int, dtype: DType, device: torch.device
) -> Tensor:
    """`length` values from start, start + step, ..., each of which comes `repeat` times."""
    working = dtypes.float64
    if not dtype.is_floating_point:
        start, step, working = int(start), int(step), dtypes.int64
    terms = torch.arange(-(-length // repeat), dtype=working, device=device).mul_(step).add_(start).to(dtype)
    return terms if repeat == 1 else terms.repeat_interleave(repeat)[:length]


def _terms(start: Scalar, stop: Scalar, step: Scalar) -> int:
    require(step != 0, "step must not be 0")
    require(all(map(math.isfinite, (start, stop, step))), f"the range {(start, stop, step)} is not finite")
    span = stop - start
    whole = isinstance(span, int) and isinstance(step, int)
    return max(0, int(-(-span // step)) if whole else math.ceil(span / step))


def _range_for(shape: Shape, attrs: Attrs) -> dict[str, Any]:
    # Half a step short, so that rounding cannot add a term.
    return {"stop": attrs.start + attrs.step * (shape[0] // attrs.repeat - 0.5)}


@op("_arange", dtypes=same(NUMBERS, out="dtype"), for_shape=_range_for)
def arange(
    *,
    start: Scalar,
    stop: Scalar | None = None,
    step: Scalar = 1,
    repeat: Positive = 1,
    infer_range: bool = False,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """start, start + step, ... up to but not including `stop`, each value `repeat` times.

    Without `stop` the range is 0 to `start`, unless `infer_range` leaves its length to the graph around it.
    An integer dtype drops the fractions of `start` and `step` first.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    return progression(start, step, repeat, _terms(start, stop, step) * repeat, dtype, device)


@arange.shapes
def _(out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.stop is None and attrs.infer_range:
        out.require_rank(1)
        return
    start, stop = (0, attrs.start) if attrs.stop is None else (attrs.start, attrs.stop)
    count = _terms(start, stop, attrs.step)
    require(count or not out.lifted, f"the range from {start} to {stop} in steps of {attrs.step} is empty")
    out.unify((count * attrs.repeat,))


@op("_zeros_without_dtype", dtypes=same(ALL), shapes=requested_shape)
def zeros_without_dtype(
    *, shape: Ints | None = None, ctx: Context | None = None, dtype: DType | None = None, device: torch.device
) -> Tensor:
    """Zeros whose dtype, like their shape, may be left to the graph around them."""
    return _filled(shape, 0, dtype or dtypes.float32, device)


@zeros_without_dtype.dtypes
def _(out: TypeSlot, attrs: Attrs) -> None:
    out.unify(attrs.dtype)


@op("_set_value", dtypes=same(ALL, out="dtype"), shapes=requested_shape)
def set_value(
    *,
    src: Scalar,
    shape: Ints | None = None,
    ctx: Context | None = None,
    dtype: DType | None = None,
    device: torch.device,
) -> Tensor:
    """Sets every element of `out` to `src`. The other attributes are taken from `out`."""
    return _filled(shape, src, dtype or dtypes.float32, device)


@op("_linspace", "_npi_linspace", dtypes=same(NUMBERS, out="dtype"))
def linspace(
    *,
    start: float,
    stop: float,
    num: NonNegative,
    endpoint: bool = True,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """`num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint` is set."""
    values = progression(start, (stop - start) / max(num - endpoint, 1), 1, num, dtypes.float64, device)
    if endpoint and num > 1:
        values[-1] = stop
    return values


@linspace.shapes
def _(out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((attrs.num,))


@op("_eye", dtypes=same(NUMBERS, out="dtype"))
def eye(
    *,
    N: NonNegative,
    M: NonNegative = 0,
    k: int = 0,
    ctx: Context | None = None,
    dtype: DType = dtypes.float32,
    device: torch.device,
) -> Tensor:
    """An (N, M) matrix, square if M is 0, with ones on the diagonal that lies `k` above the main one."""
    out = torch.zeros(N, M or N, dtype=dtype, device=device)
    out.diagonal(k).fill_(1)
    return out


@eye.shapes
def _(out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((attrs.N, attrs.M or attrs.N))


@op("_contrib_arange_like", "_npx_arange_like", dtypes=same(NUMBERS), differentiable=False, widen=False)
def arange_like(
    data: Tensor,
    *,
    start: Scalar = 0,
    step: Scalar = 1,
    repeat: Positive = 1,
    ctx: Context | None = None,
    axis: int | None = None,
) -> Tensor:
    """start, start + step, ..., each `repeat` times, in the shape of `data` or as long as its `axis`."""
    shape = data.shape if axis is None else (data.shape[axis],)
    return progression(start, step, repeat, math.prod(shape), data.dtype, data.device).reshape(shape)


@arange_like.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(data if attrs.axis is None else (data[attrs.axis],))


@op("shape_array", "_npx_shape_array", dtypes=same(ALL, out=dtypes.int64), differentiable=False, widen=False)
def shape_array(data: Tensor) -> Tensor:
    """The shape of `data`, as an int64 vector."""
    return data.new_tensor(data.shape, dtype=dtypes.int64)


@shape_array.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((data.ndim,))


@op(dtypes=same(ALL, out=dtypes.int64), differentiable=False, widen=False)
def size_array(data: Tensor) -> Tensor:
    """The number of elements of `data`, as an int64 vector of length 1."""
    return data.new_full((1,), data.numel(), dtype=dtypes.int64)


@size_array.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify((1,))


@op("_contrib_index_array", dtypes=same(ALL, out=dtypes.int64), differentiable=False, widen=False)
def index_array(data: Tensor, *, axes: Ints | None = None) -> Tensor:
    """Each element's own position, along a new last axis: all its coordinates, or those that `axes` names."""
    chosen = range(data.ndim) if axes is None else axes
    out = data.new_empty((*data.shape, len(chosen)), dtype=dtypes.int64)
    for column, axis in enumerate(chosen):
        out[..., column].movedim(axis, -1).copy_(torch.arange(data.shape[axis], device=data.device))
    return out


@index_array.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if data.dims is not None:
        for axis in attrs.axes or ():
            normalize_axis(axis, len(data.dims))
        out.unify((*data.dims, len(data.dims if attrs.axes is None else attrs.axes)))
