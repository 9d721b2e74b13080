"""Linear algebra. The matrices lie in the last two axes; the axes before them are a batch."""

import functools
from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

from mxnet.base import numeric_types
from mxnet.numpy import _functions as np
from mxnet.numpy._dispatch import Tensor, call
from mxnet.numpy._products import outer, tensordot
from remx.ops.numpy.norm import FLAT, FROBENIUS, NUCLEAR

__all__ = [
    "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "multi_dot", "norm", "outer", "pinv",
    "qr", "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot",
    "vector_norm",
]  # fmt: skip


def _order(name: str, ord: Any) -> float:
    if isinstance(ord, str) and ord not in ("inf", "-inf"):
        raise ValueError(f"{name}: there is no norm of order {ord!r}")
    return 2 if ord is None else float(ord)


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The vector norm over one axis, or the matrix norm over two. By default, the length of all values.

    For vectors `ord` is any number. For matrices it is 1, 2 or inf, their negatives, "fro" or "nuc".
    """
    two_axes = isinstance(axis, tuple | list) and len(axis) == 2
    if ord in ("fro", "f", "nuc") or (ord is None and two_axes):
        ord, flag = 2, NUCLEAR if ord == "nuc" else FROBENIUS
    else:
        flag = FLAT if ord is None and axis is None else 0 if two_axes else -1
    axes = (axis,) if isinstance(axis, numeric_types) else axis
    return call("_npi_norm", x, ord=_order("norm", ord), axis=axes, keepdims=keepdims, flag=flag)


def vector_norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    """The norm of order `ord`, by default 2, over any axes, by default all.

    As in MXNet, `keepdims` keeps a tuple of axes, or all of them, as a single first axis.
    """
    if keepdims and not isinstance(axis, numeric_types):
        return np.expand_dims(vector_norm(x, ord, axis), 0)
    return call("_npi_norm", x, ord=_order("vector_norm", ord), axis=axis, keepdims=keepdims, flag=FLAT)


def matrix_norm(x: Tensor, ord: Any = "fro", axis: Any = (-2, -1), keepdims: bool = False) -> Tensor:
    """`norm` over two axes."""
    if not isinstance(axis, tuple | list) or len(axis) != 2:
        raise ValueError(f"matrix_norm: axis must be a pair, but is {axis!r}")
    return norm(x, ord, axis, keepdims)


def cond(x: Tensor, p: Any = None) -> Tensor:
    """The condition number in the norm `p`: by default the ratio of the extreme singular values."""
    if p in (None, 2, -2):
        return matrix_norm(x, p or 2) / matrix_norm(x, -(p or 2))
    return matrix_norm(x, p) * matrix_norm(inv(x), p)


def cholesky(a: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L with L @ L.T = a, for a symmetric positive definite `a`; with `upper`, L.T."""
    return call("_npi_cholesky", a, lower=False if upper else None)


def qr(a: Tensor, mode: str | None = "reduced") -> Any:
    """Q with orthonormal columns and an upper triangular R, for which Q @ R = a. Mode "r" gives R alone."""
    if mode not in (None, "reduced", "r"):
        raise NotImplementedError(f"qr: only the modes 'reduced' and 'r' are supported, but got {mode!r}")
    factors = tuple(call("_npi_qr", a))
    return factors[1] if mode == "r" else factors


def svd(a: Tensor) -> tuple[Tensor, ...]:
    """U, the falling singular values S, and V, for which U @ diag(S) @ V = a, each as small as can be."""
    return tuple(call("_npi_svd", a))


def svdvals(a: Tensor) -> Tensor:
    """The falling singular values."""
    return svd(a)[1]


def eig(a: Tensor) -> tuple[Tensor, ...]:
    """The eigenvalues, which must be real, and in columns their eigenvectors."""
    return tuple(call("_npi_eig", a))


def eigvals(a: Tensor) -> Tensor:
    """The eigenvalues, which must be real, in no particular order."""
    return call("_npi_eigvals", a)


def _triangle(UPLO: str | bool, upper: bool) -> str:
    """MXNet 1.9 says UPLO="U" where 2.0 says upper=True, in the same position."""
    return "U" if upper or UPLO is True else UPLO or "L"


def eigh(a: Tensor, UPLO: str | bool = "L", upper: bool = False) -> tuple[Tensor, ...]:
    """`eigvalsh`, and in columns the eigenvectors."""
    return tuple(call("_npi_eigh", a, UPLO=_triangle(UPLO, upper)))


def eigvalsh(a: Tensor, UPLO: str | bool = "L", upper: bool = False) -> Tensor:
    """The rising eigenvalues of a symmetric matrix. Only its lower triangle is read, or its upper one."""
    return call("_npi_eigvalsh", a, UPLO=_triangle(UPLO, upper))


