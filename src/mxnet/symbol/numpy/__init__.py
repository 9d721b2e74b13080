"""`F.np` where `F` is `mx.sym`: the functions of `mx.np`, making symbols."""

from typing import TYPE_CHECKING

from mxnet.numpy import _creation, _elementwise, _manipulation, _reduction
from mxnet.numpy.utils import *
from mxnet.symbol.numpy import _internal, _op, random
from mxnet.symbol.numpy._symbol import _Symbol
from mxnet.symbol.numpy._symbol import tracing as _tracing

if TYPE_CHECKING:  # so that editors find the functions
    from mxnet.numpy._creation import *
    from mxnet.numpy._elementwise import *
    from mxnet.numpy._manipulation import *
    from mxnet.numpy._reduction import *

globals().update(
    (name, _tracing(getattr(module, name)))
    for module in (_creation, _elementwise, _manipulation, _reduction)
    for name in module.__all__
)
