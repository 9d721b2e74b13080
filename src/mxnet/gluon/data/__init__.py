"""Data sets, samplers, and the loader that turns them into batches."""

from . import batchify, dataloader, dataset, sampler, vision
from .dataloader import *
from .dataset import *
from .sampler import *
