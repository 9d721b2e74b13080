"""Rules that turn gradients into changes of weights. `create("adam")` builds one by name."""

from mxnet.optimizer import contrib as contrib
from mxnet.optimizer import optimizer as optimizer
from mxnet.optimizer._paths import add_modules as _add_modules
from mxnet.optimizer.optimizer import *

_add_modules(__name__)

__all__ = [*optimizer.__all__, "contrib"]
