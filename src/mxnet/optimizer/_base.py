"""The base class of optimizers: rates, multipliers, update counts and float32 master weights."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import registry
from mxnet._expect import expect
from mxnet._keywords import Alias
from mxnet.ndarray import NDArray
from mxnet.optimizer._fused import Step, run_steps
from mxnet.util import is_np_array
from remx.core import api, dtypes
from remx.core.errors import InvalidValueError

# The attribute that takes the epsilon of AdaGrad and RMSProp: MXNet 2.0 adds it after the root.
EPSILON_PLACE = api.either("epsilon", "outer_epsilon")


def zeros_like(weight: NDArray, sparse: bool = False, shape: tuple[int, ...] | None = None) -> NDArray:
    """A zero state for `weight`: dense, or with `sparse` of the weight's own storage type."""
    stype = weight.stype if sparse else "default"
    return nd.zeros(shape or weight.shape, weight.context, dtype=weight.dtype, stype=stype)


def is_narrow(array: NDArray) -> bool:
    """Whether `array` is float16 or bfloat16."""
    return dtypes.widened(array._tensor.dtype) is not array._tensor.dtype


def as_lists(index: Any, weight: Any, grad: Any, state: Any) -> tuple[list[Any], ...]:
    """The arguments of `update` as lists, whether they are for one weight or several."""
    several = isinstance(index, list | tuple | range)
    return tuple(list(each) if several else [each] for each in (index, weight, grad, state))


