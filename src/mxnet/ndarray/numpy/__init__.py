"""`F.np` where `F` is `mx.nd`: the functions of `mx.np`."""

from mxnet.ndarray.numpy import _internal, _op
from mxnet.numpy import *
