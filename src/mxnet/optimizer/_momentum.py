"""Gradient descent with momentum, and its variants."""

import math
import os
from typing import Any

from mxnet import ndarray as nd
from mxnet._keywords import Alias, also_named, in_api_2
from mxnet.ndarray import NDArray
from mxnet.optimizer._base import Optimizer, as_lists, register, zeros_like
from mxnet.optimizer._fused import Step, run_steps
from remx.core import api
from remx.core.errors import InvalidValueError


def _norm(array: NDArray) -> float:
    return float(array.astype("float64").norm().asscalar())


class _Momentum(Optimizer):
    """Optimizers whose operators handle the float32 master weight: the state is (momentum, master).

    MXNet 2.0 has the two the other way round, as all other optimizers do.
    """

    momentum: float
    lazy_update = False

    def _usual_aggregate_num(self) -> int:
        return int(os.environ.get("MXNET_OPTIMIZER_AGGREGATION_SIZE", "4"))

    def create_state(self, index: Any, weight: NDArray) -> NDArray | None:
        return zeros_like(weight, sparse=self.lazy_update) if self.momentum else None

    def create_state_multi_precision(self, index: Any, weight: NDArray) -> Any:
        state = super().create_state_multi_precision(index, weight)
        return state[::-1] if self._has_master(weight) and not api.UPDATES_LISTS else state

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        first = weight[0] if isinstance(weight, list | tuple) else weight
        if api.UPDATES_LISTS and not self._has_master(first):
            self.update(index, weight, grad, state)  # a subclass may have its own `step`
        else:
            self._update_impl(index, weight, grad, state, self._has_master(first))

    def _update_impl(
        self, indices: Any, weights: Any, grads: Any, states: Any, multi_precision: bool = False
    ) -> None:
        indices, weights, grads, states = as_lists(indices, weights, grads, states)
        if multi_precision and api.UPDATES_LISTS:
            states = [state[::-1] for state in states]
        self._update_count(indices)
        # One row per weight, holding the operator's inputs in order.
        rows = [
            (weight, grad, *(part for part in (state if multi_precision else (state,)) if part is not None))
            for weight, grad, state in zip(weights, grads, states)
        ]
        self._descend(indices, rows, self._get_lrs(indices), self._get_wds(indices), multi_precision)

    def _descend(
        self, indices: list[Any], rows: list[Any], lrs: list[float], wds: list[float], master: bool
    ) -> None:
        self._sgd(rows, lrs, wds, master, self.momentum)

    def _sgd(
        self, rows: list[Any], lrs: list[float], wds: list[float], master: bool, momentum: float
    ) -> None:
        options = self._operator_options()
        name = "mp_sgd" if master else "sgd"
        if len(rows[0]) > 2 + master:
            name, options["momentum"] = name + "_mom", momentum
        options["lazy_update"] = self.lazy_update
        run_steps(
            Step(f"{name}_update", row, {"lr": lr, "wd": wd, **options})
            for row, lr, wd in zip(rows, lrs, wds)
        )


@register
class SGD(_Momentum):
    """Stochastic gradient descent: `mom = momentum * mom - lr * (grad + wd * weight)`, `weight += mom`.

    With `lazy_update`, a row_sparse gradient moves and decays only the rows that it stores.
    """

    @in_api_2(
        "learning_rate momentum lazy_update multi_precision use_fused_step aggregate_num",
        learning_rate=0.1,
        lazy_update=False,
        use_fused_step=True,
    )
    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update


@register
class ccSGD(SGD):
    """An old name of `SGD`."""


