"""Random arrays. A parameter is a number, or an array that broadcasts to `size`.

Gradients reach the parameters of every continuous distribution but `uniform`.
"""

from typing import Any

from mxnet._keywords import takes_device
from mxnet.base import numeric_types
from mxnet.numpy import _functions as np
from mxnet.numpy._dispatch import Operand, Tensor, call, default_float
from mxnet.random import seed
from remx.core.context import Context
from remx.core.state import state

__all__ = [
    "beta", "chisquare", "choice", "exponential", "f", "gamma", "gumbel", "laplace", "logistic", "lognormal",
    "multinomial", "multivariate_normal", "normal", "pareto", "power", "rand", "randint", "randn", "rayleigh",
    "seed", "shuffle", "uniform", "weibull",
]  # fmt: skip


def _sample(
    name: str, parameters: dict[str, Any], size: Any, dtype: Any, ctx: Context | None, out: Any = None
) -> Tensor:
    """A parameter that is an array becomes an input, and its attribute says "None"."""
    numbers = {
        key: value if isinstance(value, numeric_types) else "None" for key, value in parameters.items()
    }
    arrays = [value for value in parameters.values() if not isinstance(value, numeric_types)]
    if out is not None:
        size, dtype = out.shape if size is None else size, out.dtype if dtype is None else dtype
    elif dtype is None and state.np_default_dtype:
        dtype = default_float()
    return call(f"_npi_{name}", *arrays, **numbers, size=size, dtype=dtype, ctx=ctx, out=out)


def _two_gammas(a: Any, b: Any, size: Any, ctx: Context | None) -> list[Tensor]:
    """Independent draws of one shape, in float64, where a small one does not round to 0."""
    nothing = sum(np.zeros_like(item) for item in (a, b) if isinstance(item, Operand))
    return [gamma(item + nothing, 1, size, "float64", ctx) for item in (a, b)]


@takes_device
def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Draws spread evenly over [low, high)."""
    return _sample("uniform", {"low": low, "high": high}, size, dtype, ctx, out)


@takes_device
def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Gaussian draws with mean `loc` and standard deviation `scale`."""
    return _sample("normal", {"loc": loc, "scale": scale}, size, dtype, ctx, out)


@takes_device
def laplace(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Draws whose density falls as exp(-|x - loc| / scale)."""
    return _sample("laplace", {"loc": loc, "scale": scale}, size, dtype, ctx, out)


@takes_device
def logistic(
    loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws whose distribution function is sigmoid((x - loc) / scale)."""
    return _sample("logistic", {"loc": loc, "scale": scale}, size, None, ctx, out)


@takes_device
def gumbel(
    loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws whose distribution function is exp(-exp(-(x - loc) / scale))."""
    return _sample("gumbel", {"loc": loc, "scale": scale}, size, None, ctx, out)


@takes_device
def exponential(scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Waiting times with mean `scale`."""
    return _sample("exponential", {"scale": scale}, size, None, ctx, out)


@takes_device
def rayleigh(scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Lengths of vectors of two Gaussian draws with standard deviation `scale`."""
    return _sample("rayleigh", {"scale": scale}, size, None, ctx, out)


@takes_device
def weibull(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws whose distribution function is 1 - exp(-x**a)."""
    return _sample("weibull", {"a": a}, size, None, ctx, out)


@takes_device
def pareto(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws whose distribution function is 1 - (1 + x)**-a."""
    return _sample("pareto", {"a": a}, size, None, ctx, out)


@takes_device
def power(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws between 0 and 1 whose distribution function is x**a."""
    return _sample("powerd", {"a": a}, size, None, ctx, out)


@takes_device
def gamma(
    shape: Any,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Gamma draws with mean shape * scale."""
    return _sample("gamma", {"shape": shape, "scale": scale}, size, dtype, ctx, out)


@takes_device
def lognormal(
    mean: Any = 0.0,
    sigma: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Draws whose logarithm is Gaussian, with this mean and standard deviation."""
    return np.exp(normal(mean, sigma, size, dtype, ctx, out), out=out)


@takes_device
def chisquare(df: Any, size: Any = None, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """Sums of the squares of `df` standard Gaussian draws."""
    return gamma(df / 2, 2, size, dtype, ctx)


@takes_device
def beta(a: Any, b: Any, size: Any = None, dtype: Any = None, ctx: Context | None = None) -> Tensor:
    """Draws between 0 and 1 with a density in proportion to x**(a - 1) * (1 - x)**(b - 1)."""
    x, y = _two_gammas(a, b, size, ctx)
    return (x / (x + y)).astype(default_float() if dtype is None else dtype)


@takes_device
def f(dfnum: Any, dfden: Any, size: Any = None, ctx: Context | None = None) -> Tensor:
    """Ratios of two `chisquare` draws, each divided by its degrees of freedom."""
    x, y = _two_gammas(dfnum / 2, dfden / 2, size, ctx)
    return (x * dfden / (y * dfnum)).astype(default_float())


def multivariate_normal(
    mean: Tensor, cov: Tensor, size: Any = None, check_valid: Any = None, tol: Any = None
) -> Tensor:
    """Gaussian vectors with a positive definite `cov`. The axes of `size` come first in the result."""
    if check_valid is not None or tol is not None:
        raise NotImplementedError("multivariate_normal: check_valid and tol are not supported")
    factor = call("_npi_cholesky", cov)
    centre = np.zeros_like(mean + factor.sum(axis=-1))
    noise = _sample("normal_n", {"loc": centre, "scale": 1}, size, None, None)
    return mean + np.einsum("...ij,...j->...i", factor, noise)


@takes_device
def randint(
    low: int,
    high: int | None = None,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Integers from [low, high), or without `high` from [0, low). They are int64 unless `dtype` is int32."""
    low, high = (0, low) if high is None else (low, high)
    if out is None:
        size, dtype = () if size is None else size, "int64" if dtype is None else dtype
    return call("_npi_random_randint", low=low, high=high, shape=size, dtype=dtype, ctx=ctx, out=out)


@takes_device
def choice(
    a: Any, size: Any = None, replace: bool = True, p: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws from the vector `a`, or from the integers below `a`. `p` gives their probabilities."""
    odds = [] if p is None else [p]
    attrs = {"size": size, "ctx": ctx, "replace": replace, "weighted": bool(odds)}
    if isinstance(a, numeric_types):
        return call("_npi_choice", *odds, a=a, out=out, **attrs)
    return call("_npi_take", a, call("_npi_choice", a, *odds, a="None", **attrs), out=out)


def multinomial(n: int, pvals: Any, size: Any = None) -> Tensor:
    """How often each category comes up in `n` trials. The last has the probability that the others leave."""
    if isinstance(pvals, Operand):
        return call("_npi_multinomial", pvals, n=n, size=size)
    if not all(isinstance(item, numeric_types) for item in pvals):
        raise ValueError("multinomial: pvals must be a flat list of numbers")
    return call("_npi_multinomial", n=n, pvals=tuple(pvals), size=size)


def shuffle(x: Tensor) -> Tensor:
    """Reorder the first axis of an array in place. A symbol cannot change, so it gives the result."""
    if isinstance(x, Operand._by_tracing[True]):
        return call("_npi_shuffle", x)
    call("_npi_shuffle", x, out=x)
    return None


def rand(*size: int, **kwargs: Any) -> Tensor:
    """`uniform` over [0, 1), with the sizes as arguments."""
    return uniform(0, 1, size, **kwargs)


def randn(*size: int, **kwargs: Any) -> Tensor:
    """The standard `normal`, with the sizes as arguments."""
    return normal(0, 1, size, **kwargs)
