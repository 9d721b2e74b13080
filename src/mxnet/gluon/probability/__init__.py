"""Probability distributions on `mx.np` arrays, transformations of them, and blocks that collect losses."""

from . import block, distributions, transformation
from .block import *
from .distributions import *
from .transformation import *
