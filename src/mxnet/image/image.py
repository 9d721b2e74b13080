"""Image functions, augmenters, and `ImageIter`."""

from mxnet.image._augmenters import *  # noqa: F403
from mxnet.image._functions import *  # noqa: F403
from mxnet.image._interpolation import settled_method
from mxnet.image._iterator import *  # noqa: F403

_get_interp_method = settled_method  # GluonCV imports it
