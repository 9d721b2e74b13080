"""Random shapes, arrays and matrices. All draw from NumPy's global generator, which `with_seed` seeds."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet._testing.references import assign_each
from mxnet.context import Context
from mxnet.ndarray import NDArray, sparse
from remx.core.errors import InvalidValueError

Shape = Sequence[int]
Modifier = Callable[[Any], Any] | None


def _rand_shape(limits: Shape, allow_zero_size: bool) -> tuple[int, ...]:
    return tuple(int(np.random.randint(0 if allow_zero_size else 1, limit + 1)) for limit in limits)


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """A shape of `num_dim` axes, each from 1 (or 0) to `dim` long."""
    return _rand_shape([dim] * num_dim, allow_zero_size)


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """A shape of at most `(dim0, dim1)`."""
    return _rand_shape((dim0, dim1), allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> tuple[int, ...]:
    """A shape of at most `(dim0, dim1, dim2)`."""
    return _rand_shape((dim0, dim1, dim2), allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    """A point with integer coordinates; the upper bounds are excluded."""
    return int(np.random.randint(x_low, x_high)), int(np.random.randint(y_low, y_high))


def random_arrays(*shapes: Shape) -> Any:
    """Standard normal float32 NumPy arrays: one for one shape, otherwise a list."""
    arrays = [np.array(np.random.standard_normal(shape), np.float32) for shape in shapes]
    return arrays[0] if len(shapes) == 1 else arrays


def random_uniform_arrays(
    *shapes: Shape, low: float = 0, high: float = 1, dtype: Any = np.float32
) -> list[Any]:
    """A list of uniform NumPy arrays."""
    return [np.array(np.random.uniform(low, high, shape), dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """`k` elements of `population`, without replacement."""
    return random.sample(list(population), k)


def shuffle_csr_column_indices(csr: Any) -> None:
    """Store each row of a SciPy CSR matrix in random order, in place. It remains the same matrix."""
    order = _shuffled_within_rows(csr.indptr)
    csr.indices[:], csr.data[:] = csr.indices[order], csr.data[order]
    csr.has_sorted_indices = False


def _shuffled_within_rows(indptr: np.ndarray) -> np.ndarray:
    rows = np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))
    return np.lexsort((np.random.rand(len(rows)), rows))


def _uniform_pattern(rows: int, columns: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    # A Generator samples without building a permutation of every position.
    generator = np.random.default_rng(np.random.randint(2**31))
    positions = np.sort(generator.choice(rows * columns, count, replace=False))
    return np.searchsorted(positions, np.arange(rows + 1) * columns), positions % max(columns, 1)


def _power_law_pattern(rows: int, columns: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every row has an entry, and each has twice as many as the one before while `count` lasts."""
    if count < 2 * rows:
        raise InvalidValueError(
            f"a power law needs two entries a row on average; {count} is too few for {rows}"
        )
    wanted = np.minimum(2.0 ** np.minimum(np.arange(1, rows + 1), 62), columns).astype(np.int64)
    lengths = 1 + np.diff(np.minimum(np.cumsum(wanted - 1), count - rows), prepend=0)
    indptr = np.concatenate([[0], np.cumsum(lengths)])
    return indptr, np.arange(indptr[-1]) - np.repeat(indptr[:-1], lengths)


def _stored_values(shape: Shape, dtype: Any, data_init: Any, modifier_func: Modifier) -> np.ndarray:
    if data_init is not None:
        values = np.full(shape, data_init)
    elif np.dtype(dtype).kind == "f":
        values = np.random.rand(*shape)
    else:
        values = np.random.randint(1, 100, shape)
    return assign_each(values.astype(dtype), modifier_func).astype(dtype)


