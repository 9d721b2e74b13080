"""The unit of work that a worker times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Job:
    call: Callable[[], Any]
    outputs: Callable[[Any], list[np.ndarray]]  # from what `call` returned; never timed
    wait: Callable[[], None] = lambda: None  # for work still queued after a batch of calls; timed
