"""Random symbols."""

from typing import Any

from mxnet._naming import as_function
from mxnet._shared.samplers import NAMES, Samplers
from mxnet.base import MXNetError, _Null
from mxnet.symbol import _internal
from mxnet.symbol.register import populate
from mxnet.symbol.symbol import Symbol
from remx.core import api

_samplers = Samplers(Symbol, _internal, default_shape=_Null)

uniform = as_function(_samplers.uniform, __name__)
normal = as_function(_samplers.normal, __name__)
randn = as_function(_samplers.randn, __name__)
poisson = as_function(_samplers.poisson, __name__)
exponential = as_function(_samplers.exponential, __name__)
gamma = as_function(_samplers.gamma, __name__)
negative_binomial = as_function(_samplers.negative_binomial, __name__)
generalized_negative_binomial = as_function(_samplers.generalized_negative_binomial, __name__)
binomial = as_function(_samplers.binomial, __name__)
randint = as_function(_samplers.randint, __name__)
shuffle = as_function(_samplers.shuffle, __name__)


def categorical(
    data: Symbol, shape: Any = _Null, get_prob: bool = True, dtype: Any = "int32", **kwargs: Any
) -> Any:
    """Categories drawn by the probabilities in the last axis of `data`; with `get_prob`, their logs too."""
    return _internal._sample_multinomial(data, shape, get_prob, dtype=dtype, **kwargs)


def _counts(*args: Any, **kwargs: Any) -> Any:
    raise MXNetError("multinomial: counts are drawn from arrays only; for indices, use categorical")


multinomial: Any = _counts if api.MULTINOMIAL_COUNTS else categorical

__all__ = list(dict.fromkeys([*NAMES, "categorical", *populate(__name__, "_random_", Symbol)]))
