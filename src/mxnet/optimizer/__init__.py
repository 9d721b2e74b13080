"""Rules that turn gradients into changes of weights. `create("adam")` builds one by name."""

from mxnet.optimizer import contrib as contrib
from mxnet.optimizer import optimizer as optimizer
from mxnet.optimizer.optimizer import *

__all__ = [*optimizer.__all__, "contrib"]
