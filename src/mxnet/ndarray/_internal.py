"""The operators whose names start with an underscore, on arrays."""

from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import populate

__all__ = populate(__name__, "_", NDArray)
