"""Picking examples out of dense, sparse and on-disk arrays."""

import sys
from typing import Any

import numpy as np

from mxnet import ndarray as nd


def on_disk(source: Any) -> bool:
    """Whether `source` is an HDF5 data set, which is read a batch at a time."""
    h5py = sys.modules.get("h5py")
    return h5py is not None and isinstance(source, h5py.Dataset)


def csr_rows(values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, rows: Any, width: int) -> Any:
    """The CSR array made of the given `rows` of a matrix in that form."""
    counts = indptr[rows + 1] - indptr[rows]
    offsets = np.concatenate([[0], np.cumsum(counts)])
    chosen = np.repeat(indptr[rows] - offsets[:-1], counts) + np.arange(offsets[-1])
    parts = (values[chosen], indices[chosen], offsets)
    return nd.sparse.csr_matrix(parts, shape=(len(rows), width), dtype=values.dtype)


def take_rows(source: Any, rows: np.ndarray, axis: int = 0) -> Any:
    """The examples `rows`, along `axis`, of a dense, CSR or HDF5 array."""
    if on_disk(source):
        # HDF5 reads only rows that are in order and distinct.
        distinct, positions = np.unique(rows, return_inverse=True)
        block = source[(slice(None),) * axis + (distinct.tolist(),)]
        return nd.array(block.take(positions, axis), dtype=source.dtype)
    if source.stype == "csr":
        values, indices, indptr = (x.asnumpy() for x in (source.data, source.indices, source.indptr))
        return csr_rows(values, indices, indptr, rows, source.shape[1]).as_in_context(source.context)
    return nd.take(source, nd.array(rows, source.context, dtype=np.int64), axis=axis)
