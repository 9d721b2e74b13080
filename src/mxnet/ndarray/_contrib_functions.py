"""The functions of `nd.contrib` that are put together from operators."""

import math
from typing import Any

from mxnet._shared import zipfian
from mxnet.ndarray import op
from mxnet.ndarray._array import NDArray
from remx.core.context import Context, current

__all__ = ["isfinite", "isinf", "isnan", "rand_zipfian"]


def rand_zipfian(
    true_classes: NDArray, num_sampled: int, range_max: int, ctx: Context | None = None
) -> tuple[Any, Any, Any]:
    """Draw classes below `range_max`, with replacement: P(c) = log((c + 2) / (c + 1)) / log(range_max + 1).

    Returns them as int64, and as float64 how often each of `true_classes` and each of them is expected.
    """
    context = ctx or current()
    return zipfian.sample(op, true_classes.as_in_context(context), num_sampled, range_max, ctx=context)


def isnan(data: NDArray) -> NDArray:
    """1 where `data` is NaN and 0 elsewhere, in the dtype of `data`."""
    return data != data


def isinf(data: NDArray) -> NDArray:
    """1 where `data` is inf or -inf and 0 elsewhere, in the dtype of `data`."""
    return abs(data) == math.inf if data._tensor.dtype.is_floating_point else isnan(data)


def isfinite(data: NDArray) -> NDArray:
    """1 where `data` is neither NaN nor infinite and 0 elsewhere, in the dtype of `data`."""
    return isnan(data) == isinf(data)
