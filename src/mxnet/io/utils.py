"""Naming, slicing and reordering the arrays of a data set."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.ndarray import NDArray
from mxnet.ndarray.sparse import array as sparse_array  # noqa: F401  (MXNet offers it here)

Named = list[tuple[str, Any]]


def _on_disk(source: Any) -> bool:
    """Whether `source` is an HDF5 data set, which is read a batch at a time."""
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(source, h5py.Dataset)


def _as_source(name: str, source: Any) -> Any:
    if isinstance(source, NDArray):
        return source.as_nd_ndarray()
    try:
        return source if _on_disk(source) else nd.array(source)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of numbers, but is a {type(source).__name__}") from error


def _init_data(data: Any, allow_empty: bool, default_name: str) -> Named:
    """`(name, array)` pairs from an array, a list of them, or a dict, which is sorted by name."""
    if data is None:
        data = []
    elif isinstance(data, NDArray | np.ndarray) or _on_disk(data):
        data = [data]
    if isinstance(data, Mapping):
        pairs = sorted(data.items(), key=lambda pair: pair[0])
    elif isinstance(data, list):
        pairs = [(default_name if len(data) == 1 else f"_{i}_{default_name}", x) for i, x in enumerate(data)]
    else:
        raise TypeError(f"{default_name} must be an array, a list or a dict, not a {type(data).__name__}")
    expect(bool(pairs) or allow_empty, f"{default_name} needs at least one array")
    return [(name, _as_source(name, source)) for name, source in pairs]


def _has_instance(data: Named, dtype: type) -> bool:
    """Whether any of the arrays is of the class `dtype`."""
    return any(isinstance(array, dtype) for _, array in data)


def _csr_rows(values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, rows: Any, width: int) -> Any:
    """The CSR array made of the given `rows` of a matrix in that form."""
    counts = indptr[rows + 1] - indptr[rows]
    offsets = np.concatenate([[0], np.cumsum(counts)])
    chosen = np.repeat(indptr[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
    parts = (values[chosen], indices[chosen], offsets)
    return nd.sparse.csr_matrix(parts, shape=(len(rows), width), dtype=values.dtype)


def _take(source: Any, rows: np.ndarray, axis: int = 0) -> Any:
    if _on_disk(source):
        # HDF5 reads only rows that are in order and distinct.
        distinct, positions = np.unique(rows, return_inverse=True)
        block = source[(slice(None),) * axis + (distinct.tolist(),)]
        return nd.array(block.take(positions, axis), dtype=source.dtype)
    if source.stype == "csr":
        values, indices, indptr = (x.asnumpy() for x in (source.data, source.indices, source.indptr))
        return _csr_rows(values, indices, indptr, rows, source.shape[1]).as_in_context(source.context)
    return nd.take(source, nd.array(rows, source.context, dtype=np.int64), axis=axis)


def _getdata_by_idx(data: Named, idx: Sequence[int] | np.ndarray, axis: int = 0) -> Named:
    """The arrays with their examples in the order `idx`. Those on disk stay as they are."""
    return [(name, x if _on_disk(x) else _take(x, np.asarray(idx), axis)) for name, x in data]


def _slice_along_batch_axis(data: Any, s: slice, batch_axis: int) -> Any:
    """The examples `s` of an array."""
    return data[s] if batch_axis == 0 else nd.slice_axis(data, axis=batch_axis, begin=s.start, end=s.stop)
