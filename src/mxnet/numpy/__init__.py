"""NumPy's interface on MXNet's arrays, with gradients: `mx.np`.

Each function runs at once on arrays, and adds a node to the graph when it is given symbols.
"""

from mxnet.numpy import _creation, _elementwise, _manipulation, _reduction, multiarray, random, utils
from mxnet.numpy._creation import *
from mxnet.numpy._elementwise import *
from mxnet.numpy._manipulation import *
from mxnet.numpy._reduction import *
from mxnet.numpy.multiarray import *
from mxnet.numpy.utils import *