def rand_sparse_ndarray(
    shape: Shape,
    stype: str,
    density: float | None = None,
    dtype: Any = None,
    distribution: str | None = None,
    data_init: Any = None,
    rsp_indices: Any = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
    ctx: Context | None = None,
) -> tuple[Any, tuple[Any, ...]]:
    """A sparse array and its parts: `(values, rows)` for row_sparse, `(indptr, indices, data)` for csr.

    About the share `density` (random if None) is stored, or just the rows `rsp_indices`. Values are
    `data_init` or uniform in [0, 1), passed through `modifier_func`. csr arrays also come in the
    `distribution` "powerlaw", whose rows double in length.
    """
    expect(stype in ("csr", "row_sparse"), f"the storage type must be 'csr' or 'row_sparse', not {stype!r}")
    shape, dtype = tuple(shape), np.float32 if dtype is None else dtype
    density = np.random.rand() if density is None else density
    if not 0 <= density <= 1:
        raise InvalidValueError(f"density must lie between 0 and 1, got {density}")
    if distribution not in (None, "uniform") and (stype, distribution) != ("csr", "powerlaw"):
        raise InvalidValueError(f"{stype} arrays do not come in the distribution {distribution!r}")
    if stype == "row_sparse":
        chosen = np.flatnonzero(np.random.rand(shape[0]) < density) if rsp_indices is None else rsp_indices
        rows = np.unique(np.asarray(chosen, np.int64))
        values = _stored_values((len(rows), *shape[1:]), dtype, data_init, modifier_func)
        return sparse.row_sparse_array((values, rows), shape=shape, ctx=ctx, dtype=dtype), (values, rows)
    expect(len(shape) == 2, f"a csr array has two axes, not shape {shape}")
    pattern = _power_law_pattern if distribution == "powerlaw" else _uniform_pattern
    indptr, columns = pattern(shape[0], shape[1], int(density * math.prod(shape)))
    if shuffle_csr_indices:
        columns = columns[_shuffled_within_rows(indptr)]
    values = _stored_values(columns.shape, dtype, data_init, modifier_func)
    matrix = sparse.csr_matrix((values, columns, indptr), shape=shape, ctx=ctx, dtype=dtype)
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def rand_ndarray(
    shape: Shape,
    stype: str = "default",
    density: float | None = None,
    dtype: Any = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Context | None = None,
) -> NDArray:
    """A standard normal dense array, or the array of `rand_sparse_ndarray`."""
    if stype != "default":
        return rand_sparse_ndarray(
            shape, stype, density, dtype, distribution, None, None, modifier_func, shuffle_csr_indices, ctx
        )[0]
    values = assign_each(random_arrays(shape), modifier_func)
    return nd.array(values, dtype=np.float32 if dtype is None else dtype, ctx=ctx)


def create_sparse_array(
    shape: Shape,
    stype: str,
    data_init: Any = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: Modifier = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> NDArray:
    """The array of `rand_sparse_ndarray`."""
    return rand_sparse_ndarray(
        shape, stype, density, dtype, None, data_init, rsp_indices, modifier_func, shuffle_csr_indices
    )[0]


def create_sparse_array_zd(
    shape: Shape,
    stype: str,
    density: float,
    data_init: Any = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: Modifier = None,
    shuffle_csr_indices: bool = False,
) -> NDArray:
    """`create_sparse_array`, except that a row_sparse array stores only `rsp_indices`, by default none."""
    share = density if stype == "csr" else 0
    return create_sparse_array(
        shape, stype, data_init, rsp_indices, dtype, modifier_func, share, shuffle_csr_indices
    )


def create_vector(size: int, dtype: Any = np.int64) -> NDArray:
    """0, 1, ..., `size` - 1."""
    return nd.array(np.arange(size), dtype=dtype)


def create_2d_np_tensor(rows: int, columns: int, dtype: Any = np.int64) -> Any:
    """`create_2d_tensor` as an `mx.np` array."""
    return create_2d_tensor(rows, columns, dtype).as_np_ndarray()


def create_2d_tensor(rows: int, columns: int, dtype: Any = np.int64) -> NDArray:
    """A matrix whose every element is the number of its row."""
    return create_vector(rows, dtype).reshape((rows, 1)).broadcast_to((rows, columns))


def get_identity_mat(size: int) -> NDArray:
    """The float32 identity matrix."""
    return nd.array(np.eye(size, dtype=np.float32))


def get_identity_mat_batch(size: int) -> NDArray:
    """Two identity matrices, stacked."""
    return nd.array(np.stack([np.eye(size, dtype=np.float32)] * 2))


def new_orthonormal_matrix_2d(n: int) -> np.ndarray:
    """A random orthogonal matrix."""
    return np.linalg.qr(np.random.standard_normal((n, n)))[0]


def _eigenvalues(n: int) -> np.ndarray:
    """Distinct values of either sign, from 1 to 10 in size."""
    sizes = 1 + 9 * (np.random.permutation(n) + np.random.uniform(0.1, 0.9, n)) / n
    return sizes * np.random.choice([-1, 1], n)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """A well-conditioned symmetric matrix."""
    basis = new_orthonormal_matrix_2d(n)
    return basis * _eigenvalues(n) @ basis.T


def new_matrix_with_real_eigvals_2d(n: int) -> np.ndarray:
    """A well-conditioned matrix that is not symmetric, but whose eigenvalues are real."""
    basis = new_orthonormal_matrix_2d(n) * np.random.uniform(1, 2, n) @ new_orthonormal_matrix_2d(n)
    return basis * _eigenvalues(n) @ np.linalg.inv(basis)


def _stacked(make: Callable[[int], np.ndarray], shape: Shape) -> np.ndarray:
    return np.array([make(shape[-1]) for _ in np.ndindex(*shape[:-2])]).reshape(shape)


def new_sym_matrix_with_real_eigvals_nd(shape: Shape) -> np.ndarray:
    """A stack of `new_sym_matrix_with_real_eigvals_2d`."""
    return _stacked(new_sym_matrix_with_real_eigvals_2d, shape)


def new_matrix_with_real_eigvals_nd(shape: Shape) -> np.ndarray:
    """A stack of `new_matrix_with_real_eigvals_2d`."""
    return _stacked(new_matrix_with_real_eigvals_2d, shape)
