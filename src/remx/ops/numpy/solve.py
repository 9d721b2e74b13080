"""The equations, inverses and ranks of `np.linalg`."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.shapes import Partial, broadcast, distinct_axes
from remx.ops.axes import at_least, numbered_outputs
from remx.ops.linalg.matrices import require_finite, square
from remx.ops.numpy.promotion import alike, promoting
from remx.registry import FLOATS, Attrs, Ints, Positive, Shape, ShapeSlot, TypeSlot, op, require, same

_FLOATS = same(FLOATS)


def _holds_vectors(A: Shape, B: Shape) -> bool:
    return len(B) in (1, len(A) - 1)


@op("_npi_solve", dtypes=promoting(FLOATS))
def solve(A: Tensor, B: Tensor) -> Tensor:
    """The X with A @ X = B. B holds vectors if it has one axis, or one fewer than A, else matrices."""
    A, B = alike(A, B)
    vectors = _holds_vectors(A.shape, B.shape)
    B = B.unsqueeze(-1) if vectors else B
    batch = torch.broadcast_shapes(A.shape[:-2], B.shape[:-2])
    # In full, so that torch does not take B for vectors by a rule of its own.
    result: Tensor = torch.linalg.solve(A, B.expand(*batch, *B.shape[-2:]))
    return result.squeeze(-1) if vectors else result


@solve.shapes
def _(A: ShapeSlot, B: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    square(A)
    at_least(B, 1)
    if A.known is not None and B.known is not None:
        rows = -1 if _holds_vectors(A.known, B.known) else -2
        require(B[rows] == A[-1], f"A of shape {A.known} and B of shape {B.known} differ in their rows")
        out.unify((*(broadcast(A.known[:-2], B.known[:rows]) or ()), *B.known[rows:]))


@op("_npi_tensorinv", dtypes=_FLOATS)
def tensorinv(a: Tensor, *, ind: Positive = 2) -> Tensor:
    """The inverse of `a` for `tensordot` over `ind` axes: its first `ind` axes become the last."""
    size = math.prod(a.shape[:ind])
    inverse: Tensor = torch.linalg.inv(a.reshape(size, size))
    return inverse.reshape((*a.shape[ind:], *a.shape[:ind]))


@tensorinv.output_shape
def _(a: Shape, attrs: Attrs) -> Shape:
    front, back = a[: attrs.ind], a[attrs.ind :]
    require(a and math.prod(front) == math.prod(back), f"the axes {front} and {back} must be equally large")
    return back + front


def _moved_last(ndim: int, axes: Ints) -> list[int]:
    last = distinct_axes(axes, ndim)
    return [*(axis for axis in range(ndim) if axis not in last), *last]


def _unknowns(a: Shape, b: Shape, axes: Ints) -> Shape:
    """The shape of a tensorsolve's result. With equal ranks it is all of `a`, as in NumPy."""
    return tuple(a[axis] for axis in _moved_last(len(a), axes))[len(b) - len(a) :]


@op("_npi_tensorsolve", dtypes=promoting(FLOATS))
def tensorsolve(a: Tensor, b: Tensor, *, a_axes: Ints = ()) -> Tensor:
    """The x with tensordot(a, x, x.ndim) = b, once the axes `a_axes` of `a` are moved to its end."""
    a, b = alike(a, b)
    matrix = a.permute(_moved_last(a.ndim, a_axes)).reshape(b.numel(), b.numel())
    result: Tensor = torch.linalg.solve(matrix, b.reshape(-1))
    return result.reshape(_unknowns(a.shape, b.shape, a_axes))


@tensorsolve.output_shape
def _(a: Shape, b: Shape, attrs: Attrs) -> Shape:
    shape, size = _unknowns(a, b, attrs.a_axes), math.prod(b)
    require(
        math.prod(shape) == size and math.prod(a) == size * size,
        f"a of shape {a} and b of shape {b} do not give as many equations as unknowns",
    )
    return shape


def _pseudoinverse(A: Tensor, rcond: Tensor | float, hermitian: bool) -> Tensor:
    require_finite("A", A)
    cutoff = torch.as_tensor(rcond, dtype=A.dtype, device=A.device).detach()
    result: Tensor = torch.linalg.pinv(A, rtol=cutoff.expand(A.shape[:-2]), hermitian=hermitian)
    return result


@op("_npi_pinv", dtypes=same(FLOATS, free=["rcond"]))
def pinv(A: Tensor, rcond: Tensor, *, hermitian: bool = False) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as 0."""
    return _pseudoinverse(A, rcond, hermitian)


@op("_npi_pinv_scalar_rcond", dtypes=_FLOATS)
def pinv_scalar_rcond(A: Tensor, *, rcond: float = 1e-15, hermitian: bool = False) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rcond` times the largest count as 0."""
    return _pseudoinverse(A, rcond, hermitian)


