"""Making sparse arrays."""

import sys
import warnings
from typing import Any

import numpy as np

from mxnet.ndarray._array import NDArray
from mxnet.ndarray._sparse_arrays import BaseSparseNDArray, CSRNDArray, RowSparseNDArray
from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import InvalidValueError
from remx.core.shapes import Shape
from remx.runtime import components, conversion
from remx.runtime.invoke import copy_to


def is_sparse(value: Any) -> bool:
    """Whether `value` is a sparse array, ours or SciPy's."""
    scipy = sys.modules.get("scipy.sparse")  # whoever has such a matrix has imported it
    return isinstance(value, BaseSparseNDArray) or (scipy is not None and scipy.issparse(value))


def _context(ctx: Context | None) -> Context:
    return contexts.current() if ctx is None else contexts.parse(ctx)


def _dtype(dtype: Any, source: Any = None) -> dtypes.DType:
    return dtypes.parse(getattr(source, "dtype", np.float32) if dtype is None else dtype)


def _shape(shape: Any) -> Shape:
    return tuple(map(int, np.atleast_1d(shape)))


def _require_shape(found: Any, given: Any) -> None:
    if given is not None and _shape(found) != _shape(given):
        raise InvalidValueError(f"the source has shape {tuple(found)}, but shape={given} was asked for")


def _values(source: Any) -> Any:
    return source if isinstance(source, NDArray) else np.asarray(source)


def _extent(indices: Any) -> int:
    if not indices.size:
        raise InvalidValueError("there are no indices to tell the shape from; give shape=")
    return int(np.asarray(indices).max()) + 1


def zeros(
    stype: str,
    shape: Any,
    ctx: Context | None = None,
    dtype: Any = None,
    *,
    out: Any = None,
    name: str | None = None,
    **kwargs: Any,
) -> Any:
    """An array of zeros in the storage type `stype`. A sparse one stores nothing."""
    if kwargs:
        warnings.warn(f"sparse.zeros ignores {', '.join(kwargs)}.", stacklevel=2)
    if stype == "default":
        made = conversion.filled(NDArray, _shape(shape), 0, _dtype(dtype), ctx)
    else:
        made = components.empty(stype, _shape(shape), _dtype(dtype), _context(ctx))
    return made if out is None else made.copyto(out)


