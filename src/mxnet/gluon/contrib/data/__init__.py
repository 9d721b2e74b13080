"""Further samplers."""

from . import sampler
from .sampler import *
