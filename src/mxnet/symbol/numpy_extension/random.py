"""`npx.random`, making symbols."""

from mxnet.numpy_extension import random as _source
from mxnet.symbol.numpy._symbol import tracing

__all__ = [name for name in _source.__all__ if name != "seed"]
globals().update((name, tracing(getattr(_source, name))) for name in __all__)