def _batch_of(A: Shape, cutoff: Shape, hermitian: bool) -> Partial:
    require(len(A) >= 2, f"the input must have at least 2 axes, but has shape {A}")
    require(not hermitian or A[-1] == A[-2], f"hermitian matrices must be square, but the shape is {A}")
    return broadcast(A[:-2], cutoff)


@pinv.output_shape
def _pinv_shape(A: Shape, rcond: Shape, attrs: Attrs) -> Shape:
    batch = _batch_of(A, rcond, attrs.hermitian)
    require(batch == A[:-2], f"rcond of shape {rcond} cannot be broadcast to the batch {A[:-2]}")
    return (*A[:-2], A[-1], A[-2])


@pinv_scalar_rcond.output_shape
def _(A: Shape, attrs: Attrs) -> Shape:
    return _pinv_shape(A, (), attrs)


def _singular_values(M: Tensor, hermitian: bool) -> Tensor:
    require_finite("the matrix", M)
    values: Tensor = torch.linalg.eigvalsh(M).abs() if hermitian else torch.linalg.svdvals(M)
    return values


def _significant(values: Tensor, share: float) -> Tensor:
    """How many singular values exceed a share of the largest."""
    return (values > (values.amax(-1, keepdim=True) * share if values.shape[-1] else 0)).sum(-1)


_RANK: dict[str, Any] = {"dtypes": same(FLOATS, free=["tol"], out=dtypes.int64), "differentiable": False}


@op("_npi_matrix_rank", **_RANK)
def matrix_rank(M: Tensor, tol: Tensor, *, hermitian: bool = False) -> Tensor:
    """How many singular values exceed `tol`. For a vector: 1 unless it is all zeros."""
    return M.any() if M.ndim < 2 else (_singular_values(M, hermitian) > tol.unsqueeze(-1)).sum(-1)


@op("_npi_matrix_rank_none_tol", **_RANK)
def matrix_rank_none_tol(
    M: Tensor, *, finfoEps32: float = 0, finfoEps64: float = 0, hermitian: bool = False
) -> Tensor:
    """How many singular values exceed the largest times the longer side times the dtype's epsilon."""
    if M.ndim < 2:
        return M.any()
    eps = (finfoEps64 if M.dtype is dtypes.float64 else finfoEps32) or torch.finfo(M.dtype).eps
    return _significant(_singular_values(M, hermitian), max(M.shape[-2:]) * eps)


@matrix_rank.output_shape
def _rank_shape(M: Shape, tol: Shape, attrs: Attrs) -> Partial:
    return _batch_of(M, tol, attrs.hermitian) if len(M) >= 2 else ()


@matrix_rank_none_tol.output_shape
def _(M: Shape, attrs: Attrs) -> Partial:
    return _rank_shape(M, (), attrs)


@op("_npi_lstsq", dtypes=_FLOATS, outputs=numbered_outputs(4), dynamic=True)
def lstsq(
    A: Tensor,
    B: Tensor,
    *,
    rcond: float = -1,
    finfoEps32: float = 0,
    finfoEps64: float = 0,
    new_default: bool = False,
) -> tuple[Tensor, ...]:
    """The shortest X that brings A @ X closest to B; the squared residuals; A's rank; its singular values.

    There are residuals only if A has full rank and more rows than columns. Singular values up to `rcond`
    times the largest count as 0. A negative one stands for the dtype's epsilon, which `new_default`
    multiplies by the longer side.
    """
    eps = (finfoEps64 if A.dtype is dtypes.float64 else finfoEps32) or torch.finfo(A.dtype).eps
    share = eps * max(A.shape) if new_default else rcond if 0 <= rcond < 1 else eps
    # In float64, since going through the inverse loses digits that a direct solver keeps.
    A, B = A.double(), B.double()
    solution, values = _pseudoinverse(A, share, False) @ B, _singular_values(A, False)
    rank = _significant(values, share)
    residuals = (A @ solution - B).square().sum(0).reshape(-1)
    return solution, residuals if len(A) > rank == A.shape[1] else residuals[:0], rank, values


@lstsq.dtypes
def _(A: TypeSlot, B: TypeSlot, out: Sequence[TypeSlot], attrs: Attrs) -> None:
    A.require(FLOATS)
    for slot in (B, out[0], out[1], out[3]):
        slot.unify(A)
    out[2].unify(dtypes.int64)


@lstsq.shapes
def _(A: ShapeSlot, B: ShapeSlot, out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    A.require_rank(2)
    out[2].unify(())
    if A.known is not None and B.known is not None:
        require(
            B.ndim in (1, 2) and B[0] == A[0],
            f"B must be a vector or matrix with the {A[0]} rows of A, but has shape {B.known}",
        )
        out[0].unify((A[1], *B.known[1:]))
        out[3].unify((min(A.known),))
