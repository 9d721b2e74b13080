"""Taking diagonals and triangles out of matrices, and making matrices from them.

A positive offset lies above the main diagonal, and a negative one below.
"""

import math

import torch
from torch import Tensor

from remx.core.shapes import distinct_axes
from remx.ops.axes import at_least, collapsed
from remx.ops.linalg.matrices import linalg, one_per_matrix, square
from remx.registry import ALL, Attrs, ShapeSlot, op, require, same


@op(dtypes=same(ALL), widen=False)
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The diagonal that lies `k` above the main one, or for a vector the matrix with it on that diagonal.

    The matrices lie in `axis1` and `axis2`, which give way to a new last axis.
    """
    return data.diag_embed(k) if data.ndim == 1 else data.diagonal(k, axis1, axis2)


@diag.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(data, 1)
    if (shape := data.known) is None:
        return
    if len(shape) == 1:
        out.unify((shape[0] + abs(attrs.k),) * 2)
        return
    axes = distinct_axes((attrs.axis1, attrs.axis2), len(shape))
    rows, columns = (shape[axis] for axis in axes)
    length = min(rows + min(attrs.k, 0), columns - max(attrs.k, 0))
    require(length >= 0, f"a matrix of shape {(rows, columns)} has no diagonal k={attrs.k}")
    out.unify((*collapsed(shape, axes, keepdims=False), length))


@linalg("sumlogdiag", always_lifts=True)
def sumlogdiag(A: Tensor) -> Tensor:
    """The sum of the logarithms of the diagonal of A."""
    return A.diagonal(0, -2, -1).log().sum(-1)


@sumlogdiag.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    one_per_matrix(A, out)


def _diagonal_length(A: ShapeSlot, offset: int) -> int | None:
    square(A)
    if (size := A[-1]) is None:
        return None
    require(abs(offset) < max(size, 1), f"offset {offset} lies outside a matrix of size {size}")
    return size - abs(offset)


@linalg("extractdiag", widen=False)
def extractdiag(A: Tensor, *, offset: int = 0) -> Tensor:
    """The diagonal of A that lies `offset` above the main one."""
    return A.diagonal(offset, -2, -1)


@extractdiag.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if A.dims is not None:
        out.unify((*A.dims[:-2], _diagonal_length(A, attrs.offset)))


@linalg("makediag", widen=False)
def makediag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Square matrices of zeros, with the last axis of A on the diagonal `offset` above the main one."""
    return A.diag_embed(offset)


@makediag.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(A, 1)
    if A.dims is not None:
        size = None if A.dims[-1] is None else A.dims[-1] + abs(attrs.offset)
        out.unify((*A.dims[:-1], size, size))


def _triangle_places(size: int, offset: int, lower: bool, device: torch.device) -> Tensor:
    """Where the triangle lies in the flattened matrix."""
    rows, columns = torch.tril_indices(size, size, -abs(offset), device=device)
    if offset > 0 or (offset == 0 and not lower):
        rows, columns = columns, rows
    return columns.add(rows, alpha=size)


@linalg("extracttrian", widen=False)
def extracttrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """A triangle of A as a vector: a lower one row after row, an upper one column after column.

    It reaches from the diagonal at `offset` to the nearer corner. For the main diagonal, `lower` says which.
    """
    places = _triangle_places(A.shape[-1], offset, lower, A.device)
    return A.flatten(-2).gather(-1, places.expand(*A.shape[:-2], -1))


@extracttrian.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if A.dims is not None:
        side = _diagonal_length(A, attrs.offset)
        out.unify((*A.dims[:-2], None if side is None else side * (side + 1) // 2))


def _size_around(count: int, offset: int) -> int:
    """The size of the matrix whose triangle at `offset` has `count` elements."""
    side = math.isqrt(2 * count)
    require(side * (side + 1) == 2 * count, f"no triangle has {count} elements")
    return side + abs(offset)


@linalg("maketrian", widen=False)
def maketrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """The square matrix from which `extracttrian` gives A, with 0 outside the triangle."""
    size = _size_around(A.shape[-1], offset)
    places = _triangle_places(size, offset, lower, A.device).expand(A.shape)
    return A.new_zeros(*A.shape[:-1], size * size).scatter_(-1, places, A).unflatten(-1, (size, size))


@maketrian.shapes
def _(A: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    at_least(A, 1)
    if A.dims is not None:
        size = None if A.dims[-1] is None else _size_around(A.dims[-1], attrs.offset)
        out.unify((*A.dims[:-1], size, size))
