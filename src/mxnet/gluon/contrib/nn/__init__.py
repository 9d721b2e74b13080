"""Further layers: parallel containers, synchronized BatchNorm, sparse embedding and pixel shuffling."""

from .basic_layers import *
from .basic_layers import __all__ as __all__
