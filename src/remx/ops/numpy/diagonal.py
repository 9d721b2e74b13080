"""Diagonals and triangles in `mx.np`. Diagonal `k` lies that far above the main one."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.axes import stand_in
from remx.ops.creation import element
from remx.ops.numpy.promotion import promoting
from remx.ops.numpy.reduce import counted
from remx.registry import ALL, Attrs, Scalar, Shape, op, require, same


@op("_np_diag", "_npi_diag", dtypes=same(ALL), widen=False)
def diag(data: Tensor, *, k: int = 0) -> Tensor:
    """The diagonal `k` of a matrix, or the square matrix that has a vector there."""
    return data.diagonal(k) if data.ndim == 2 else data.diag_embed(k)


@op("_np_diagflat", "_npi_diagflat", dtypes=same(ALL), widen=False)
def diagflat(data: Tensor, *, k: int = 0) -> Tensor:
    """The square matrix that has all of `data` on its diagonal `k`."""
    return data.reshape(-1).diag_embed(k)


@diagflat.output_shape
def _square(data: Shape, attrs: Attrs) -> Shape:
    return (math.prod(data) + abs(attrs.k),) * 2


@diag.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    require(len(data) in (1, 2), f"data must be a vector or a matrix, but has shape {data}")
    return stand_in(data).diagonal(attrs.k).shape if len(data) == 2 else _square(data, attrs)


@op("_np_diagonal", "_npi_diagonal", dtypes=same(ALL), widen=False)
def diagonal(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The diagonals of the matrices that two axes span, along a new last axis."""
    return data.diagonal(offset, axis1, axis2)


@diagonal.output_shape
def _diagonals(data: Shape, attrs: Attrs) -> Shape:
    return stand_in(data).diagonal(attrs.offset, attrs.axis1, attrs.axis2).shape


@op("_np_trace", "_npi_trace", dtypes=promoting(ALL, result=counted))
def trace(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sums along the diagonals of the matrices that two axes span."""
    return data.diagonal(offset, axis1, axis2).sum(-1)


trace.output_shape(lambda data, attrs: _diagonals(data, attrs)[:-1])


def _triangle(name: str, side: str, keep: Callable[[Tensor, int], Tensor]) -> None:
    def compute(data: Tensor, *, k: int = 0) -> Tensor:
        return keep(data.expand(len(data), -1) if data.ndim == 1 else data, k)

    def shape(data: Shape, attrs: Attrs) -> Shape:
        require(data, "data must have at least 1 axis, but has 0")
        return data * 2 if len(data) == 1 else data

    compute.__doc__ = f"Matrices with zeros {side} the diagonal `k`. A vector is every row of a square one."
    op(name, dtypes=same(ALL))(compute).output_shape(shape)


_triangle("_npi_tril", "above", torch.tril)
_triangle("_npi_triu", "below", torch.triu)


def _require_cube(shape: Shape) -> None:
    require(
        len(shape) > 1 and len(set(shape)) == 1, f"expected two or more equal axes, but the shape is {shape}"
    )


@op("_npi_diag_indices_from", dtypes=same(ALL, out=dtypes.int64), differentiable=False, widen=False)
def diag_indices_from(data: Tensor) -> Tensor:
    """The coordinates of the main diagonal of `data`, one row per axis."""
    return torch.arange(len(data), device=data.device).expand(data.ndim, -1)


@diag_indices_from.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    _require_cube(data)
    return len(data), data[0]


@op("_npi_fill_diagonal", dtypes=same(ALL), widen=False)
def fill_diagonal(a: Tensor, *, val: tuple[Scalar, ...], wrap: bool = False) -> Tensor:
    """`a` with `val`, repeated as needed, on its main diagonal. With `wrap` a tall matrix has several."""
    flat, width = a.reshape(-1).clone(), a.shape[-1]
    step = sum(width**power for power in range(a.ndim))
    places = flat[: None if wrap or a.ndim > 2 else width * width : step]
    values = torch.stack([element(value, a.dtype, a.device) for value in val])
    places.copy_(values.repeat(-(-len(places) // len(val)))[: len(places)])
    return flat.view(a.shape)


@fill_diagonal.output_shape
def _(a: Shape, attrs: Attrs) -> Shape:
    require(attrs.val, "val must hold a number")
    if len(a) != 2:
        _require_cube(a)
    return a