class Optimizer:
    """Turns gradients into changes of weights. A subclass defines `update` or `step`, and `create_state`.

    Each weight is known by an `index`. Its gradient is multiplied by `rescale_grad` and clipped to
    `clip_gradient`; `wd` is the weight decay. The rate is `learning_rate` (0.01 unless the subclass has its
    own default), or `lr_scheduler(num_update)`, whose `base_lr` a `learning_rate` replaces. Rate and decay
    are scaled per weight by the `lr_mult` and `wd_mult` of `param_dict[index]`, a Gluon parameter, or else
    by what `set_lr_mult` and `set_wd_mult` hold for the index or its name in `param_idx2name`.
    With `multi_precision`, float16 and bfloat16 weights are updated through float32 copies.
    """

    opt_registry: dict[str, type] = {}
    # How many weights `Updater` may pass to one call, as lists; 0 for one at a time.
    aggregate_num = 0
    allow_np_array = use_fused_step = False
    _decayed_endings: tuple[str, ...] = api.either(("_weight", "_gamma"), ("",))

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Any, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, Any] | None = None,
        aggregate_num: int | None = None,
        use_fused_step: bool | None = None,
    ) -> None:
        # The names of these attributes are part of the `.states` format.
        expect(isinstance(param_idx2name, Mapping | None), "param_idx2name must be a dict from index to name")
        self.lr: Any = 0.01 if learning_rate is None and lr_scheduler is None else learning_rate
        self.lr_scheduler = lr_scheduler
        if lr_scheduler is not None and learning_rate is not None:
            if getattr(lr_scheduler, "base_lr", learning_rate) != learning_rate:
                message = (
                    f"learning_rate={learning_rate} replaces the scheduler's base_lr={lr_scheduler.base_lr}"
                )
                warnings.warn(message, stacklevel=3)
            lr_scheduler.base_lr = learning_rate
        self.rescale_grad, self.clip_gradient, self.wd = rescale_grad, clip_gradient, wd
        self.multi_precision, self.allow_np_array = multi_precision, is_np_array()
        self.aggregate_num = self._usual_aggregate_num() if aggregate_num is None else aggregate_num
        self.use_fused_step = bool(use_fused_step)
        self.num_update = self.begin_num_update = begin_num_update
        self._index_update_count: dict[Any, int] = {}
        self._all_index_update_counts = {0: self._index_update_count}
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self.sym_info: Any = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.set_lr_mult({})
        self.set_wd_mult({})

    def _usual_aggregate_num(self) -> int:
        return int(api.UPDATES_LISTS)

    @staticmethod
    def register(klass: Any) -> Any:
        """A class decorator that lets an optimizer be named by its class's name, in any case."""
        expect(isinstance(klass, type), f"only a class can be registered as an optimizer, not {klass!r}")
        registry._enter(Optimizer.opt_registry, klass.__name__, klass, "optimizer")
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Any:
        """The optimizer registered as `name`, built with `kwargs`."""
        klass = Optimizer.opt_registry.get(name.lower()) if isinstance(name, str) else None
        if klass is None:
            known = ", ".join(sorted(Optimizer.opt_registry))
            raise InvalidValueError(f"{name!r} is not a registered optimizer; these are: {known}")
        return klass(**kwargs)

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """What `update` remembers about one weight between steps, such as its momentum; None by default."""

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place, by one step along `grad`. Each may be a list of them."""
        (self.fused_step if self.use_fused_step else self.step)(*as_lists(index, weight, grad, state))

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """`update` for lists, which a subclass may define in its place."""
        self._update_impl(indices, weights, grads, states)

    def fused_step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """What replaces `step` under `use_fused_step`. The built-in optimizers have one form for both."""
        self._update_impl(indices, weights, grads, states)

    def _update_impl(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        run_steps([self._update_one(*row) for row in zip(indices, weights, grads, states, strict=True)])

    def _update_one(self, index: Any, weight: Any, grad: Any, state: Any) -> Step | None:
        """Update one weight, or give the call that will, so that it can join those of the others."""
        wanted = "fused_step" if self.use_fused_step else "update or step"
        raise NotImplementedError(f"{type(self).__name__} must define {wanted}(index, weight, grad, state)")

    def _takes_all_at_once(self) -> bool:
        """Whether no user's code can tell how many weights each call is given."""
        kind, own = type(self), vars(self)
        is_built_in = kind.__module__.startswith("mxnet.optimizer.") and kind.update is Optimizer.update
        return is_built_in and not (self.multi_precision or "update" in own or "step" in own)

    def _has_master(self, weight: NDArray) -> bool:
        return self.multi_precision and is_narrow(weight)

    def create_state_multi_precision(self, index: Any, weight: NDArray) -> Any:
        """`create_state`; under `multi_precision`, a 16-bit weight's float32 copy and the copy's state."""
        if self._has_master(weight):
            master = weight.astype(np.float32)
            return master, self.create_state(index, master)
        if is_narrow(weight):
            name = dtypes.name(weight._tensor.dtype)
            warnings.warn(f"small updates to {name} weights are lost; try multi_precision=True", stacklevel=2)
        return self.create_state(index, weight)

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """`update` with a state from `create_state_multi_precision`."""
        indices, weights, grads, states = as_lists(index, weight, grad, state)
        if not any(map(self._has_master, weights)):
            self.update(index, weight, grad, state)
            return
        for key, array, slope, own in zip(indices, weights, grads, states):
            master, inner = own if self._has_master(array) else (array, own)
            row = (key, master, slope.astype(master.dtype), inner)
            self.update(*(as_lists(*row) if api.UPDATES_LISTS else row))
            master.astype(array.dtype).copyto(array)

    @property
    def learning_rate(self) -> float:
        """The current rate, before any weight's multiplier."""
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        """Use the rate `lr` from now on. An optimizer with a scheduler refuses."""
        if self.lr_scheduler is not None:
            raise UserWarning("this optimizer's rate comes from its lr_scheduler, so it cannot be set")
        self.lr = lr

    def set_lr_scale(self, args_lrscale: Any) -> None:
        """Always raises: `set_lr_mult` took its place."""
        raise DeprecationWarning("use set_lr_mult")

    def _annotated(self, key: str) -> dict[Any, float]:
        attributes, arguments = self.sym_info or ({}, ())
        return {name: float(attributes[name][key]) for name in arguments if key in attributes.get(name, ())}

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Set the rate's multipliers, by index or name, over those that the symbol's variables carry."""
        self.lr_mult = {**self._annotated("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """As `set_lr_mult`, for the decay. It defaults to 0 for names not ending in _weight or _gamma."""
        spared = {name: 0.0 for name in self.idx2name.values() if not name.endswith(self._decayed_endings)}
        self.wd_mult = {**spared, **self._annotated("__wd_mult__"), **args_wd_mult}

    def _set_current_context(self, device_id: int) -> None:
        """Count updates for this device: the copies of a weight on several devices share one index."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, list | tuple) else (index,):
            counts[each] = count = counts.get(each, self.begin_num_update) + 1
            if count > self.num_update:
                self.num_update = count

    def _multiplier(self, kind: str, index: Hashable) -> float:
        if index in self.param_dict:
            return getattr(self.param_dict[index], kind)
        table = getattr(self, kind)
        return table[index] if index in table else table.get(self.idx2name.get(index), 1.0)

    def _get_lrs(self, indices: Iterable[Hashable]) -> list[float]:
        rate = self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)
        return [rate * self._multiplier("lr_mult", index) for index in indices]

    def _get_wds(self, indices: Iterable[Hashable]) -> list[float]:
        return [self.wd * self._multiplier("wd_mult", index) for index in indices]

    def _get_lr(self, index: Hashable) -> float:
        return self._get_lrs((index,))[0]

    def _get_wd(self, index: Hashable) -> float:
        return self._get_wds((index,))[0]

    def _begin_step(self, index: Hashable) -> tuple[float, float, int]:
        """Count one more update of a weight. Returns its rate, its decay and that count."""
        self._update_count(index)
        return self._get_lr(index), self._get_wd(index), self._index_update_count[index]

    def _operator_options(self, *own: str) -> dict[str, Any]:
        """An update operator's attributes: those that prepare the gradient, and the settings named `own`."""
        settings = {name: getattr(self, name) for name in own}
        return {"rescale_grad": self.rescale_grad, "clip_gradient": self.clip_gradient or -1, **settings}

    def _prepare_gradient(self, grad: NDArray, decay: Any = None) -> NDArray:
        """A dense copy of `grad`: rescaled, with `decay` added, then clipped. 2.0 clips first."""
        if api.RATE_FIRST and decay is not None:
            return self._prepare_gradient(grad) + decay
        prepared = (grad if grad.stype == "default" else grad.tostype("default")) * self.rescale_grad
        if decay is not None:
            prepared += decay
        limit = self.clip_gradient  # to the update operators too, a negative one means none
        return prepared if limit is None or limit < 0 else prepared.clip(-limit, limit)

    def _with_decay(
        self, weight: NDArray, grad: NDArray, wd: float, *own: str, always: bool = False
    ) -> tuple[NDArray, dict[str, Any]]:
        """The gradient and the attributes for an operator that clips the sum of gradient and decay.

        MXNet 2.0 adds the decay after clipping, so then it is added here. `always` is for an operator that
        would not add it to the gradient at all.
        """
        if not (api.RATE_FIRST and wd and (always or self.clip_gradient)):
            return grad, {"wd": wd, **self._operator_options(*own)}
        slope = self._prepare_gradient(grad, wd * weight.tostype("default"))
        if grad.stype == "row_sparse" and getattr(self, "lazy_update", True):
            slope = slope.tostype("row_sparse").retain(grad.indices)
        return slope, {name: getattr(self, name) for name in own}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "param_dict"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, param_dict={})
        for name in [name for name in state if isinstance(getattr(type(self), name, None), Alias)]:
            setattr(self, name, vars(self).pop(name))
        if "_all_index_update_counts" not in state:  # MXNet 1.3 counted for one device only
            self._all_index_update_counts = {0: self._index_update_count}


register = Optimizer.register
create = Optimizer.create_optimizer
