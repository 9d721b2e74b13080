"""Optimizers that scale each element's step by the history of its gradient."""

import math
import os
from typing import Any

from mxnet import ndarray as nd
from mxnet._keywords import Alias, also_named, in_api_2
from mxnet.ndarray import NDArray
from mxnet.optimizer._base import EPSILON_PLACE, Optimizer, as_lists, is_narrow, register, zeros_like
from mxnet.optimizer._fused import Step
from remx.core import api

Arrays = tuple[NDArray, ...]


def _buffers(count: int, weight: NDArray, sparse: bool = False) -> Arrays:
    return tuple(zeros_like(weight, sparse) for _ in range(count))


def _widened(array: NDArray) -> NDArray:
    """In float16 epsilon and the square of a small gradient are zero, and bfloat16 rounds the decay away."""
    return array.astype("float32") if is_narrow(array) else array


def _blend(average: NDArray, keep: float, sample: NDArray) -> None:
    """One step of an exponential moving average, in place."""
    average *= keep
    average += (1 - keep) * sample


def _bias_correction(beta1: float, beta2: float, step: int) -> float:
    """What makes up for Adam's two averages having started from zero."""
    return math.sqrt(1 - beta2**step) / (1 - beta1**step)


def _move(weight: NDArray, direction: NDArray, lr: float, wd: float = 0) -> None:
    nd.sgd_update(weight, direction, out=weight, lr=lr, wd=wd)


@register
class Adam(Optimizer):
    """Steps along `mean / (sqrt(var) + epsilon)`: moving averages of the gradient and of its square.

    The rate is multiplied by `sqrt(1 - beta2**t) / (1 - beta1**t)` at a weight's step t. With `lazy_update`,
    a row_sparse gradient changes only the rows that it stores.
    """

    @in_api_2(
        "learning_rate beta1 beta2 epsilon lazy_update use_fused_step", lazy_update=False, use_fused_step=True
    )
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight, sparse=self.lazy_update)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> Step:
        lr, wd, step = self._begin_step(index)
        lr *= _bias_correction(self.beta1, self.beta2, step)
        grad, options = self._with_decay(weight, grad, wd, "beta1", "beta2", "epsilon", "lazy_update")
        return Step("adam_update", (weight, grad, state[0], state[1]), {"lr": lr, **options})


class _AdamVariant(Optimizer):
    _operator: str

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, use_fused_step=use_fused_step, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.correct_bias = beta1, beta2, epsilon, correct_bias

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, step = self._begin_step(index)
        if self.correct_bias:
            lr *= _bias_correction(self.beta1, self.beta2, step)
        options = self._operator_options("beta1", "beta2", "epsilon")
        scale = nd.full(1, options.pop("rescale_grad"), weight.context)
        getattr(nd._internal, self._operator)(
            weight, grad, *state, scale, out=weight, lr=1, eta=lr, wd=wd, **options
        )


@register
class AdamW(_AdamVariant):
    """`Adam` whose decay stays out of the averages: each step also subtracts `rate * wd * weight`.

    The rate includes Adam's correction, unless `correct_bias` is off.
    """

    _operator = "_adamw_update"


@register
class AdaBelief(_AdamVariant):
    """`Adam` that averages the square of the gradient's distance from its mean, in place of its square."""

    _operator = "_adabelief_update"