@register
class NAG(_Momentum):
    """Nesterov's momentum: `SGD`, but the weight moves by `momentum * mom - lr * (grad + wd * weight)`."""

    @in_api_2(
        "learning_rate momentum multi_precision use_fused_step",
        learning_rate=0.1,
        momentum=0.9,
        use_fused_step=True,
    )
    def __init__(self, momentum: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = momentum

    def _usual_aggregate_num(self) -> int:
        return Optimizer._usual_aggregate_num(self)  # its operators take one weight

    def _descend(
        self, indices: list[Any], rows: list[Any], lrs: list[float], wds: list[float], master: bool
    ) -> None:
        if len(rows[0]) == 2 + master:
            self._sgd(rows, lrs, wds, master, 0)
            return
        name, options = (
            "mp_nag_mom_update" if master else "nag_mom_update",
            self._operator_options("momentum"),
        )
        run_steps(Step(name, row, {"lr": lr, "wd": wd, **options}) for row, lr, wd in zip(rows, lrs, wds))


@register
class LARS(_Momentum):
    """`SGD` with each layer's rate scaled by `eta * |weight| / (|grad| + wd * |weight| + eps)`.

    Names ending in gamma, beta or bias keep the plain rate. With `momentum_correction`, a change of rate
    rescales the accumulated momentum by the same factor.
    """

    _decayed_endings = api.either(("_weight",), ("",))
    _rated_update: int | None = None

    epsilon = Alias("eps")

    @also_named(eps="epsilon")
    @in_api_2(
        "learning_rate momentum eta epsilon lazy_update use_fused_step aggregate_num",
        learning_rate=0.1,
        epsilon=1e-8,
        lazy_update=False,
        momentum_correction=False,
        use_fused_step=True,
    )
    @also_named(epsilon="eps")
    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float = 0,
        momentum_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update
        self.eta, self.eps, self.momentum_correction, self.skip = eta, eps, momentum_correction, 0
        self.last_lr: Any = None
        self.cur_lr: Any = None

    def _trust(self, index: Any, weight: NDArray, grad: NDArray, wd: float) -> float:
        if self.idx2name.get(index, str(index)).endswith(("gamma", "beta", "bias")):
            return 1.0
        size, slope = _norm(weight), _norm(grad) * abs(self.rescale_grad)
        return self.eta * size / (slope + wd * size + self.eps) if size > 0 and slope > 0 else 1.0

    def _descend(
        self, indices: list[Any], rows: list[Any], lrs: list[float], wds: list[float], master: bool
    ) -> None:
        if self._rated_update != self.num_update:
            self._rated_update, self.last_lr, self.cur_lr = self.num_update, self.cur_lr, self.learning_rate
        correction = self.cur_lr / self.last_lr if self.momentum_correction and self.last_lr else 1
        lrs = [
            lr * self._trust(index, row[0], row[1], wd) for index, row, lr, wd in zip(indices, rows, lrs, wds)
        ]
        self._sgd(rows, lrs, wds, master, self.momentum * correction)


_WARMUP_POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}


