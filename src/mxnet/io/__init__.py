"""Iterators that feed batches of data to a model."""

from mxnet.io import io, utils
from mxnet.io._image_records import ImageRecordIter, ImageRecordUInt8Iter
from mxnet.io.io import *