def det(a: Tensor) -> Tensor:
    """The determinant."""
    return call("_npi_det", a)


def slogdet(a: Tensor) -> tuple[Tensor, ...]:
    """The sign of the determinant, and the logarithm of its size."""
    return tuple(call("_npi_slogdet", a))


def matrix_rank(M: Tensor, tol: Any = None, hermitian: bool = False, rtol: Any = None) -> Tensor:
    """How many singular values exceed `tol`, by default rounding error. MXNet 2.0 calls it `rtol`."""
    tol = tol if rtol is None else rtol
    if tol is None:
        return call("_npi_matrix_rank_none_tol", M, hermitian=hermitian)
    if isinstance(tol, numeric_types):
        tol = np.zeros_like(M.sum()) + tol
    return call("_npi_matrix_rank", M, tol, hermitian=hermitian)


def inv(a: Tensor) -> Tensor:
    """The inverse. A singular matrix is refused."""
    return call("_npi_inv", a)


def pinv(a: Tensor, rcond: Any = 1e-15, hermitian: bool = False, rtol: Any = None) -> Tensor:
    """The Moore-Penrose inverse. Singular values up to `rcond` (or `rtol`) times the largest count as 0."""
    rcond = rcond if rtol is None else rtol
    if rcond is None or isinstance(rcond, numeric_types):
        return call("_npi_pinv_scalar_rcond", a, rcond=rcond, hermitian=hermitian)
    return call("_npi_pinv", a, rcond, hermitian=hermitian)


def solve(a: Tensor, b: Tensor) -> Tensor:
    """The x with a @ x = b. `b` holds vectors if it has one axis, or one fewer than `a`."""
    return call("_npi_solve", a, b)


def lstsq(a: Tensor, b: Tensor, rcond: Any = "warn") -> tuple[Tensor, ...]:
    """The shortest x that brings a @ x closest to `b`, the squared residuals, a's rank and singular values.

    Singular values up to `rcond` times the largest count as 0. By default that is the dtype's epsilon, and
    for None epsilon times the longer side.
    """
    return tuple(call("_npi_lstsq", a, b, rcond=-1 if rcond == "warn" else rcond, new_default=rcond is None))


def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    """The inverse for `tensordot` over `ind` axes."""
    return call("_npi_tensorinv", a, ind=ind)


def tensorsolve(a: Tensor, b: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """The x with tensordot(a, x, x.ndim) = b, once `axes` of `a` are moved to its end."""
    return call("_npi_tensorsolve", a, b, a_axes=axes)


def matrix_power(a: Tensor, n: int) -> Tensor:
    """`a` multiplied with itself `n` times; for a negative `n`, its inverse."""
    if not isinstance(n, numeric_types) or n % 1:
        raise TypeError(f"matrix_power: n must be an integer, but is {n!r}")
    if (shape := getattr(a, "shape", None)) is not None and (len(shape) < 2 or shape[-1] != shape[-2]):
        raise LinAlgError(f"matrix_power: the matrices must be square, but the shape is {shape}")
    if n == 0:
        ones = np.ones_like(np.einsum("...ii->...i", a))
        return np.tril(matrix_transpose(np.tril(np.einsum("...i,...j->...ij", ones, ones))))
    if n < 0:
        return matrix_power(inv(a), -n)
    if n == 1:
        return a * 1
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


def multi_dot(arrays: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The `dot` of two or more arrays, from left to right."""
    if len(arrays) < 2:
        raise ValueError("multi_dot: give at least two arrays")
    return np.dot(functools.reduce(np.dot, arrays[:-1]), arrays[-1], out=out)


def matrix_transpose(a: Tensor) -> Tensor:
    """The last two axes swapped."""
    return np.swapaxes(a, -1, -2)


def diagonal(a: Tensor, offset: int = 0) -> Tensor:
    """The diagonal of each matrix; a positive `offset` lies above the main one."""
    return np.diagonal(a, offset, -2, -1)


def trace(a: Tensor, offset: int = 0) -> Tensor:
    """The sum of `diagonal`."""
    return np.trace(a, offset, -2, -1)


def cross(a: Tensor, b: Tensor, axis: int = -1) -> Tensor:
    """The cross products of the vectors along `axis`."""
    return np.cross(a, b, axis=axis)


def vecdot(a: Tensor, b: Tensor, axis: int | None = None) -> Tensor:
    """The dot products of the vectors along `axis`, by default of the flattened arrays."""
    return np.vdot(a, b) if axis is None else np.sum(a * b, axis=axis)
