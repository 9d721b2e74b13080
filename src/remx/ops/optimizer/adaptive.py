"""AdaGrad, RMSProp, FTRL and FTML: steps scaled by each element's past squared gradients."""

import torch
from torch import Tensor

from remx.ops.optimizer.family import Rule, Step, average_square, declare, prepared
from remx.ops.optimizer.formula import UpdateFormula, blended, clipped
from remx.registry import FLOATS, Attrs, Positive, ShapeSlot, equal, op, require, same
from remx.scalar import functions as f
from remx.scalar.expr import Expr


@UpdateFormula
def adagrad(
    weight: Expr,
    grad: Expr,
    history: Expr,
    *,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    outer_epsilon: float = 0,
) -> tuple[Expr, ...]:
    """`weight - lr * (g / sqrt(history + epsilon) + wd * weight)`, after `history += g ** 2`.

    g is the rescaled and clipped gradient. `outer_epsilon` is added to the root.
    """
    slope = clipped(rescale_grad * grad, clip_gradient)
    history = history + slope * slope
    return weight - lr * (slope / (f.sqrt(history + epsilon) + outer_epsilon) + wd * weight), history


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
    size = (history + epsilon).sqrt_().add_(outer_epsilon)
    return torch.addcdiv(weight, slope, size, value=-lr), history


@group_adagrad.shapes
def _(weight: ShapeSlot, grad: ShapeSlot, history: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    weight.require_rank(2)
    equal([weight, grad, out])
    history.unify((weight[0], 1))


@UpdateFormula
def rmsprop(
    weight: Expr,
    grad: Expr,
    n: Expr,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
    outer_epsilon: float = 0,
) -> tuple[Expr, ...]:
    """`weight - lr * g / sqrt(n + epsilon)`, after `n = gamma1 * n + (1 - gamma1) * g ** 2`.

    g is `clip(rescale_grad * grad + wd * weight)`. The result is clipped to `clip_weights` unless negative.
    `outer_epsilon` is added to the root.
    """
    slope = clipped(rescale_grad * grad + wd * weight, clip_gradient)
    n = blended(n, gamma1, slope * slope)
    return clipped(weight - lr * slope / (f.sqrt(n + epsilon) + outer_epsilon), clip_weights), n


@UpdateFormula
def centered_rmsprop(
    weight: Expr,
    grad: Expr,
    n: Expr,
    g: Expr,
    delta: Expr,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> tuple[Expr, ...]:
    """`weight + delta`, after `delta = gamma2 * delta - lr * s / sqrt(n - g ** 2 + epsilon)`.

    s is `clip(rescale_grad * grad + wd * weight)`; `g` and `n` average it and its square (decay `gamma1`).
    """
    slope = clipped(rescale_grad * grad + wd * weight, clip_gradient)
    n, g = blended(n, gamma1, slope * slope), blended(g, gamma1, slope)
    # Under a steady gradient, rounding can take the variance below zero.
    delta = gamma2 * delta - lr * slope / f.sqrt(f.maximum(n - g * g, 0) + epsilon)
    return clipped(weight + delta, clip_weights), n, g, delta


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
    require(lr, "lr must not be 0, since the step divides by it")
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
    require(lr, "lr must not be 0, since the step divides by it")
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
