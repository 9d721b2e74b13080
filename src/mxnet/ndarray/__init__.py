"""Arrays and the operators on them: `mx.nd`."""

from mxnet._shared.methods import add_fluent_methods as _add_fluent_methods
from mxnet.ndarray import _internal, contrib, image, linalg, op, random, sparse
from mxnet.ndarray import numpy as np
from mxnet.ndarray import numpy_extension as npx
from mxnet.ndarray._cached_op import CachedOp
from mxnet.ndarray.ndarray import *
from mxnet.ndarray.ndarray import NDArray, arange
from mxnet.ndarray.op import *
from mxnet.ndarray.utils import *

_add_fluent_methods(NDArray, globals())
