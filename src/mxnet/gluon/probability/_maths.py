"""Functions that take a number, an array or a symbol alike, as a parameter may be any of them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from mxnet import numpy as mxnp
from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call

EULER = float(np.euler_gamma)
HALF_LOG_TAU = math.log(math.tau) / 2
_TINY = 1e-37  # still a normal float32


def _lifted(operator: str, of_number: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        if not isinstance(x, numeric_types):
            return call(operator, x)
        with np.errstate(all="ignore"):
            return float(of_number(x))

    return function


exp, expm1, log, log1p, sqrt, sign, tan, arctan = (
    _lifted(f"_npi_{name}", getattr(np, name))
    for name in ("exp", "expm1", "log", "log1p", "sqrt", "sign", "tan", "arctan")
)
erf, erfinv, gammaln, digamma = (
    _lifted(f"_npx_{name}", getattr(special, name)) for name in ("erf", "erfinv", "gammaln", "digamma")
)
sigmoid = _lifted("_npx_sigmoid", special.expit)


def softplus(x: Any) -> Any:
    return float(np.logaddexp(x, 0)) if isinstance(x, numeric_types) else mxnp.logaddexp(x, 0.0)


def finite_log(x: Any) -> Any:
    """A logarithm that stays finite at 0, so that a weight of 0 cancels it, in the gradient too."""
    return log(mxnp.maximum(x, _TINY))


def log_beta(a: Any, b: Any) -> Any:
    return gammaln(a) + gammaln(b) - gammaln(a + b)


def only_where(holds: Any, value: Any, otherwise: Any) -> Any:
    """`where`, for a condition that may be a plain truth value."""
    if isinstance(holds, bool | np.bool_):
        return value if holds else value * 0 + otherwise
    return mxnp.where(holds, value, otherwise)


def softmax(x: Tensor) -> Tensor:
    return call("_npx_softmax", x, axis=-1)


def log_softmax(x: Tensor) -> Tensor:
    return call("_npx_log_softmax", x, axis=-1)


def sum_last(x: Any, count: int = 1) -> Any:
    """`x` summed over its last `count` axes."""
    return x.sum(axis=tuple(range(-count, 0))) if count else x


def diagonal(matrices: Tensor) -> Tensor:
    return mxnp.einsum("...ii->...i", matrices)
