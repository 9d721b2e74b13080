"""Image data sets and transforms."""

from . import datasets, transforms
from .datasets import *
