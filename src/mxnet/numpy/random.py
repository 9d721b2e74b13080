"""Random arrays. A parameter is a number, or an array that broadcasts to `size`."""

from typing import Any

from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call
from mxnet.random import seed
from remx.core.context import Context

__all__ = ["choice", "normal", "rand", "randint", "randn", "seed", "uniform"]


def _sample(operator: str, parameters: dict[str, Any], **attrs: Any) -> Tensor:
    """A parameter that is an array becomes an input, and its attribute says "None"."""
    numbers = {
        key: value if isinstance(value, numeric_types) else "None" for key, value in parameters.items()
    }
    arrays = [value for value in parameters.values() if not isinstance(value, numeric_types)]
    if attrs["size"] is None and attrs["out"] is not None:
        attrs["size"] = attrs["out"].shape
    return call(operator, *arrays, **numbers, **attrs)


def uniform(
    low: Any = 0.0,
    high: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Draws spread evenly over [low, high)."""
    return _sample("_npi_uniform", {"low": low, "high": high}, size=size, dtype=dtype, ctx=ctx, out=out)


def normal(
    loc: Any = 0.0,
    scale: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Context | None = None,
    out: Any = None,
) -> Tensor:
    """Gaussian draws with mean `loc` and standard deviation `scale`. Gradients reach both."""
    return _sample("_npi_normal", {"loc": loc, "scale": scale}, size=size, dtype=dtype, ctx=ctx, out=out)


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


def choice(
    a: Any, size: Any = None, replace: bool = True, p: Any = None, ctx: Context | None = None, out: Any = None
) -> Tensor:
    """Draws from the vector `a`, or from the integers below `a`. `p` gives their probabilities."""
    odds = [] if p is None else [p]
    attrs = {"size": size, "ctx": ctx, "replace": replace, "weighted": bool(odds)}
    if isinstance(a, numeric_types):
        return call("_npi_choice", *odds, a=a, out=out, **attrs)
    return call("_npi_take", a, call("_npi_choice", a, *odds, a="None", **attrs), out=out)


def rand(*size: int, **kwargs: Any) -> Tensor:
    """`uniform` over [0, 1), with the sizes as arguments."""
    return uniform(0, 1, size, **kwargs)


def randn(*size: int, **kwargs: Any) -> Tensor:
    """The standard `normal`, with the sizes as arguments."""
    return normal(0, 1, size, **kwargs)
