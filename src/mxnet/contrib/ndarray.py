"""`mx.ndarray.contrib` under its older name."""

from mxnet.ndarray.contrib import *  # noqa: F403
from mxnet.ndarray.contrib import __all__  # noqa: F401
