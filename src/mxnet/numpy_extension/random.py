"""Seeding."""

from mxnet.random import seed as _seed
from remx.core.context import Context

__all__ = ["seed"]


def seed(seed: int, ctx: Context | str = "all") -> None:
    """Seed the generators of every device, or that of `ctx` alone. NumPy's own is not touched."""
    _seed(seed, ctx)
