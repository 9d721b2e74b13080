"""`F.np` where `F` is `mx.sym`: the functions of `mx.np`, making symbols."""

from mxnet.numpy import _creation, _elementwise, _manipulation, _reduction
from mxnet.numpy.utils import *
from mxnet.symbol.numpy import _internal, _op, random
from mxnet.symbol.numpy._symbol import _Symbol
from mxnet.symbol.numpy._symbol import tracing as _tracing

globals().update(
    (name, _tracing(getattr(module, name)))
    for module in (_creation, _elementwise, _manipulation, _reduction)
    for name in module.__all__
)
