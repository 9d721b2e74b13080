"""Random arrays."""

from typing import Any

from mxnet._naming import as_function
from mxnet._shared.samplers import NAMES, Samplers
from mxnet.base import _Null, integer_types
from mxnet.ndarray import _internal
from mxnet.ndarray._creation import array
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.op import cast, stack
from mxnet.ndarray.register import populate
from remx.core import api
from remx.core.errors import require

_samplers = Samplers(NDArray, _internal, default_shape=1)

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
    draws = () if shape is _Null else (shape,) if isinstance(shape, integer_types) else tuple(shape)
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
