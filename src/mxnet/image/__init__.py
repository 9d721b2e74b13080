"""Reading, augmenting and batching images."""

from mxnet.image import detection, image
from mxnet.image import detection as det
from mxnet.image.detection import *
from mxnet.image.image import *
