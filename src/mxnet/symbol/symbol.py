"""`Symbol` and the functions on it that are no operators, at the path where MXNet has them."""

from mxnet.symbol import _arithmetic, _creation, _graphs
from mxnet.symbol._arithmetic import *  # noqa: F403
from mxnet.symbol._creation import *  # noqa: F403
from mxnet.symbol._graphs import *  # noqa: F403
from mxnet.symbol._symbol import Symbol

__all__ = ["Symbol"]
__all__ += _arithmetic.__all__
__all__ += _creation.__all__
__all__ += _graphs.__all__
