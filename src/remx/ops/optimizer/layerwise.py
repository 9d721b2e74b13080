"""LAMB, LANS and LARS: steps whose length follows the norm of each layer's weight."""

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
from remx.registry import FLOATS, Positive, op, same, same_shape

_MOMENTS = ("mean", "var")


def _norm(x: Tensor) -> Tensor:
    length = torch.linalg.vector_norm(x)
    # The squares overflow long before the norm does.
    return torch.linalg.vector_norm(x.double()).to(x.dtype) if x.is_cpu and length.isinf() else length


def lamb_direction(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: Positive,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Step:
    """The direction `mean / (sqrt(var) + epsilon) + wd * weight` of LAMB's step number `t`.

    First `mean` and `var` move towards the rescaled and clipped gradient and its square.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight)
    mean.lerp_(slope, 1 - beta1)
    average_square(var, slope, beta2)
    first, second = (1 - beta1**t, 1 - beta2**t) if bias_correction else (1, 1)
    return torch.addcdiv(weight * wd, mean, (var / second).sqrt_().add_(epsilon), value=1 / first), mean, var


def lamb_move(
    weight: Tensor,
    g: Tensor,
    r1: Tensor,
    r2: Tensor,
    *,
    lr: float,
    lower_bound: float = -1,
    upper_bound: float = -1,
) -> Step:
    """`weight - lr * (r1 / r2) * g`, where r1 and r2 are the norms of the weight and of the direction g.

    r1 is first kept within the bounds that are not negative. If either norm is zero the ratio is 1.
    """
    size, length = r1.reshape(()), r2.reshape(())
    size = size if lower_bound < 0 else size.clamp(min=lower_bound)
    size = size if upper_bound < 0 else size.clamp(max=upper_bound)
    ratio = torch.where((size == 0) | (length == 0), 1, size / length)
    return (torch.addcmul(weight, g, ratio, value=-lr),)


def lamb(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    wd: float,
    rescale_grad: float = 1,
    lower_bound: float = -1,
    upper_bound: float = -1,
    clip_gradient: float = -1,
    bias_correction: bool = True,
    t: Positive,
) -> Step:
    """A whole step of LAMB: `lamb_update_phase1`, the two norms, and `lamb_update_phase2`."""
    direction, *moments = lamb_direction(
        weight, grad, mean, var, beta1=beta1, beta2=beta2, epsilon=epsilon, t=t,
        bias_correction=bias_correction, wd=wd, rescale_grad=rescale_grad, clip_gradient=clip_gradient,
    )  # fmt: skip
    bounds = {"lower_bound": lower_bound, "upper_bound": upper_bound}
    return *lamb_move(weight, direction, _norm(weight), _norm(direction), lr=lr, **bounds), *moments


def lans(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    wd: float,
    rescale_grad: float = 1,
    lower_bound: float = -1,
    upper_bound: float = -1,
    clip_gradient: float = -1,
    t: Positive,
) -> Step:
    """LAMB on the gradient divided by its norm, with Nesterov's look-ahead.

    The step is `beta1` parts LAMB's, and `1 - beta1` parts the same with the gradient in place of its mean.
    """
    slope = grad * rescale_grad
    length = _norm(slope)
    unit = prepared(slope, torch.where(length == 0, 0, 1 / length), clip_gradient, weight)
    smooth, *moments = lamb_direction(
        weight, unit, mean, var, beta1=beta1, beta2=beta2, epsilon=epsilon, t=t, wd=wd
    )
    fresh = torch.addcdiv(weight * wd, unit, (var / (1 - beta2**t)).sqrt_().add_(epsilon))
    size, bounds = _norm(weight), {"lower_bound": lower_bound, "upper_bound": upper_bound}
    for direction, share in ((smooth, beta1), (fresh, 1 - beta1)):
        (weight,) = lamb_move(weight, direction, size, _norm(direction), lr=lr * share, **bounds)
    return weight, *moments


@op(dtypes=same(FLOATS), shapes=same_shape, differentiable=False)
def multi_lars(
    lrs: Tensor,
    weights_sum_sq: Tensor,
    grads_sum_sq: Tensor,
    wds: Tensor,
    *,
    eta: float,
    eps: float,
    rescale_grad: float = 1,
) -> Tensor:
    """Each layer's rate under LARS: `lr * eta * |w| / (rescale_grad * |g| + wd * |w| + eps)`.

    A layer whose weight or gradient is zero keeps its `lr`.
    """
    size, slope = weights_sum_sq.sqrt(), grads_sum_sq.sqrt()
    trust = eta * size / (slope * rescale_grad + wds * size + eps)
    return lrs * torch.where((size > 0) & (slope > 0), trust, 1)


_direction = Rule(lamb_direction, _MOMENTS, result_is_weight=False)
_move = Rule(lamb_move, scalars=("r1", "r2"))
declare(_direction, "lamb_update_phase1")
declare(_move, "lamb_update_phase2")
declare(with_master(_direction), "mp_lamb_update_phase1")
declare(with_master(_move, single=("g",), master_last=True), "mp_lamb_update_phase2")

for _step in (lamb, lans):
    for _prefix, _form in (("", Rule(_step, _MOMENTS)), ("mp_", with_master(Rule(_step, _MOMENTS)))):
        _lists = {"lr": "learning_rates", "wd": "wds", "t": "step_count"}
        declare_multi(_form, f"_multi_{_prefix}{_step.__name__}_update", _lists, count="num_tensors")
