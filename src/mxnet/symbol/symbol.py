"""`Symbol` and the functions on it that are no operators, at the path where MXNet has them."""

from mxnet.symbol._arithmetic import *  # noqa: F403
from mxnet.symbol._creation import *  # noqa: F403
from mxnet.symbol._graphs import *  # noqa: F403
from mxnet.symbol._symbol import Symbol as Symbol
