"""Two-dimensional convolutions in float32, on channels-last images."""

from remx.kernels.conv.selection import select_convolution
from remx.kernels.conv.spec import Convolution, ConvSpec

__all__ = ["ConvSpec", "Convolution", "select_convolution"]