@register
class Adamax(Optimizer):
    """`Adam` with the decaying maximum of the gradient's size in place of the root of its mean square."""

    epsilon = 0.0

    @in_api_2("learning_rate beta1 beta2 epsilon use_fused_step", epsilon=1e-8)
    def __init__(
        self,
        learning_rate: float = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, step = self._begin_step(index)
        slope, (mean, peak) = self._prepare_gradient(grad, wd * weight), state
        _blend(mean, self.beta1, slope)
        nd.broadcast_maximum(peak * self.beta2, slope.abs(), out=peak)
        # An element that has had no gradient yet stays put, where 0 / 0 would make it NaN.
        _move(weight, mean / (peak + (self.epsilon or peak == 0)), lr / (1 - self.beta1**step))


@register
class Nadam(Optimizer):
    """`Adam` with Nesterov's look-ahead, and a momentum that warms up at the pace `schedule_decay`."""

    @in_api_2("learning_rate beta1 beta2 epsilon schedule_decay use_fused_step")
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.schedule_decay = beta1, beta2, epsilon, schedule_decay
        self.m_schedule = 1.0

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, step = self._begin_step(index)
        slope, mean, variance = map(_widened, (self._prepare_gradient(grad, wd * weight), *state))
        _blend(mean, self.beta1, slope)
        _blend(variance, self.beta2, slope.square())
        now, ahead = (self.beta1 * (1 - 0.96 ** (t * self.schedule_decay) / 2) for t in (step, step + 1))
        # As in MXNet, all weights share this product, so it shrinks once per weight and step.
        self.m_schedule *= now
        direction = slope * ((1 - now) / (1 - self.m_schedule)) + mean * (
            ahead / (1 - self.m_schedule * ahead)
        )
        direction /= (variance / (1 - self.beta2**step)).sqrt() + self.epsilon
        _move(weight, direction.astype(weight.dtype, copy=False), lr)
        for kept, new in zip(state, (mean, variance)):
            if new is not kept:
                new.copyto(kept)


@register
class LAMB(Optimizer):
    """`Adam` with each layer's step scaled to the norm of its weight, kept within the two bounds."""

    _rule = "lamb"
    _settings: tuple[str, ...] = ("beta1", "beta2", "epsilon", "bias_correction")

    @in_api_2(
        "learning_rate beta1 beta2 epsilon lower_bound upper_bound bias_correction "
        "aggregate_num use_fused_step",
        use_fused_step=True,
    )
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.bias_correction = beta1, beta2, epsilon, bias_correction
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _usual_aggregate_num(self) -> int:
        return min(max(int(os.environ.get("MXNET_OPTIMIZER_AGGREGATION_SIZE", "45")), 1), 45)

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight, sparse=True)

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        first = weight[0] if isinstance(weight, list | tuple) else weight
        self._update_impl(index, weight, grad, state, self._has_master(first))

    def _update_impl(
        self, index: Any, weight: Any, grad: Any, state: Any, multi_precision: bool = False
    ) -> None:
        indices, weights, grads, states = as_lists(index, weight, grad, state)
        self._update_count(indices)
        rests = [(*moments, master) for master, moments in states] if multi_precision else states
        step = getattr(nd._internal, f"_multi_{'mp_' * multi_precision}{self._rule}_update")
        step(
            *(array for each, slope, rest in zip(weights, grads, rests) for array in (each, slope, *rest)),
            out=weights,
            num_tensors=len(weights),
            learning_rates=self._get_lrs(indices),
            wds=self._get_wds(indices),
            step_count=[self._index_update_count[each] for each in indices],
            lower_bound=self.lower_bound or -1,
            upper_bound=self.upper_bound or -1,
            **self._operator_options(*self._settings),
        )


@register
class LANS(LAMB):
    """`LAMB` on each layer's gradient divided by its norm, with Nesterov's look-ahead."""

    _rule, _settings = "lans", ("beta1", "beta2", "epsilon")

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        aggregate_num: int = 4,
        use_fused_step: bool = True,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"aggregate_num": aggregate_num, "use_fused_step": use_fused_step}
        super().__init__(learning_rate, beta1, beta2, epsilon, lower_bound, upper_bound, **kwargs)


@register
class AdaGrad(Optimizer):
    """Steps along `grad / sqrt(history + eps) + wd * weight`, where `history` sums the squared gradients.

    A row_sparse gradient changes only the rows that it stores.
    """

    epsilon = Alias("float_stable_eps")

    @also_named(eps="epsilon")
    @in_api_2("learning_rate epsilon use_fused_step", learning_rate=0.01, epsilon=1e-6, use_fused_step=True)
    @also_named(epsilon="eps")
    def __init__(self, eps: float = 1e-7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps

    def create_state(self, index: Any, weight: NDArray) -> NDArray:
        return zeros_like(weight, sparse=True)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: NDArray) -> Step:
        lr, wd, _ = self._begin_step(index)
        grad, options = self._with_decay(weight, grad, wd, always=True)
        options |= {"epsilon": 0, EPSILON_PLACE: self.float_stable_eps}
        return Step("_sparse_adagrad_update", (weight, grad, state), {"lr": lr, **options})


