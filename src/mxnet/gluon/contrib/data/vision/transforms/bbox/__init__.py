"""Transforms of an image together with its boxes, and the geometry behind them."""

from . import bbox, utils
from .bbox import *
from .bbox import __all__ as __all__
