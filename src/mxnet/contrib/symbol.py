"""`mx.symbol.contrib` under its older name."""

from mxnet.symbol.contrib import *  # noqa: F403
from mxnet.symbol.contrib import __all__  # noqa: F401
