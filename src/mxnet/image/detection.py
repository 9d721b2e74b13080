"""Augmenters and an iterator for object detection."""

from mxnet.image._detection_augmenters import *  # noqa: F403
from mxnet.image._detection_iterator import *  # noqa: F403
