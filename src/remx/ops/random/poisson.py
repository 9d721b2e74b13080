"""Poisson counts. For a small rate ATen draws one uniform number per event, and one count at a time."""

from functools import cache

import torch
from torch import Tensor

from remx.scalar.evaluate import BULK, Evaluator
from remx.scalar.expr import constant, variable
from remx.scalar.functions import exp

_LARGEST_SMALL_RATE = 10
_TERMS = 48  # at that rate, a larger count is less likely than 2**-53


@cache
def _inversion() -> Evaluator:
    """How many steps of the distribution function a uniform number reaches."""
    rate, point = map(variable, range(2))
    chance = below = exp(-rate)
    count = constant(0)
    for events in range(1, _TERMS + 1):
        count = count + (below <= point)
        chance = chance * (rate * (1 / events))
        below = below + chance
    return Evaluator([count])


def poisson_counts(rate: Tensor, generator: torch.Generator) -> Tensor:
    """One count for each rate, in its dtype."""
    if not rate.is_cpu or rate.numel() < BULK or rate.amin() > _LARGEST_SMALL_RATE:
        return torch.poisson(rate, generator)
    rates = rate.detach().double().reshape(-1)
    points = torch.empty_like(rates).uniform_(generator=generator)
    (counts,) = _inversion()([rates, points], rates.dtype, rates.device)
    large = (rates > _LARGEST_SMALL_RATE).nonzero()[:, 0]
    return (
        counts.index_copy_(0, large, torch.poisson(rates[large], generator)).to(rate.dtype).view(rate.shape)
    )
