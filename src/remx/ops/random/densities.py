"""Probability densities and masses.

The parameters' shape leads that of `sample`, so each of their elements judges a block of samples.
"""

import inspect
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from remx.ops.random.family import described
from remx.registry import FLOATS, Attrs, ShapeSlot, equal, op, require, same

LogDensity = Callable[..., tuple[Tensor, Tensor | None]]


def _density(*, vector: bool = False, wide: bool = False) -> Callable[[LogDensity], LogDensity]:
    """Declare `_random_pdf_x` from a function that gives the log density and what is outside the support.

    A `vector` distribution uses up the last axis. A `wide` one subtracts large terms, so it takes float64.
    """

    def shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
        sample, parameter = inputs[:2]
        equal(inputs[1:])
        if not vector:
            outputs[0].unify(sample)
        if sample.dims is None or parameter.dims is None:
            return
        spare = len(sample.dims) - len(parameter.dims)
        require(
            spare >= 0 and len(parameter.dims) >= vector,
            f"{parameter.name} of shape {parameter.dims} does not fit sample of shape {sample.dims}",
        )
        split = len(parameter.dims) - vector
        sample.unify((*parameter.dims[:split], *(None,) * spare, *parameter.dims[split:]))
        outputs[0].unify(sample.dims[: len(sample.dims) - vector])

    def declare(log_density: LogDensity) -> LogDensity:
        def compute(sample: Tensor, *parameters: Tensor, is_log: bool = False) -> Tensor:
            shape = parameters[0].shape
            split = len(shape) - vector
            aligned = (*shape[:split], *(1,) * (sample.ndim - len(shape)), *shape[split:])
            operands = [sample, *(parameter.reshape(aligned) for parameter in parameters)]
            result, outside = log_density(*(x.double() if wide else x for x in operands))
            result = result if outside is None else torch.where(outside, -math.inf, result)
            return result if is_log else result.exp()

        name = f"random_pdf_{log_density.__name__}"
        text = f"{log_density.__doc__} With `is_log`, its logarithm."
        inputs = list(inspect.signature(log_density).parameters)
        op(f"_{name}", name, dtypes=same(FLOATS), shapes=shapes)(
            described(compute, text, inputs, {"is_log": (bool, False)})
        )
        return log_density

    return declare


def _times_log(factor: Tensor, value: Tensor) -> Tensor:
    """factor * log(value), which is 0 and has a finite gradient where both are 0."""
    return factor * torch.where((factor == 0) & (value == 0), 1, value).log()


def _support(sample: Tensor) -> tuple[Tensor, Tensor]:
    """`sample` with its negative values replaced, so that no NaN enters a gradient, and where they were."""
    outside = sample < 0
    return torch.where(outside, 1, sample), outside


@_density()
def uniform(sample: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """The density of the uniform distribution on [low, high]."""
    return -(high - low).log(), (sample < low) | (sample > high)


@_density()
def normal(sample: Tensor, mu: Tensor, sigma: Tensor) -> tuple[Tensor, None]:
    """The density of the Gaussian distribution with mean `mu` and standard deviation `sigma`."""
    return -0.5 * ((sample - mu) / sigma).square() - (sigma * math.sqrt(2 * math.pi)).log(), None


@_density()
def exponential(sample: Tensor, lam: Tensor) -> tuple[Tensor, Tensor]:
    """The density of the exponential distribution with the rate `lam`."""
    return lam.log() - lam * sample, sample < 0


@_density(wide=True)
def gamma(sample: Tensor, alpha: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """The density of the gamma distribution with shape `alpha` and rate `beta` (a scale in sampling)."""
    x, outside = _support(sample)
    return _times_log(alpha - 1, x) - beta * x + (alpha * beta.log() - alpha.lgamma()), outside


@_density(wide=True)
def poisson(sample: Tensor, lam: Tensor) -> tuple[Tensor, Tensor]:
    """The probability of a Poisson count with mean `lam`."""
    x, outside = _support(sample)
    return _times_log(x, lam) - lam - (x + 1).lgamma(), outside


@_density(wide=True)
def negative_binomial(sample: Tensor, k: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
    """The probability of so many failures before the `k`-th success, if each has probability `p`."""
    x, outside = _support(sample)
    return (x + k).lgamma() - (x + 1).lgamma() + _times_log(x, 1 - p) + (k * p.log() - k.lgamma()), outside


@_density(wide=True)
def generalized_negative_binomial(sample: Tensor, mu: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor | None]:
    """The probability of a negative binomial count with mean `mu` and variance mu + alpha * mu**2."""
    plain = alpha == 0
    alpha = torch.where(plain, 1, alpha)
    result, outside = negative_binomial(sample, 1 / alpha, 1 / (1 + mu * alpha))
    return torch.where(plain, poisson(sample, mu)[0], result) if plain.any() else result, outside


@_density(vector=True, wide=True)
def dirichlet(sample: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The density of the Dirichlet distribution. The components lie along the last axes."""
    x, outside = _support(sample)
    return _times_log(alpha - 1, x).sum(-1) + (alpha.sum(-1).lgamma() - alpha.lgamma().sum(-1)), outside.any(
        -1
    )
