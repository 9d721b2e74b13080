"""Steps along the gradient, its momentum or their sign.

Below, g is `rescale_grad * grad`, clipped to `clip_gradient` unless that is negative.
"""

import torch
from torch import Tensor

from remx.ops.optimizer.family import Rule, Step, declare, declare_multi, scaled, with_master
from remx.ops.optimizer.formula import UpdateFormula, clipped
from remx.scalar.expr import Expr


def _descend(
    base: Tensor, weight: Tensor, slope: Tensor, rate: float, decay: float, out: Tensor | None
) -> Tensor:
    """`base - rate * slope - decay * weight`."""
    result = torch.add(base, slope, alpha=-rate, out=out)
    return result.add_(weight, alpha=-decay) if decay else result


@UpdateFormula
def sgd(
    weight: Expr,
    grad: Expr,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> tuple[Expr, ...]:
    """`weight - lr * (g + wd * weight)`, where g is the rescaled and clipped gradient."""
    return (weight - lr * (clipped(rescale_grad * grad, clip_gradient) + wd * weight),)


@UpdateFormula
def sgd_momentum(
    weight: Expr,
    grad: Expr,
    mom: Expr,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> tuple[Expr, ...]:
    """`weight + mom`, after `mom = momentum * mom - lr * (g + wd * weight)`.

    g is the rescaled and clipped gradient.
    """
    mom = momentum * mom - lr * (clipped(rescale_grad * grad, clip_gradient) + wd * weight)
    return weight + mom, mom


@UpdateFormula
def nesterov(
    weight: Expr,
    grad: Expr,
    mom: Expr,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> tuple[Expr, ...]:
    """`weight + momentum * mom - step`, after `mom = momentum * mom - step`.

    The step is `lr * (g + wd * weight)`, where g is the rescaled and clipped gradient.
    """
    step = lr * (clipped(rescale_grad * grad, clip_gradient) + wd * weight)
    mom = momentum * mom - step
    return weight + (momentum * mom - step), mom


def sign_sgd(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Step:
    """`weight - lr * (sign(grad) + wd * weight)`. Rescaling and clipping are taken to keep the sign."""
    return (_descend(weight, weight, grad.sign(), lr, lr * wd, None),)


def signum(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    wd_lh: float = 0,
) -> Step:
    """`weight + lr * (sign(mom) - wd_lh * weight)`, after `mom` moves towards `-(g + wd * weight)`.

    g is the rescaled and clipped gradient, and `momentum` the share of `mom` that is kept.
    """
    slope, factor = scaled(grad, rescale_grad, clip_gradient)
    _descend(mom.mul_(momentum), weight, slope, (1 - momentum) * factor, (1 - momentum) * wd, mom)
    return _descend(weight, weight, mom.sign(), -lr, lr * wd_lh, None), mom


for _name, _rule in (("sgd_update", Rule(sgd)), ("sgd_mom_update", Rule(sgd_momentum, ("mom",)))):
    declare(_rule, _name, f"_sparse_{_name}")
    declare(with_master(_rule), f"mp_{_name}")
    for _prefix, _form in (("multi_", _rule), ("multi_mp_", with_master(_rule))):
        declare_multi(_form, _prefix + _name, {"lr": "lrs", "wd": "wds"})
        declare_multi(_form, f"preloaded_{_prefix}{_name}", {"lr": "lrs", "wd": "wds"}, preloaded=True)

declare(Rule(nesterov, ("mom",)), "nag_mom_update")
declare(with_master(Rule(nesterov, ("mom",))), "mp_nag_mom_update")
declare(Rule(sign_sgd), "signsgd_update")
declare(Rule(signum, ("mom",)), "signum_update")
