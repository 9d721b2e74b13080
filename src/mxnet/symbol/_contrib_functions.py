"""The functions of `sym.contrib` that are put together from operators."""

from typing import Any

from mxnet import _zipfian
from mxnet.symbol import _internal, op
from mxnet.symbol.symbol import Symbol

__all__ = ["adamw_update", "mp_adamw_update", "rand_zipfian"]


def rand_zipfian(true_classes: Symbol, num_sampled: int, range_max: int) -> tuple[Any, Any, Any]:
    """Draw classes below `range_max`, with replacement: P(c) = log((c + 2) / (c + 1)) / log(range_max + 1).

    Gives them as int64, and as float64 how often each of `true_classes` and each of them is expected.
    """
    return _zipfian.sample(op, true_classes, num_sampled, range_max)


def _scale(rescale_grad: Symbol | float) -> Symbol:
    return rescale_grad if isinstance(rescale_grad, Symbol) else _internal._full(shape=1, value=rescale_grad)


def adamw_update(
    weight: Symbol,
    grad: Symbol,
    mean: Symbol,
    var: Symbol,
    rescale_grad: Symbol | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Any = None,
    name: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """`nd.contrib.adamw_update` on symbols."""
    inputs = weight, grad, mean, var, _scale(rescale_grad)
    return _internal._adamw_update(*inputs, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, name, **kwargs)


def mp_adamw_update(
    weight: Symbol,
    grad: Symbol,
    mean: Symbol,
    var: Symbol,
    weight32: Symbol,
    rescale_grad: Symbol | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Any = None,
    name: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """`nd.contrib.mp_adamw_update` on symbols."""
    inputs = weight, grad, mean, var, weight32, _scale(rescale_grad)
    return _internal._mp_adamw_update(
        *inputs, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, name, **kwargs
    )