@register
class RMSProp(Optimizer):
    """Steps along `grad / sqrt(n + epsilon)`, where n averages the squared gradient with decay `gamma1`.

    `centered` subtracts the squared average gradient from n, and adds the momentum `gamma2`.
    Weights are kept within `clip_weights` of zero.
    """

    rho, momentum = Alias("gamma1"), Alias("gamma2")

    @in_api_2("learning_rate rho momentum epsilon centered clip_weights use_fused_step", use_fused_step=True)
    @also_named(rho="gamma1", momentum="gamma2")
    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1, self.gamma2, self.epsilon = gamma1, gamma2, epsilon
        self.centered, self.clip_weights = centered, clip_weights

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(3 if self.centered else 1, weight, sparse=True)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> Step:
        lr, wd, _ = self._begin_step(index)
        grad, options = self._with_decay(weight, grad, wd, "gamma1", *(["gamma2"] if self.centered else []))
        options |= {"epsilon": 0, "epsilon" if self.centered else EPSILON_PLACE: self.epsilon}
        options |= {"lr": lr, "clip_weights": self.clip_weights or -1}
        return Step(
            "rmspropalex_update" if self.centered else "rmsprop_update", (weight, grad, *state), options
        )


@register
class AdaDelta(Optimizer):
    """Scales the gradient by the ratio of recent steps to recent gradients, so it uses no learning rate.

    Both are root mean squares with decay `rho`. Under `REMX_API=2` the step is multiplied by the rate.
    """

    @in_api_2("learning_rate rho epsilon use_fused_step", learning_rate=1.0, epsilon=1e-6)
    def __init__(self, rho: float = 0.9, epsilon: float = 1e-5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, epsilon

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, _ = self._begin_step(index)
        slope, (slopes, steps) = self._prepare_gradient(grad, wd * weight if api.RATE_FIRST else None), state
        _blend(slopes, self.rho, slope.square())
        step = slope * (steps + self.epsilon).sqrt() / (slopes + self.epsilon).sqrt()
        _blend(steps, self.rho, step.square())
        _move(weight, step, *api.either((1.0, wd), (lr, 0.0)))


@register
class Ftrl(Optimizer):
    """Follow the regularized leader. The L1 penalty `lamda1` makes weights exactly zero.

    An element's rate is `lr / (beta + sqrt(sum of its squared gradients))`.
    """

    @in_api_2("learning_rate lamda1 beta use_fused_step", use_fused_step=True)
    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=api.either(None, learning_rate), **kwargs)
        # As in MXNet 1.9, this rate leaves a scheduler's base_lr alone.
        self.lamda1, self.beta, self.lr = lamda1, beta, learning_rate

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(2, weight, sparse=True)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, _ = self._begin_step(index)
        nd.ftrl_update(
            weight,
            grad,
            state[0],
            state[1],
            out=weight,
            lr=lr,
            wd=wd,
            **self._operator_options("lamda1", "beta"),
        )


@register
class FTML(Optimizer):
    """Follow the moving leader: `Ftrl` with old gradients forgotten at the rates `beta1` and `beta2`."""

    @in_api_2("learning_rate beta1 beta2 epsilon use_fused_step", learning_rate=0.0025, use_fused_step=True)
    def __init__(
        self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def create_state(self, index: Any, weight: NDArray) -> Arrays:
        return _buffers(3, weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: Arrays) -> None:
        lr, wd, step = self._begin_step(index)
        grad, options = self._with_decay(weight, grad, wd, "beta1", "beta2", "epsilon")
        options["clip_grad"] = options.pop("clip_gradient", -1)
        nd.ftml_update(weight, grad, state[0], state[1], state[2], out=weight, lr=lr, t=step, **options)
