"""Two-dimensional convolutions in float32, on channels-last images."""

from remx.kernels.conv.fused import PointwiseDepthwise
from remx.kernels.conv.selection import fuse_depthwise, select_convolution
from remx.kernels.conv.spec import Convolution, ConvSpec

__all__ = ["ConvSpec", "Convolution", "PointwiseDepthwise", "fuse_depthwise", "select_convolution"]
