"""Further samplers and data sets."""

from . import sampler, text
from .sampler import *
from .text import *
