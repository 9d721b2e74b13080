"""The image operators, on arrays."""

from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.register import populate

__all__ = populate(__name__, "_image_", NDArray)
