"""`F.np` where `F` is `mx.sym`: the functions of `mx.np`, making symbols."""

from typing import TYPE_CHECKING

from mxnet.numpy import _functions
from mxnet.numpy.utils import *
from mxnet.symbol.numpy import _internal, _op, linalg, random
from mxnet.symbol.numpy._symbol import _Symbol
from mxnet.symbol.numpy._symbol import tracing_twins as _tracing_twins

if TYPE_CHECKING:  # so that editors find the functions
    from mxnet.numpy._functions import *

globals().update(_tracing_twins(_functions, (name for name in vars(_functions) if name[0] != "_"), __name__))
