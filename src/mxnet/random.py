"""Seeding, and random arrays."""

import numbers

from mxnet._keywords import takes_device
from mxnet.ndarray.random import (
    exponential,
    gamma,
    generalized_negative_binomial,
    multinomial,
    negative_binomial,
    normal,
    poisson,
    randint,
    randn,
    shuffle,
    uniform,
)
from remx.core import generators
from remx.core.context import Context

__all__ = [
    "exponential", "gamma", "generalized_negative_binomial", "multinomial", "negative_binomial",
    "normal", "poisson", "randint", "randn", "seed", "shuffle", "uniform",
]  # fmt: skip


@takes_device
def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Seed every device's generator, each differently, or that of `ctx` alone. NumPy's is not touched."""
    if not isinstance(seed_state, numbers.Integral):
        raise ValueError(f"a seed must be an integer, but is {seed_state!r}")
    generators.seed(int(seed_state), None if ctx == "all" else Context(ctx))
