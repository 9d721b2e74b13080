"""NumPy's interface on MXNet's arrays, with gradients: `mx.np`.

Each function runs at once on arrays, and adds a node to the graph when it is given symbols.
"""

from mxnet.numpy import linalg, multiarray, random, utils
from mxnet.numpy._functions import *
from mxnet.numpy.multiarray import *
from mxnet.numpy.utils import *
