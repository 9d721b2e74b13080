"""`mx.np.random`, making symbols."""

from mxnet.numpy import random as _random
from mxnet.symbol.numpy._symbol import tracing

__all__ = ["choice", "normal", "rand", "randint", "randn", "uniform"]

choice = tracing(_random.choice)
normal = tracing(_random.normal)
rand = tracing(_random.rand)
randint = tracing(_random.randint)
randn = tracing(_random.randn)
uniform = tracing(_random.uniform)
