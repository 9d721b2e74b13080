"""Diagonals and triangles. Diagonal `k` lies that far above the main one."""

from typing import Any

import numpy as np

from mxnet._keywords import takes_device
from mxnet.numpy._arguments import is_symbol
from mxnet.numpy._creation import tri
from mxnet.numpy._dispatch import Tensor, call
from remx.core.context import Context

__all__ = [
    "diag", "diag_indices_from", "diagflat", "diagonal", "fill_diagonal", "trace", "tril", "tril_indices",
    "triu", "triu_indices", "triu_indices_from",
]  # fmt: skip


def diag(array: Tensor, k: int = 0) -> Tensor:
    """The diagonal `k` of a matrix, or the square matrix that has a vector there."""
    return call("_np_diag", array, k=k)


def diagflat(array: Tensor, k: int = 0) -> Tensor:
    """The square matrix that has all the values on its diagonal `k`."""
    return call("_np_diagflat", array, k=k)


def diagonal(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The diagonals of the matrices that two axes span, along a new last axis."""
    return call("_np_diagonal", a, offset=offset, axis1=axis1, axis2=axis2)


def trace(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, out: Any = None) -> Tensor:
    """The sums along the diagonals of the matrices that two axes span."""
    return call("_np_trace", a, offset=offset, axis1=axis1, axis2=axis2, out=out)


def tril(m: Tensor, k: int = 0) -> Tensor:
    """The matrices on the last two axes, with zeros above the diagonal `k`."""
    return call("_npi_tril", m, k=k)


def triu(m: Tensor, k: int = 0) -> Tensor:
    """The matrices on the last two axes, with zeros below the diagonal `k`."""
    return call("_npi_triu", m, k=k)


def fill_diagonal(a: Tensor, val: Any, wrap: bool = False) -> None:
    """Write `val`, repeated as needed, on the main diagonal. With `wrap` a tall matrix has several."""
    if is_symbol(a):
        raise NotImplementedError("fill_diagonal: a symbol cannot be written to; use np.where with np.eye")
    call("_npi_fill_diagonal", a, val=np.ravel(np.asarray(val)).tolist(), wrap=wrap, out=a)


def diag_indices_from(arr: Tensor) -> Any:
    """The positions of the main diagonal, as one vector per axis. For a symbol they are rows of a matrix."""
    rows = call("_npi_diag_indices_from", arr)
    return rows if is_symbol(arr) else tuple(rows)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, Tensor]:
    """The rows and the columns of the places on and below the diagonal `k` of an (n, m) matrix."""
    return tuple(call("_npi_tril_indices", n=n, k=k, m=n if m is None else m))


@takes_device
def triu_indices(
    n: int, k: int = 0, m: int | None = None, ctx: Context | None = None
) -> tuple[Tensor, Tensor]:
    """The rows and the columns of the places on and above the diagonal `k` of an (n, m) matrix."""
    places = call("_npx_nonzero", tri(n, m, k - 1, "int8", ctx) == 0)
    return places[:, 0], places[:, 1]


def triu_indices_from(arr: Tensor, k: int = 0) -> tuple[Tensor, Tensor]:
    """`triu_indices` for the shape of a matrix."""
    if getattr(arr, "ndim", 2) != 2:
        raise ValueError(f"triu_indices_from: expected a matrix, but the shape is {arr.shape}")
    places = call("_npx_nonzero", triu(call("_npi_full_like", arr, fill_value=1), k))
    return places[:, 0], places[:, 1]
