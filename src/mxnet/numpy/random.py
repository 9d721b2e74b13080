"""Random arrays. A parameter is a number, or an array that broadcasts to `size`.

Gradients reach the parameters of every continuous distribution but `uniform`.
"""

from typing import Any

from mxnet._keywords import takes_device
from mxnet.base import numeric_types
from mxnet.numpy import _functions as np
from mxnet.numpy._dispatch import Operand, Tensor, call, default_float
from mxnet.numpy._sampling import draw
from mxnet.random import seed
from remx.core.context import Context
from remx.core.errors import InvalidValueError

__all__ = [
    "beta", "chisquare", "choice", "exponential", "f", "gamma", "gumbel", "laplace", "logistic", "lognormal",
    "multinomial", "multivariate_normal", "normal", "pareto", "power", "rand", "randint", "randn", "rayleigh",
    "seed", "shuffle", "uniform", "weibull",
]  # fmt: skip


def _log_ratio(a: Any, b: Any, size: Any, ctx: Context | None) -> Tensor:
    """log(x / y) in float64, for independent gamma draws x and y of the shapes `a` and `b`.

    Of shape 0.001, half of all draws are below the smallest float64. So each is taken as a draw of the shape
    one larger, times uniform ** (1 / shape), which has the same distribution.
    """
    nothing = sum(np.zeros_like(item, "float64") for item in (a, b) if isinstance(item, Operand))
    if not all(float(item) > 0 for item in (a, b) if isinstance(item, numeric_types)):
        raise InvalidValueError(f"the parameters of beta and f must be positive, but are {a} and {b}")
    logs = []
    for shape in (a + nothing, b + nothing):
        # Adding 1 only where the shape is positive leaves the others for `gamma` to refuse.
        larger = gamma(shape + (shape > 0), 1, size, "float64", ctx)
        even = uniform(np.zeros_like(larger), 1, None, "float64", ctx)
        logs.append(np.log(larger) + np.log1p(-even) / shape)
    return logs[0] - logs[1]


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
    return draw("uniform", {"low": low, "high": high}, size, dtype, ctx, out)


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
    return draw("normal", {"loc": loc, "scale": scale}, size, dtype, ctx, out)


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
    return draw("laplace", {"loc": loc, "scale": scale}, size, dtype, ctx, out)


@takes_device
def logistic(
    loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws whose distribution function is sigmoid((x - loc) / scale)."""
    return draw("logistic", {"loc": loc, "scale": scale}, size, None, ctx, out)


@takes_device
def gumbel(
    loc: Any = 0.0, scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws whose distribution function is exp(-exp(-(x - loc) / scale))."""
    return draw("gumbel", {"loc": loc, "scale": scale}, size, None, ctx, out)


@takes_device
def exponential(scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Waiting times with mean `scale`."""
    return draw("exponential", {"scale": scale}, size, None, ctx, out)


@takes_device
def rayleigh(scale: Any = 1.0, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Lengths of vectors of two Gaussian draws with standard deviation `scale`."""
    return draw("rayleigh", {"scale": scale}, size, None, ctx, out)


@takes_device
def weibull(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws whose distribution function is 1 - exp(-x**a)."""
    return draw("weibull", {"a": a}, size, None, ctx, out)


@takes_device
def pareto(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws whose distribution function is 1 - (1 + x)**-a."""
    return draw("pareto", {"a": a}, size, None, ctx, out)


@takes_device
def power(a: Any, size: Any = None, ctx: Context | None = None, out: Any = None) -> Tensor:
    """Draws between 0 and 1 whose distribution function is x**a."""
    return draw("powerd", {"a": a}, size, None, ctx, out)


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
    return draw("gamma", {"shape": shape, "scale": scale}, size, dtype, ctx, out)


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
    return call("_npx_sigmoid", _log_ratio(a, b, size, ctx)).astype(
        default_float() if dtype is None else dtype
    )


@takes_device
def f(dfnum: Any, dfden: Any, size: Any = None, ctx: Context | None = None) -> Tensor:
    """Ratios of two `chisquare` draws, each divided by its degrees of freedom."""
    return (np.exp(_log_ratio(dfnum / 2, dfden / 2, size, ctx)) * dfden / dfnum).astype(default_float())


def multivariate_normal(
    mean: Tensor, cov: Tensor, size: Any = None, check_valid: Any = None, tol: Any = None
) -> Tensor:
    """Gaussian vectors with a positive definite `cov`. The axes of `size` come first in the result."""
    if check_valid is not None or tol is not None:
        raise NotImplementedError("multivariate_normal: check_valid and tol are not supported")
    factor = call("_npi_cholesky", cov)
    centre = np.zeros_like(mean + factor.sum(axis=-1))
    noise = draw("normal_n", {"loc": centre, "scale": 1}, size, None, None)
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
