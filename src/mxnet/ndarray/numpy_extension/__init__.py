"""`F.npx` where `F` is `mx.nd`: the operators of `mx.npx`."""

from mxnet.numpy_extension import _op, image, random
from mxnet.numpy_extension._op import *