@register
class LBSGD(Optimizer):
    """`SGD` for large batches: it steps once per `batch_scale` gradients, along their mean.

    Over `warmup_epochs` the rate grows to `batch_scale` times its base, along the curve `warmup_strategy`
    ("linear", "power2" or "sqrt"). With "lars" it follows each layer's ratio of weight to gradient instead.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        super().__init__(multi_precision=multi_precision, **kwargs)
        if warmup_strategy not in (known := (*_WARMUP_POWERS, "lars")):
            raise InvalidValueError(f"LBSGD: warmup_strategy must be one of {known}, got {warmup_strategy!r}")
        self.momentum, self.batch_scale, self.num_epochs = momentum, batch_scale, num_epochs
        self.warmup_strategy, self.warmup_epochs = warmup_strategy, warmup_epochs
        self.updates_per_epoch, self.init_updates = updates_per_epoch, begin_epoch * updates_per_epoch
        self.lbmult, self.adaptive, self.admult = 1, False, 1
        self.cumgrads: dict[Any, dict[str, Any]] = {}

    def create_state(self, index: Any, weight: NDArray) -> NDArray | None:
        return zeros_like(weight, sparse=True) if self.momentum else None

    def _boost(self, seen: int, weight: NDArray, grad: NDArray, wd: float) -> float:
        if self.warmup_strategy == "lars":
            size, slope = _norm(weight) ** 2, _norm(grad) ** 2
            return min(max(math.sqrt(size / (slope + wd * size + 1e-18)), 0.01), 100)
        span = self.warmup_epochs * self.updates_per_epoch
        progress = seen / span if seen < span else 1
        return 1 + (self.batch_scale - 1) * progress ** _WARMUP_POWERS[self.warmup_strategy]

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: NDArray | None) -> None:
        # Unlike the other optimizers, MXNet's reads the schedule before it counts the update.
        lr, wd = self._get_lr(index), self._get_wd(index)
        self._update_count(index)
        pending = self.cumgrads.setdefault(index, {"cum_grad": 0, "num_cums": self.init_updates})
        pending["cum_grad"] = grad + pending["cum_grad"]
        pending["num_cums"] += 1
        if pending["num_cums"] % self.batch_scale:
            return
        mean, pending["cum_grad"] = pending["cum_grad"] / self.batch_scale, 0
        lr *= self._boost(pending["num_cums"], weight, mean, wd)
        options = {"out": weight, "lr": lr, "wd": wd, **self._operator_options()}
        if state is None:
            nd.sgd_update(weight, mean, **options)
        else:
            nd.sgd_mom_update(weight, mean, state, momentum=self.momentum, **options)


@register
class Signum(Optimizer):
    """Moves each element by `lr`, against the sign of its momentum (of its gradient, if `momentum` is 0).

    `wd` enters the momentum; `wd_lh` shrinks the weight directly.
    """

    @in_api_2("learning_rate momentum wd_lh use_fused_step", use_fused_step=True)
    def __init__(
        self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.wd_lh = momentum, wd_lh

    def create_state(self, index: Any, weight: NDArray) -> NDArray | None:
        return zeros_like(weight, sparse=True) if self.momentum else None

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: NDArray | None) -> None:
        lr, wd, _ = self._begin_step(index)
        options = {"out": weight, "lr": lr, **self._operator_options()}
        if state is None:
            nd.signsgd_update(weight, grad, wd=wd + self.wd_lh, **options)
        else:
            nd.signum_update(weight, grad, state, wd=wd, momentum=self.momentum, wd_lh=self.wd_lh, **options)


@register
class DCASGD(Optimizer):
    """`SGD` for delayed gradients, corrected by `lamda * grad**2 * (weight - previous weight)`."""

    @in_api_2("learning_rate momentum lamda use_fused_step", learning_rate=0.1)
    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = momentum, lamda
        self.weight_previous: dict[Any, NDArray] = {}

    def create_state(self, index: Any, weight: NDArray) -> tuple[NDArray | None, NDArray]:
        return zeros_like(weight) if self.momentum else None, weight.copy()

    def _update_one(
        self, index: Any, weight: NDArray, grad: NDArray, state: tuple[NDArray | None, NDArray]
    ) -> None:
        lr, wd, _ = self._begin_step(index)
        velocity, previous = state
        slope = self._prepare_gradient(grad)
        if api.RATE_FIRST:  # the decay then takes part in the correction
            slope, wd = slope + wd * weight, 0
        slope += self.lamda * slope.square() * (weight - previous)
        weight.copyto(previous)
        if velocity is None:
            nd.sgd_update(weight, slope, out=weight, lr=lr, wd=wd)
        else:
            nd.sgd_mom_update(weight, slope, velocity, out=weight, lr=lr, wd=wd, momentum=self.momentum)


@register
class SGLD(Optimizer):
    """Langevin dynamics, which samples weights: half a step of `SGD`, plus normal noise of variance `lr`."""

    @in_api_2("learning_rate use_fused_step", learning_rate=0.1)
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: None) -> None:
        lr, wd, _ = self._begin_step(index)
        nd.sgd_update(
            weight, grad, out=weight, lr=lr / 2, wd=wd, lazy_update=False, **self._operator_options()
        )
        noise = nd.random.normal(0, math.sqrt(lr), shape=weight.shape, dtype=weight.dtype, ctx=weight.context)
        (weight + noise).copyto(weight)


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, and copies the weight to the state. For testing stores."""

    __test__ = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def create_state(self, index: Any, weight: NDArray) -> NDArray:
        return zeros_like(weight)

    def _update_one(self, index: Any, weight: NDArray, grad: NDArray, state: NDArray) -> None:
        (weight + grad * self.rescale_grad).copyto(weight)
        weight.copyto(state)
