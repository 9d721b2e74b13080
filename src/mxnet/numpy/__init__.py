"""NumPy's interface on MXNet's arrays, with gradients: `mx.np`.

Each function runs at once on arrays, and adds a node to the graph when it is given symbols.
"""

from mxnet.numpy import (
    arrayprint,
    fallback,
    fallback_linalg,
    function_base,
    io,
    linalg,
    multiarray,
    random,
    stride_tricks,
    utils,
)
from mxnet.numpy._functions import *
from mxnet.numpy._types import *
from mxnet.numpy.arrayprint import *
from mxnet.numpy.fallback import *
from mxnet.numpy.io import *
from mxnet.numpy.multiarray import *
from mxnet.numpy.utils import *
