"""A ready-made training loop, which event handlers extend."""

from . import batch_processor, estimator, event_handler, utils
from .batch_processor import *
from .estimator import *
from .event_handler import *
