"""The functions that `mx.nd.random` and `mx.sym.random` share."""

import numbers
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Generic, TypeVar

from mxnet.base import MXNetError, _Null
from remx.core.context import Context

T = TypeVar("T")

NAMES = (
    "uniform", "normal", "randn", "poisson", "exponential", "gamma", "multinomial", "negative_binomial",
    "generalized_negative_binomial", "shuffle", "randint",
)  # fmt: skip


@dataclass(frozen=True)
class Samplers(Generic[T]):
    """Random draws as arrays, or as symbols.

    A distribution's parameters are all numbers, which gives one result of `shape`, or all arrays, which gives
    draws of `shape` for each of their elements.
    """

    kind: type[T]
    operators: ModuleType
    default_shape: Any  # a symbol leaves it to inference

    def _draw(
        self, name: str, parameters: tuple[Any, ...], shape: Any, dtype: Any, ctx: Any, out: Any, rest: Any
    ) -> T:
        types = " and ".join(type(value).__name__ for value in parameters)
        arrays = isinstance(parameters[0], self.kind)
        family = self.kind if arrays else numbers.Number
        if not isinstance(parameters[0], family):
            raise ValueError(f"{name}: parameters must be numbers or {self.kind.__name__}s, but are {types}")
        if not all(isinstance(value, family) for value in parameters):
            raise AssertionError(f"{name}: parameters must be of one kind, but are {types}")
        if out is not None and (dtype is _Null or dtype is None):
            dtype = getattr(out, "dtype", _Null)
        if arrays:
            function = getattr(self.operators, f"_sample_{name}")
        else:
            function = getattr(self.operators, f"_random_{name}")
            rest = {"ctx": _Null if ctx is None else ctx, **rest}
            if isinstance(rest.get("data"), self.kind) and self.default_shape is _Null:
                del rest["data"]  # MXNet passes over a symbol given to an operator without inputs
            if shape is _Null and out is None:
                shape = self.default_shape
        result: T = function(*parameters, shape=shape, dtype=dtype, out=out, **rest)
        return result

    def uniform(
        self,
        low: float | T = 0,
        high: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Numbers spread evenly over [low, high). Arrays as ends give `shape` draws per element."""
        return self._draw("uniform", (low, high), shape, dtype, ctx, out, kwargs)

    def normal(
        self,
        loc: float | T = 0,
        scale: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Gaussian numbers with mean `loc` and standard deviation `scale`, which are numbers or arrays."""
        return self._draw("normal", (loc, scale), shape, dtype, ctx, out, kwargs)

    def poisson(
        self,
        lam: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Poisson counts, as floats, with the mean `lam`, which is a number or an array."""
        return self._draw("poisson", (lam,), shape, dtype, ctx, out, kwargs)

    def exponential(
        self,
        scale: Any = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Waiting times with the mean `scale`, which is a number or an array."""
        if isinstance(scale, numbers.Real) and not float(scale) > 0:
            raise MXNetError(f"exponential: scale must be positive, but is {scale}")
        return self._draw("exponential", (1.0 / scale,), shape, dtype, ctx, out, kwargs)

    def gamma(
        self,
        alpha: float | T = 1,
        beta: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Gamma numbers with shape `alpha` and scale `beta`, which are numbers or arrays."""
        return self._draw("gamma", (alpha, beta), shape, dtype, ctx, out, kwargs)

    def negative_binomial(
        self,
        k: float | T = 1,
        p: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Failures before the `k`-th success, each trial succeeding with probability `p`."""
        return self._draw("negative_binomial", (k, p), shape, dtype, ctx, out, kwargs)

    def binomial(
        self,
        n: float | T = 1,
        p: float | T = 0.5,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Successes in `n` trials, each succeeding with probability `p`."""
        return self._draw("binomial", (n, p), shape, dtype, ctx, out, kwargs)

    def generalized_negative_binomial(
        self,
        mu: float | T = 1,
        alpha: float | T = 1,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Counts with mean `mu` and variance mu + alpha * mu**2."""
        return self._draw("generalized_negative_binomial", (mu, alpha), shape, dtype, ctx, out, kwargs)

    def randint(
        self,
        low: int,
        high: int,
        shape: Any = _Null,
        dtype: Any = _Null,
        ctx: Context | None = None,
        out: T | None = None,
        **kwargs: Any,
    ) -> T:
        """Integers from [low, high), all equally likely: int32, or int64 if `dtype` says so."""
        return self._draw("randint", (low, high), shape, dtype, ctx, out, kwargs)

    def randn(self, *shape: int, **kwargs: Any) -> T:
        """`normal`, with the sizes as arguments: `randn(2, 3, loc=5)`."""
        return self.normal(**(kwargs | {"shape": shape} if shape else kwargs))

    def shuffle(self, data: T, **kwargs: Any) -> T:
        """The items of `data` along its first axis, in a random order. `out=data` shuffles in place."""
        result: T = self.operators._shuffle(data, **kwargs)
        return result
