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
from remx.ops.optimizer.formula import UpdateFormula, blended, clipped
from remx.scalar import functions as f
from remx.scalar.expr import Expr

_MOMENTS = ("mean", "var")


@UpdateFormula
def adam(
    weight: Expr,
    grad: Expr,
    mean: Expr,
    var: Expr,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> tuple[Expr, ...]:
    """`weight - lr * mean / (sqrt(var) + epsilon)`, after `mean` and `var` move towards g and its square.

    g is `clip(rescale_grad * grad + wd * weight)`. The correction of the averages' bias is left to `lr`.
    """
    slope = clipped(rescale_grad * grad + wd * weight, clip_gradient)
    direction, mean, var = _moments(slope, mean, var, beta1, beta2, epsilon)
    return weight - lr * direction, mean, var


def _moments(
    slope: Expr, mean: Expr, var: Expr, beta1: float, beta2: float, epsilon: float
) -> tuple[Expr, ...]:
    """The direction of the step, and the new averages."""
    mean, var = blended(mean, beta1, slope), blended(var, beta2, slope * slope)
    return mean / (f.sqrt(var) + epsilon), mean, var


@UpdateFormula
def _decoupled(
    weight: Expr,
    grad: Expr,
    mean: Expr,
    var: Expr,
    *,
    rescale: float,
    clip: float,
    rate: float,
    decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tuple[Expr, ...]:
    direction, mean, var = _moments(clipped(rescale * grad, clip), mean, var, beta1, beta2, epsilon)
    return weight - (rate * direction + decay * weight), mean, var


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
        return _decoupled(
            weight, grad, mean, var, rescale=rescale, clip=clip_gradient, rate=eta * lr, decay=eta * wd,
            beta1=beta1, beta2=beta2, epsilon=epsilon,
        )  # fmt: skip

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
