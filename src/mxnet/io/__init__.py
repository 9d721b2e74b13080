"""Iterators that feed batches of data to a model."""

from mxnet.io import io, utils
from mxnet.io._detection_records import ImageDetRecordIter
from mxnet.io._image_records import *
from mxnet.io.io import *
