"""Draws from the standard distributions.

Parameters given as arrays may lie on the edge of their range (a deviation or scale of 0), as in MXNet.
"""

import torch
from torch import Tensor

from remx.ops.random.family import Draw, Value, check, distribution, not_negative, positive
from remx.ops.random.gamma import standard_gamma
from remx.ops.random.poisson import poisson_counts
from remx.registry import require

_LARGEST_RATE = 2.0**62  # ATen counts Poisson events in int64


def _inside_range(name: str, value: Value) -> None:
    """A number must be positive, and an array may also hold 0."""
    (not_negative if isinstance(value, Tensor) else positive)(name, value)


@distribution(aliases=["uniform"])
def uniform(draw: Draw, low: Value = 0, high: Value = 1) -> Tensor:
    """Numbers spread evenly over [low, high). `high` never comes up, not even by rounding."""
    if not isinstance(low, Tensor) and not isinstance(high, Tensor):
        largest = torch.finfo(draw.dtype).max
        require(
            -largest <= low <= high <= largest,
            f"low and high must be in order and within ±{largest:g}, but are {low} and {high}",
        )
        if draw.working is draw.dtype and high - low <= largest:
            return draw.empty().uniform_(low, high, generator=draw.generator)
    first, last = (torch.as_tensor(end, dtype=draw.working, device=draw.device) for end in (low, high))
    share = draw.empty().uniform_(generator=draw.generator)
    # Weighted ends, since their difference may overflow.
    values = (share * last).addcmul_(share.sub_(1), first, value=-1).to(draw.dtype)
    first, last = first.to(draw.dtype), last.to(draw.dtype)
    last = torch.nextafter(last, first)
    # One clamp to both bounds takes five times as long as the two.
    return values.clamp_min_(torch.minimum(first, last)).clamp_max_(torch.maximum(first, last))


@distribution(aliases=["normal"], arrays=["mu", "sigma"])
def normal(draw: Draw, loc: Value = 0, scale: Value = 1) -> Tensor:
    """Gaussian numbers with the given mean and standard deviation."""
    if isinstance(loc, Tensor) or isinstance(scale, Tensor):
        not_negative("sigma", scale)
        return draw.empty().normal_(generator=draw.generator).mul_(scale).add_(loc)
    _inside_range("scale", scale)
    return draw.empty().normal_(loc, scale, generator=draw.generator)


@distribution()
def exponential(draw: Draw, lam: Value = 1) -> Tensor:
    """Waiting times at the rate `lam`, so with mean 1 / lam."""
    if isinstance(lam, Tensor):
        require((lam >= 0).all(), "lam must not be negative or NaN")  # a mean of 0 is the rate inf
    else:
        positive("lam", lam)
    # By inversion, which vectorizes; `exponential_` takes one logarithm at a time.
    return draw.empty().uniform_(generator=draw.generator).neg_().log1p_().div_(-lam)


@distribution()
def gamma(draw: Draw, alpha: Value = 1, beta: Value = 1) -> Tensor:
    """Gamma numbers with shape `alpha` and scale `beta`, so with mean alpha * beta."""
    _inside_range("alpha", alpha)
    _inside_range("beta", beta)
    return standard_gamma(draw.spread(alpha), draw.generator).mul_(beta)


def _events(draw: Draw, rate: Value) -> Tensor:
    check("the rate", rate, f"between 0 and {_LARGEST_RATE:g}", lambda x: (x >= 0) & (x <= _LARGEST_RATE))
    return poisson_counts(draw.spread(rate), draw.generator)


@distribution(aliases=["_npx_scalar_poisson"], sample_aliases=["_npx_tensor_poisson"])
def poisson(draw: Draw, lam: Value = 1) -> Tensor:
    """Poisson counts with mean `lam`, as floats."""
    not_negative("lam", lam)
    return _events(draw, lam)


@distribution(whole=["k"])
def negative_binomial(draw: Draw, k: Value = 1, p: Value = 1) -> Tensor:
    """The number of failures before the `k`-th success, where a trial succeeds with probability `p`."""
    not_negative("k", k)
    check("p", p, "above 0 and at most 1", lambda x: (x > 0) & (x <= 1))
    return _events(draw, standard_gamma(draw.spread(k), draw.generator).mul_((1 - p) / p))


@distribution()
def generalized_negative_binomial(draw: Draw, mu: Value = 1, alpha: Value = 1) -> Tensor:
    """Counts with mean `mu` and variance mu + alpha * mu**2. With `alpha` 0 they are Poisson counts."""
    not_negative("mu", mu)
    not_negative("alpha", alpha)
    # Below this dispersion the gamma factor is 1 to within rounding.
    concentration = 1 / draw.spread(alpha).clamp(min=torch.finfo(draw.working).eps ** 2)
    return _events(draw, standard_gamma(concentration, draw.generator).div_(concentration).mul_(mu))


@distribution(whole=["n"], like=False)
def binomial(draw: Draw, n: Value = 1, p: Value = 1) -> Tensor:
    """The number of successes in `n` trials, each with probability `p`."""
    check("n", n, "a whole number, at least 0", lambda x: (x >= 0) & (x % 1 == 0))
    check("p", p, "between 0 and 1", lambda x: (x >= 0) & (x <= 1))
    return torch.binomial(draw.spread(n, torch.float64), draw.spread(p, torch.float64), draw.generator)
