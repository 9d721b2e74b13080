"""Further samplers and data sets."""

from . import sampler, text, vision
from .sampler import *
from .text import *
