"""Transforms of an image together with its boxes."""

from . import bbox
from .bbox import *
