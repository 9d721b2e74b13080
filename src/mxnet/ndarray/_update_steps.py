"""The steps of `nd.contrib` for AdamW, LAMB and their kin, on lists of arrays and a plain number as scale."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mxnet.ndarray import _internal
from mxnet.ndarray.ndarray import NDArray
from mxnet.ndarray.utils import full
from remx.core.errors import require

__all__ = [
    "adabelief_update",
    "adamw_update",
    "mp_adabelief_update",
    "mp_adamw_update",
    "multi_adabelief_update",
    "multi_adamw_update",
    "multi_lamb_update",
    "multi_lans_update",
    "multi_mp_adabelief_update",
    "multi_mp_adamw_update",
    "multi_mp_lamb_update",
    "multi_mp_lans_update",
]

Arrays = Sequence[NDArray]
Numbers = Sequence[float]


def _scale(rescale_grad: NDArray | float, weight: NDArray) -> NDArray:
    if isinstance(rescale_grad, NDArray):
        return rescale_grad.as_in_context(weight.context)
    return full(1, rescale_grad, weight.context)


def _interleaved(name: str, *lists: Arrays) -> list[NDArray]:
    lengths = list(map(len, lists))
    require(min(lengths) == max(lengths) > 0, f"{name}: the lists of arrays have the lengths {lengths}")
    return [array for row in zip(*lists) for array in row]


def adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    rule: str = "adamw",
    **kwargs: Any,
) -> NDArray:
    """Adam with decay apart: `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

    If `rescale_grad` is zero or not finite, nothing changes.
    """
    arrays = weight, grad, mean, var, _scale(rescale_grad, weight)
    return getattr(_internal, f"_{rule}_update")(
        *arrays, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out, name, **kwargs
    )


def mp_adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
    *,
    rule: str = "adamw",
    **kwargs: Any,
) -> NDArray:
    """`adamw_update` on `weight32`, a float32 copy of the weight."""
    arrays = weight, grad, mean, var, weight32, _scale(rescale_grad, weight)
    return getattr(_internal, f"_mp_{rule}_update")(
        *arrays, lr, beta1, beta2, epsilon, wd, eta, clip_gradient, out, name, **kwargs
    )


def multi_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    rescale_grad: NDArray | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Arrays | None = None,
    name: str | None = None,
    size: int = 0,
    *,
    rule: str = "adamw",
    **kwargs: Any,
) -> Any:
    """`adamw_update` of several weights, with one item of each list per weight."""
    arrays = (
        *_interleaved(f"multi_{rule}_update", weights, grads, mean, var),
        _scale(rescale_grad, weights[0]),
    )
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return getattr(_internal, f"_multi_{rule}_update")(*arrays, out=out, **kwargs)


def multi_mp_adamw_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    rescale_grad: NDArray | float,
    lrs: Numbers,
    wds: Numbers,
    etas: Numbers,
    out: Arrays | None = None,
    name: str | None = None,
    size: int = 0,
    *,
    rule: str = "adamw",
    **kwargs: Any,
) -> Any:
    """`mp_adamw_update` of several weights, with one item of each list per weight."""
    arrays = _interleaved(f"multi_mp_{rule}_update", weights, grads, mean, var, weights32)
    kwargs.update(lrs=lrs, wds=wds, etas=etas, num_weights=size or len(weights))
    return getattr(_internal, f"_multi_mp_{rule}_update")(
        *arrays, _scale(rescale_grad, weights[0]), out=out, **kwargs
    )


def multi_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Arrays | None = None,
    num_tensors: int = 0,
    *,
    rule: str = "lamb",
    **kwargs: Any,
) -> Any:
    """A step of LAMB for several weights, with one item of each list per weight."""
    arrays = _interleaved(f"multi_{rule}_update", weights, grads, mean, var)
    kwargs.update(learning_rates=lrs, wds=wds, step_count=step_count, num_tensors=num_tensors or len(weights))
    return getattr(_internal, f"_multi_{rule}_update")(*arrays, out=out, **kwargs)


def multi_mp_lamb_update(
    weights: Arrays,
    grads: Arrays,
    mean: Arrays,
    var: Arrays,
    weights32: Arrays,
    step_count: Sequence[int],
    lrs: Numbers,
    wds: Numbers,
    out: Arrays | None = None,
    num_tensors: int = 0,
    *,
    rule: str = "lamb",
    **kwargs: Any,
) -> Any:
    """`multi_lamb_update` on `weights32`, float32 copies of the weights."""
    arrays = _interleaved(f"multi_mp_{rule}_update", weights, grads, mean, var, weights32)
    kwargs.update(learning_rates=lrs, wds=wds, step_count=step_count, num_tensors=num_tensors or len(weights))
    return getattr(_internal, f"_multi_mp_{rule}_update")(*arrays, out=out, **kwargs)


# These rules take the same arguments.
adabelief_update = partial(adamw_update, rule="adabelief")
mp_adabelief_update = partial(mp_adamw_update, rule="adabelief")
multi_adabelief_update = partial(multi_adamw_update, rule="adabelief")
multi_mp_adabelief_update = partial(multi_mp_adamw_update, rule="adabelief")
multi_lans_update = partial(multi_lamb_update, rule="lans")
multi_mp_lans_update = partial(multi_mp_lamb_update, rule="lans")
