"""`mx.np.linalg`, making symbols."""

from mxnet.numpy import linalg as _source
from mxnet.symbol.numpy._symbol import tracing

__all__ = list(_source.__all__)
globals().update((name, tracing(getattr(_source, name))) for name in __all__)
