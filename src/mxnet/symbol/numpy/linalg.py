"""`mx.np.linalg`, making symbols."""

from mxnet.numpy import linalg as _source
from mxnet.symbol.numpy._symbol import tracing_twins

__all__ = list(_source.__all__)
globals().update(tracing_twins(_source, __all__, __name__))
