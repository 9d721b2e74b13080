"""Reading arrays from text."""

from typing import Any

import numpy as np

from mxnet._keywords import takes_device
from mxnet.numpy.multiarray import array, ndarray
from remx.core.context import Context

__all__ = ["genfromtxt"]


@takes_device
def genfromtxt(*args: Any, ctx: Context | None = None, **kwargs: Any) -> ndarray:
    """The table that `numpy.genfromtxt` reads, as an array on `ctx`."""
    values = np.genfromtxt(*args, **kwargs)
    return array(values, values.dtype, ctx)
