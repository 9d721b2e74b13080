"""`F.npx` where `F` is `mx.nd`: the operators of `mx.npx`."""

from mxnet.numpy_extension import *
from mxnet.numpy_extension import _op, image, random
