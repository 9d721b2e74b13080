"""Gamma numbers of scale 1, which ATen draws one at a time on the CPU."""

from functools import cache

import torch
from torch import Tensor

from remx.scalar.evaluate import BULK, Evaluator
from remx.scalar.expr import variable
from remx.scalar.functions import exp, log, log1p, maximum, sqrt, where


@cache
def _trial(tiny: float) -> Evaluator:
    """One trial of Marsaglia and Tsang (2000), from a Gaussian and two uniform numbers. It is -1 if it fails.

    A shape below 1 is raised by 1, and the last uniform number scales the result back.
    """
    alpha, gaussian, chance, share = map(variable, range(4))
    centre = where(alpha < 1, alpha + 1, alpha) - 1 / 3
    y = gaussian / (3 * sqrt(centre))
    # What is left of log(1 + y) after three terms of its series. Near 0 the difference would cancel.
    rest = where(abs(y) < 0.03, y * y * y * y * (y / 5 - 0.25), log1p(y) - y * (1 - y * (0.5 - y / 3)))
    scale = where(alpha < 1, where(alpha > 0, exp(log(1 - share) / alpha), 0), 1)
    value = maximum(centre * (1 + y) * (1 + y) * (1 + y) * scale, tiny)
    return Evaluator([where((y > -1) & (log(1 - chance) <= 3 * rest * centre), value, -1)])


def standard_gamma(alpha: Tensor, generator: torch.Generator) -> Tensor:
    """One number for each shape in `alpha`."""
    if not alpha.is_cpu or alpha.numel() < BULK:
        return torch._standard_gamma(alpha, generator)
    shapes = alpha.detach().contiguous().view(-1)
    gaussian = torch.empty_like(shapes).normal_(generator=generator)
    chance = torch.empty_like(shapes).uniform_(generator=generator)
    share = torch.empty_like(shapes).uniform_(generator=generator) if shapes.amin() < 1 else chance
    trial = _trial(torch.finfo(alpha.dtype).tiny)
    (values,) = trial([shapes, gaussian, chance, share], alpha.dtype, alpha.device)
    failed = (values < 0).nonzero()[:, 0]  # under one in twenty
    return values.index_copy_(0, failed, torch._standard_gamma(shapes[failed], generator)).view(alpha.shape)
