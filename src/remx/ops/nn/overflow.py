"""What the normalizations share: statistics that stay right where float32 squares overflow."""

from collections.abc import Callable

import torch
from torch import Tensor

# ATen's gradients hold the cube of 1 / deviation, which float32 loses for variances much above this.
_LARGEST_VARIANCE = 1e20


def without_overflow(normalize: Callable[..., tuple[Tensor, ...]], *inputs: Tensor) -> tuple[Tensor, ...]:
    """`normalize(*inputs)`, whose last result is a variance; repeated in float64 if that is out of range."""
    results = normalize(*inputs)
    variance = results[-1]
    if torch.compiler.is_exporting():  # there are no values to look at
        return results
    if variance.dtype is torch.float64 or not variance.numel() or variance.max().item() < _LARGEST_VARIANCE:
        return results
    return normalize(*(tensor.double() for tensor in inputs))
