"""`npx.random`, making symbols."""

from mxnet.numpy_extension import random as _source
from mxnet.symbol.numpy._symbol import tracing_twins

__all__ = [name for name in _source.__all__ if name != "seed"]
globals().update(tracing_twins(_source, __all__, __name__))
