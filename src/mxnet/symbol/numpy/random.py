"""`mx.np.random`, making symbols."""

from mxnet.numpy import random as _random
from mxnet.symbol.numpy._symbol import tracing

__all__ = ["choice", "normal", "rand", "randint", "randn", "uniform"]

normal, rand, randn, uniform = map(tracing, (_random.normal, _random.rand, _random.randn, _random.uniform))
choice, randint = map(tracing, (_random.choice, _random.randint))
