"""Sparse arrays, "csr" and "row_sparse", and the operators that know them."""

from typing import TYPE_CHECKING, Any

from mxnet.ndarray._sparse_arrays import (
    BaseSparseNDArray,
    CSRNDArray,
    RowSparseNDArray,
    add,
    divide,
    multiply,
    subtract,
)
from mxnet.ndarray._sparse_creation import array, csr_matrix, empty, row_sparse_array, zeros
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import populate

__all__ = [
    "BaseSparseNDArray", "CSRNDArray", "RowSparseNDArray", "add", "array", "csr_matrix", "divide", "empty",
    "multiply", "row_sparse_array", "subtract", "zeros",
]  # fmt: skip
__all__ += populate(__name__, "_sparse_", NDArray)

if TYPE_CHECKING:  # the operators are added above, from the registry

    def __getattr__(name: str) -> Any: ...
