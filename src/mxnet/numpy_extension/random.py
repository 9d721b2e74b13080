"""Seeding, and the samplers that NumPy lacks."""

from typing import Any

from mxnet._keywords import takes_device
from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call, default_float
from mxnet.numpy._sampling import draw
from mxnet.random import seed as _seed
from remx.core.context import Context

__all__ = ["bernoulli", "categorical", "multinomial", "normal_n", "seed", "uniform_n"]


@takes_device
def seed(seed: int, ctx: Context | str = "all") -> None:
    """Seed the generators of every device, or that of `ctx` alone. NumPy's own is not touched."""
    _seed(seed, ctx)


@takes_device
def bernoulli(
    prob: Any = None,
    logit: Any = None,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """1 with probability `prob`, or sigmoid(`logit`), and otherwise 0. Either broadcasts to `size`."""
    if (prob is None) == (logit is None):
        raise ValueError("bernoulli: give either prob or logit")
    name, odds = ("prob", prob) if logit is None else ("logit", logit)
    if dtype is None:
        dtype = default_float() if out is None else out.dtype
    attrs = {"prob": "None", "logit": "None", "is_logit": prob is None, "size": size, "dtype": dtype}
    if isinstance(odds, numeric_types):
        return call("_npi_bernoulli", **attrs | {name: odds}, ctx=ctx, out=out)
    return call("_npi_bernoulli", odds, **attrs, ctx=ctx, out=out)


@takes_device
def uniform_n(
    low: Any = 0.0, high: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Context | None = None
) -> Tensor:
    """`np.random.uniform`, with the axes of `batch_shape` before those of the parameters."""
    return draw("uniform_n", {"low": low, "high": high}, batch_shape, dtype, ctx)


@takes_device
def normal_n(
    loc: Any = 0.0, scale: Any = 1.0, batch_shape: Any = None, dtype: Any = None, ctx: Context | None = None
) -> Tensor:
    """`np.random.normal`, with the axes of `batch_shape` before those of the parameters."""
    return draw("normal_n", {"loc": loc, "scale": scale}, batch_shape, dtype, ctx)


def categorical(
    data: Tensor, shape: Any = None, get_prob: bool = False, dtype: Any = None, out: Any = None
) -> Tensor:
    """For each row of probabilities, positions of `shape`. `get_prob` adds their log-probabilities."""
    return call("_npx__random_categorical", data, shape=shape, get_prob=get_prob, dtype=dtype, out=out)


@takes_device
def multinomial(
    n: Tensor, p: Tensor, shape: Any = None, ctx: Context | None = None, dtype: Any = None, out: Any = None
) -> Tensor:
    """For each `n` and row of `p`, draws of `shape`: how often each category comes up in that many trials."""
    return call("_npx__random_multinomial", n, p, shape=shape, ctx=ctx, dtype=dtype, out=out)
