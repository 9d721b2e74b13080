"""Convolutions whose weight changes between calls, and their gradients.

Weights and their gradients are dense OIHW, and each kernel packs what it needs as it runs. NaN and inf reach
just the results that the direct sum gives them to, so no kernel that is selected here has a flag.
"""

from remx.kernels.conv.training.selection import (
    select_data_gradient,
    select_forward,
    select_weight_gradient,
)

__all__ = ["select_data_gradient", "select_forward", "select_weight_gradient"]
