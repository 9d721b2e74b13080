"""Random symbols."""

from typing import Any

from mxnet._random import NAMES, Samplers
from mxnet.base import MXNetError, _Null
from mxnet.symbol import _internal
from mxnet.symbol.register import populate
from mxnet.symbol.symbol import Symbol
from remx.core import api

_samplers = Samplers(Symbol, _internal, default_shape=_Null)

uniform = _samplers.uniform
normal = _samplers.normal
randn = _samplers.randn
poisson = _samplers.poisson
exponential = _samplers.exponential
gamma = _samplers.gamma
negative_binomial = _samplers.negative_binomial
generalized_negative_binomial = _samplers.generalized_negative_binomial
binomial = _samplers.binomial
randint = _samplers.randint
shuffle = _samplers.shuffle


def categorical(
    data: Symbol, shape: Any = _Null, get_prob: bool = True, dtype: Any = "int32", **kwargs: Any
) -> Any:
    """Categories drawn by the probabilities in the last axis of `data`; with `get_prob`, their logs too."""
    return _internal._sample_multinomial(data, shape, get_prob, dtype=dtype, **kwargs)


def _counts(*args: Any, **kwargs: Any) -> Any:
    raise MXNetError("multinomial: counts are drawn from arrays only; for indices, use categorical")


multinomial: Any = _counts if api.MULTINOMIAL_COUNTS else categorical

__all__ = list(dict.fromkeys([*NAMES, "categorical", *populate(__name__, "_random_", Symbol)]))
