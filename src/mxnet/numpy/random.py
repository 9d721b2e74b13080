"""Random arrays. A parameter is a number, or an array that broadcasts to `size`."""

from typing import Any

from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call
from mxnet.random import seed
from remx.core.context import Context

__all__ = ["normal", "rand", "randn", "seed", "uniform"]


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


def rand(*size: int, **kwargs: Any) -> Tensor:
    """`uniform` over [0, 1), with the sizes as arguments."""
    return uniform(0, 1, size, **kwargs)


def randn(*size: int, **kwargs: Any) -> Tensor:
    """The standard `normal`, with the sizes as arguments."""
    return normal(0, 1, size, **kwargs)
