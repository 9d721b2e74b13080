"""The engine's settings inside a process that loads data."""

import torch

from remx.core import generators


def prepare(seed: int) -> None:
    """Give this process its own random stream, and one thread: its siblings use the other cores."""
    torch.set_num_threads(1)
    generators.seed(seed)
