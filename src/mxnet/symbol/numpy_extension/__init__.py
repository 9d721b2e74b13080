"""`F.npx` where `F` is `mx.sym`: the operators of `mx.npx`, making symbols."""

from mxnet.symbol.numpy_extension import image, random
from mxnet.symbol.numpy_extension._op import *

# isort: split
from mxnet.symbol.numpy_extension._control_flow import cond, foreach, while_loop  # type: ignore[assignment]