def empty(stype: str, shape: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """A sparse array that stores nothing."""
    return zeros(stype, shape, ctx, dtype)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """A copy of a sparse array, or a csr array from a SciPy matrix. The dtype is kept unless one is given."""
    if not is_sparse(source_array):
        raise InvalidValueError(
            f"expected a sparse array, but got {type(source_array).__name__}; use nd.array"
        )
    kind = _dtype(dtype, source_array)
    if isinstance(source_array, NDArray):
        return copy_to(source_array.detach(), _context(ctx), NDArray, kind)
    matrix = source_array.tocsr(copy=True)
    matrix.sum_duplicates()
    parts = matrix.data, matrix.indices, matrix.indptr
    return components.assemble("csr", _shape(matrix.shape), kind, _context(ctx), *parts)


def _converted(stype: str, source: Any, shape: Any, ctx: Context | None, dtype: Any) -> Any:
    if is_sparse(source):
        made = array(source, ctx, dtype)
        if made.stype != stype:
            raise InvalidValueError(f"expected a dense or {stype} source, but got a {made.stype} one")
    elif isinstance(source, NDArray):
        made = copy_to(source.detach(), _context(ctx), NDArray, _dtype(dtype, source)).tostype(stype)
    else:
        made = conversion.from_values(NDArray, source, _dtype(dtype, source), ctx).tostype(stype)
    _require_shape(made.shape, shape)
    return made


def _is_shape(source: tuple[Any, ...]) -> bool:
    return len(source) > 1 and all(isinstance(size, int | np.integer) for size in source)


def csr_matrix(arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None) -> CSRNDArray:
    """A csr array from one of these.

    - a dense matrix, a csr array or a SciPy matrix
    - `(rows, columns)`, for zeros
    - `(data, indices, indptr)`, the components of the format
    - `(data, (row, column))`, the coordinates of each value

    Values that are given for one place are added. The dtype is that of the values, or float32 for a list.

    >>> mx.nd.sparse.csr_matrix(([7, 8], [2, 0], [0, 1, 2]), shape=(2, 3)).asnumpy()
    array([[0., 0., 7.],
           [8., 0., 0.]], dtype=float32)
    """
    if not isinstance(arg1, tuple):
        return _converted("csr", arg1, shape, ctx, dtype)
    if len(arg1) == 2 and _is_shape(arg1):
        _require_shape(arg1, shape)
        return zeros("csr", arg1, ctx, dtype)
    if len(arg1) == 2 and isinstance(arg1[1], tuple) and len(arg1[1]) == 2:
        return _from_coordinates(
            _values(arg1[0]), np.asarray(arg1[1][0]), np.asarray(arg1[1][1]), shape, ctx, dtype
        )
    if len(arg1) != 3:
        raise InvalidValueError("csr_matrix: a tuple must be a shape, (data, indices, indptr) or coordinates")
    data, indices, indptr = map(_values, arg1)
    if not data.ndim == indices.ndim == indptr.ndim == 1:
        raise InvalidValueError("csr_matrix: data, indices and indptr must each have one axis")
    shape = (len(indptr) - 1, _extent(indices)) if shape is None else _shape(shape)
    return components.assemble("csr", shape, _dtype(dtype, arg1[0]), _context(ctx), data, indices, indptr)


def _from_coordinates(
    data: Any, rows: np.ndarray, columns: np.ndarray, shape: Any, ctx: Context | None, dtype: Any
) -> CSRNDArray:
    import scipy.sparse  # slow to import, and seldom needed

    wide = dtypes.widened(dtypes.parse(data))  # SciPy has no floats of 16 bits
    staged = np.asarray(data.astype(dtypes.name(wide)))
    try:
        matrix = scipy.sparse.coo_matrix((staged, (rows.astype("int64"), columns.astype("int64"))), shape)
    except (TypeError, ValueError) as error:
        raise InvalidValueError(f"csr_matrix: {error}") from None
    return array(matrix, ctx, _dtype(dtype, data))


def row_sparse_array(
    arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None
) -> RowSparseNDArray:
    """A row_sparse array from a dense or row_sparse array, a shape (for zeros), or `(data, indices)`.

    Rows that are given for one index are added. The dtype is that of the values, or float32 for a list.

    >>> mx.nd.sparse.row_sparse_array(([[1, 2]], [1]), shape=(2, 2)).asnumpy()
    array([[0., 0.],
           [1., 2.]], dtype=float32)
    """
    if not isinstance(arg1, tuple):
        return _converted("row_sparse", arg1, shape, ctx, dtype)
    if _is_shape(arg1):
        _require_shape(arg1, shape)
        return zeros("row_sparse", arg1, ctx, dtype)
    if len(arg1) != 2:
        raise InvalidValueError("row_sparse_array: a tuple must be a shape or (data, indices)")
    data, indices = map(_values, arg1)
    if indices.ndim != 1 or data.ndim == 0:
        raise InvalidValueError("row_sparse_array: indices must have one axis, and data at least one")
    shape = (_extent(indices), *data.shape[1:]) if shape is None else _shape(shape)
    if not data.size and not indices.size:
        return zeros("row_sparse", shape, ctx, _dtype(dtype, arg1[0]))
    if data.ndim != len(shape):
        raise InvalidValueError(f"row_sparse_array: data of shape {data.shape} cannot be rows of {shape}")
    return components.assemble("row_sparse", shape, _dtype(dtype, arg1[0]), _context(ctx), data, indices)
