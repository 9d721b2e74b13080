"""The operators that NumPy lacks, in its style, on arrays."""

from mxnet.ndarray.register import populate
from mxnet.numpy.multiarray import ndarray

__all__ = populate(__name__, "_npx_", ndarray)
