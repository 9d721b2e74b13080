"""Constant weights, rearranged once into the order in which a kernel reads them."""

from __future__ import annotations

import torch

from remx.core.errors import require


def checked_weight(kernel: str, weight: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """`weight`, outside autograd, if it is what `kernel` was built for."""
    require(
        weight.shape == shape and weight.dtype == torch.float32 and weight.is_cpu,
        f"{kernel} needs a float32 weight of shape {shape} on cpu, "
        f"not {weight.dtype} of shape {tuple(weight.shape)} on {weight.device}",
    )
    return weight.detach()


def pack_panels(weight: torch.Tensor, width: int) -> torch.Tensor:
    """(groups, columns, *summed) as (groups, panels, *summed, width), with zeros past the last column."""
    groups, columns, *summed = weight.shape
    whole, rest = divmod(columns, width)
    packed = weight.new_empty((groups, whole + (rest > 0), *summed, width))
    by_column = packed.movedim(-1, 2)
    by_column[:, :whole] = weight[:, : whole * width].unflatten(1, (whole, width))
    if rest:
        packed[:, whole] = 0
        by_column[:, whole, :rest] = weight[:, whole * width :]
    return packed
