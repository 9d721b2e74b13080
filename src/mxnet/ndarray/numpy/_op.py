"""The `_np_` operators, which `mx.np` functions call, on arrays."""

from mxnet.ndarray.register import populate
from mxnet.numpy.multiarray import ndarray

__all__ = populate(__name__, "_np_", ndarray)
