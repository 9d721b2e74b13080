"""MXNet 2.0's loaders of augmented images, with class labels or with boxes."""

from . import dataloader, transforms
from .dataloader import *
from .transforms import *
