"""AdaGrad, RMSProp, FTRL and FTML: steps scaled by each element's past squared gradients."""

import torch
from torch import Tensor

from remx.ops.optimizer.family import Rule, Step, average_square, declare, prepared
from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, equal, op, same


def _root(squares: Tensor, inner: float, outer: float) -> Tensor:
    root = (squares + inner).sqrt_()
    return root.add_(outer) if outer else root


def adagrad(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    outer_epsilon: float = 0,
) -> Step:
    """`weight - lr * (g / sqrt(history + epsilon) + wd * weight)`, after `history += g ** 2`.

    g is the rescaled and clipped gradient. `outer_epsilon` is added to the root.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight)
    size = _root(history.addcmul_(slope, slope), epsilon, outer_epsilon)
    return torch.addcdiv(weight * (1 - lr * wd) if wd else weight, slope, size, value=-lr), history


@op("_contrib_group_adagrad_update", dtypes=same(FLOATS), state=("history",), differentiable=False)
def group_adagrad(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    epsilon: float = 1e-5,
    outer_epsilon: float = 0,
) -> Step:
    """`weight - lr * g / sqrt(history + epsilon)`, after each row's mean of `g ** 2` is added to `history`.

    `weight` is a matrix, `history` has the shape (rows, 1), and g is the rescaled and clipped gradient.
    `outer_epsilon` is added to the root.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight)
    history.add_(slope.square().sum(1, keepdim=True), alpha=1 / max(slope.shape[1], 1))
    return torch.addcdiv(weight, slope, _root(history, epsilon, outer_epsilon), value=-lr), history


@group_adagrad.shapes
def _(weight: ShapeSlot, grad: ShapeSlot, history: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    weight.require_rank(2)
    equal([weight, grad, out])
    history.unify((weight[0], 1))


def _bounded(weight: Tensor, limit: float) -> Tensor:
    return weight if limit < 0 else weight.clamp_(-limit, limit)


def rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
    outer_epsilon: float = 0,
) -> Step:
    """`weight - lr * g / sqrt(n + epsilon)`, after `n = gamma1 * n + (1 - gamma1) * g ** 2`.

    g is `clip(rescale_grad * grad + wd * weight)`. The result is clipped to `clip_weights` unless negative.
    `outer_epsilon` is added to the root.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight, wd)
    size = _root(average_square(n, slope, gamma1), epsilon, outer_epsilon)
    return _bounded(torch.addcdiv(weight, slope, size, value=-lr), clip_weights), n


def centered_rmsprop(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Step:
    """`weight + delta`, after `delta = gamma2 * delta - lr * s / sqrt(n - g ** 2 + epsilon)`.

    s is `clip(rescale_grad * grad + wd * weight)`; `g` and `n` average it and its square (decay `gamma1`).
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight, wd)
    g.lerp_(slope, 1 - gamma1)
    # Under a steady gradient, rounding can take the variance below zero.
    variance = torch.addcmul(average_square(n, slope, gamma1), g, g, value=-1).clamp_(min=0)
    delta.mul_(gamma2).addcdiv_(slope, variance.add_(epsilon).sqrt_(), value=-lr)
    return _bounded(weight + delta, clip_weights), n, g, delta


def ftrl(
    weight: Tensor,
    grad: Tensor,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Step:
    """`(lamda1 * sign(z) - z) / ((beta + sqrt(n)) / lr + wd)` where `|z| > lamda1`, and 0 elsewhere.

    First `n` gains `g ** 2`, and `z` gains g less `weight / lr` times the growth of `sqrt(n)`.
    g is the rescaled and clipped gradient.
    """
    slope = prepared(grad, rescale_grad, clip_gradient, weight)
    before = n.sqrt()
    after = n.addcmul_(slope, slope).sqrt()
    z.add_(slope).addcmul_(after - before, weight, value=-1 / lr)
    excess = z.clamp(-lamda1, lamda1) - z
    return torch.where(excess == 0, 0, excess / ((after + beta) / lr + wd)), z, n


def ftml(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: Positive,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_grad: float = -1,
) -> Step:
    """`-z / d` at step `t`, where `d = (1 - beta1**t) / lr * (sqrt(v / (1 - beta2**t)) + epsilon)`.

    With g as `clip(rescale_grad * grad + wd * weight)`, first `v` moves towards `g ** 2`, and `z` towards g
    less `weight` times the excess of the new `d` over `beta1` times the old.
    """
    slope = prepared(grad, rescale_grad, clip_grad, weight, wd)
    size = (average_square(v, slope, beta2) / (1 - beta2**t)).sqrt_().add_(epsilon)
    stiffness = size.mul_((1 - beta1**t) / lr)
    z.lerp_(slope, 1 - beta1).addcmul_(stiffness.sub(d, alpha=beta1), weight, value=-1)
    return -z / stiffness, stiffness, v, z


declare(Rule(adagrad, ("history",)), "_sparse_adagrad_update")
declare(Rule(rmsprop, ("n",)), "rmsprop_update")
declare(Rule(centered_rmsprop, ("n", "g", "delta")), "rmspropalex_update")
declare(Rule(ftrl, ("z", "n")), "ftrl_update", "_sparse_ftrl_update")
declare(Rule(ftml, ("d", "v", "z")), "ftml_update")
