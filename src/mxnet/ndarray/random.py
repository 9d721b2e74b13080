"""Random arrays."""

from typing import Any

from mxnet._random import NAMES, Samplers
from mxnet.base import _Null
from mxnet.ndarray import _internal
from mxnet.ndarray._creation import array
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.op import cast, stack
from mxnet.ndarray.register import populate
from remx.core import api
from remx.core.errors import require

_samplers = Samplers(NDArray, _internal, default_shape=1)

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
    data: NDArray,
    shape: Any = _Null,
    get_prob: bool = False,
    out: Any = None,
    dtype: Any = "int32",
    **kwargs: Any,
) -> Any:
    """Categories drawn by the probabilities in the last axis of `data`; with `get_prob`, their logs too."""
    return _internal._sample_multinomial(data, shape, get_prob, dtype=dtype, out=out, **kwargs)


def _counts(
    n: Any = (1,),
    p: Any = ((1.0,),),
    shape: Any = _Null,
    dtype: Any = "float32",
    ctx: Any = None,
    out: Any = None,
) -> NDArray:
    """How often each category comes up in `n` draws, by the probabilities in the last axis of `p`."""
    left, p = (array(x, ctx or getattr(x, "context", None), "float64") for x in (n, p))
    require(p.shape[:-1] == left.shape, f"multinomial: n has shape {left.shape}, but p has {p.shape}")
    require(p.min() >= 0 and p.sum(axis=-1).min() > 0, "multinomial: p must be probabilities")
    draws = () if shape is _Null else (shape,) if isinstance(shape, int) else tuple(shape)
    whole, spread = (*left.shape, *draws), (*left.shape, *(1,) * len(draws))
    left, counts = left.reshape(spread).broadcast_to(whole), []
    for category in range(p.shape[-1]):
        later = p[..., category:].sum(axis=-1).reshape(spread)
        share = p[..., category].reshape(spread) / (later + (later == 0))
        counts.append(binomial(left, share.broadcast_to(whole), dtype="float64"))
        left = left - counts[-1]
    return cast(stack(*counts, axis=-1), dtype=dtype, out=out)


multinomial: Any = _counts if api.MULTINOMIAL_COUNTS else categorical

__all__ = list(dict.fromkeys([*NAMES, "categorical", *populate(__name__, "_random_", NDArray)]))
