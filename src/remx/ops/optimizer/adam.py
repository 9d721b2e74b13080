"""Adam and its relatives: steps along a moving average of the gradient, divided by its typical size."""

from collections.abc import Callable

import torch
from torch import Tensor

from remx.ops.optimizer.family import (
    Rule,
    Step,
    average_square,
    declare,
    declare_multi,
    prepared,
    with_master,
)

_MOMENTS = ("mean", "var")


def adam(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Step:
    """`weight - lr * mean / (sqrt(var) + epsilon)`, after `mean` and `var` move towards g and its square.

    g is `clip(rescale_grad * grad + wd * weight)`. The correction of the averages' bias is left to `lr`.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight, wd)
    return _descend(weight, slope, mean, var, lr, beta1, beta2, epsilon), mean, var


def _descend(
    weight: Tensor,
    slope: Tensor,
    mean: Tensor,
    var: Tensor,
    lr: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> Tensor:
    """Move the moments in place. The new weight takes the memory of `slope`."""
    mean.lerp_(slope, 1 - beta1)
    size = torch.sqrt(average_square(var, slope, beta2), out=slope).add_(epsilon)
    return torch.addcdiv(weight, mean, size, value=-lr, out=size)


def _unless_overflowed(rescale: Tensor, step: Callable[..., Step], weight: Tensor, *moments: Tensor) -> Step:
    """`step(*moments)`, unless loss scaling marks it to be skipped with a factor that is 0 or not finite."""
    usable = rescale.isfinite() & (rescale != 0)
    if rescale.is_cpu:  # asking would wait for a GPU
        return step(*moments) if usable else (weight.clone(), *moments)
    new = step(*(moment.clone() for moment in moments))
    return tuple(torch.where(usable, after, before) for after, before in zip(new, (weight, *moments)))


def adamw(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rescale_grad: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    eta: float,
    clip_gradient: float = -1,
) -> Step:
    """Adam with decay apart: `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

    `rescale_grad` is an array of one element. If that is zero or not finite, nothing changes.
    """
    rescale = rescale_grad.reshape(())

    def step(mean: Tensor, var: Tensor) -> Step:
        slope = prepared(grad, rescale, clip_gradient, weight)
        new = _descend(weight, slope, mean, var, eta * lr, beta1, beta2, epsilon)
        return new.add_(weight, alpha=-eta * wd), mean, var

    return _unless_overflowed(rescale, step, weight, mean, var)


def adabelief(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rescale_grad: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    eta: float,
    clip_gradient: float = -1,
) -> Step:
    """Adam at the rate `eta * lr`, but `var` moves towards `(g - mean) ** 2` and gains `epsilon` each step.

    `rescale_grad` is an array of one element. If that is zero or not finite, nothing changes.
    """
    rescale = rescale_grad.reshape(())

    def step(mean: Tensor, var: Tensor) -> Step:
        slope = prepared(grad, rescale, clip_gradient, weight, wd)
        mean.lerp_(slope, 1 - beta1)
        average_square(var, slope.sub_(mean), beta2).add_(epsilon)
        return torch.addcdiv(weight, mean, var.sqrt().add_(epsilon), value=-eta * lr), mean, var

    return _unless_overflowed(rescale, step, weight, mean, var)


declare(Rule(adam, _MOMENTS), "adam_update", "_sparse_adam_update")

for _step in (adamw, adabelief):
    _rule = Rule(_step, _MOMENTS, scalars=("rescale_grad",))
    for _prefix, _form in (("_", _rule), ("_mp_", with_master(_rule))):
        _name = f"{_prefix}{_step.__name__}_update"
        declare(_form, _name)
        declare_multi(_form, f"_multi{_name}", {"lr": "lrs", "wd": "wds", "eta": "etas"})
