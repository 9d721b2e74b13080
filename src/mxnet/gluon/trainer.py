"""Applying an optimizer to a model's parameters."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from mxnet import kvstore as kv
from mxnet import optimizer as opt
from mxnet._expect import expect
from mxnet.context import Context
from mxnet.gluon.parameter import Parameter, ParameterDict
from mxnet.kvstore.base import spans_processes
from mxnet.kvstore.kvstore import pushpull_all
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError

__all__ = ["Trainer"]

# A "local" store updates on the CPU; beyond this many elements each device does better by itself.
_LARGE_PARAMETER = 16 << 20


class Trainer:
    """Updates `params` from their gradients, after summing those over devices.

    >>> trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.1})
    >>> with autograd.record():
    ...     loss = loss_function(net(data), label)
    >>> loss.backward()
    >>> trainer.step(batch_size=len(data))

    `optimizer` is an `Optimizer`, or a name to build with `optimizer_params`. `kvstore` (a name, a store or
    None) does the summing, with `compression_params` if given. With `update_on_kvstore` the store also runs
    the optimizer, once for all devices. That is the default for dense parameters on several devices, unless
    `MXNET_UPDATE_ON_KVSTORE=0`; turn it off to work on the gradients between `allreduce_grads` and `update`.
    """

    _amp_loss_scaler: Any = None  # `amp.init_trainer` sets this

    def __init__(
        self,
        params: ParameterDict | Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: str | opt.Optimizer,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: str | kv.KVStoreBase | None = "device",
        compression_params: Mapping[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        listed: Any = params
        self._params_as_given: Any = params
        if isinstance(params, Mapping | ParameterDict):
            # A parameter's position is its key in `.states` files, and MXNet sorts a dict by name.
            listed = [params[name] for name in sorted(params.keys())]
            self._params_as_given = list(params.values())
        for item in listed if isinstance(listed, list | tuple) else [None]:
            if not isinstance(item, Parameter):
                found = type(params if item is None else item).__name__
                raise InvalidValueError(
                    f"Trainer takes a list or dict of Parameters, but was given a {found}"
                )
        self._params: list[Parameter] = list({id(param): param for param in listed}.values())
        self._param2idx = {param.name: index for index, param in enumerate(self._params)}
        self._contains_sparse_weight = any(param._stype != "default" for param in self._params)
        self._contains_sparse_grad = any(param._grad_stype != "default" for param in self._params)
        self._contexts = self._check_contexts()
        self._scale = float((optimizer_params or {}).get("rescale_grad", 1))
        self._init_optimizer(optimizer, optimizer_params or {})
        self._compression_params = compression_params
        self._kvstore_params: dict[str, Any] = {"kvstore": kvstore, "update_on_kvstore": update_on_kvstore}
        self._reset_kvstore()
        for param in self._params:
            param._set_trainer(self)

    def _check_contexts(self) -> list[Context]:
        contexts = self._params[0].list_ctx() if self._params else []
        for param in self._params:
            expect(
                param.list_ctx() == contexts,
                f"Trainer: all parameters must be on the same contexts, but {param.name} is on "
                f"{param.list_ctx()} and {self._params[0].name} on {contexts}",
            )
        return contexts

    def _init_optimizer(self, optimizer: str | opt.Optimizer, optimizer_params: Mapping[str, Any]) -> None:
        if isinstance(optimizer, opt.Optimizer):
            expect(
                not optimizer_params, "Trainer: optimizer_params go with an optimizer's name, not an instance"
            )
            self._use_optimizer(optimizer)
        else:
            self._use_optimizer(
                opt.create(optimizer, param_dict=dict(enumerate(self._params)), **optimizer_params)
            )
        self._updaters = [opt.get_updater(self._optimizer) for _ in self._contexts]

    def _use_optimizer(self, optimizer: opt.Optimizer) -> None:
        optimizer.param_dict = dict(enumerate(self._params))
        self._optimizer = optimizer

    def _reset_kvstore(self) -> None:
        """Drop the store, whose copies of the weights are out of date. The next step makes a new one."""
        self._kvstore: Any = None
        self._update_on_kvstore: bool | None = None
        self._distributed: bool | None = None
        self._kv_initialized, self._params_to_init = False, list(self._params)

    def _forget_stored(self, param: Parameter) -> None:
        """`param` has new values, which a store that runs the optimizer on its own copy would overwrite."""
        if self._update_on_kvstore and param not in self._params_to_init:
            self._reset_kvstore()

    def _create_store(self) -> Any:
        wanted = self._kvstore_params["kvstore"]
        if isinstance(wanted, str):
            needed = len(self._contexts) > 1 or self._contains_sparse_weight or spans_processes(wanted)
            return kv.create(wanted) if needed else None
        if not isinstance(wanted, kv.KVStoreBase | None):
            raise TypeError(f"Trainer: kvstore must be a name, a store or None, not {wanted!r}")
        return wanted

    def _updates_on(self, store: Any) -> bool:
        """Whether `store` is to run the optimizer."""
        asked = self._kvstore_params["update_on_kvstore"]
        if self._contains_sparse_weight or (self._contains_sparse_grad and self._distributed):
            if asked is False:
                raise InvalidValueError("Trainer: these sparse parameters need update_on_kvstore=True")
            asked = True
        if asked and not store.is_capable(kv.KVStoreBase.OPTIMIZER):
            raise InvalidValueError(f"Trainer: the store {store.type!r} needs update_on_kvstore=False")
        if asked is not None:
            return bool(asked)
        largest = max((math.prod(param.shape or ()) for param in self._params), default=0)
        return (
            os.environ.get("MXNET_UPDATE_ON_KVSTORE", "1") != "0"
            and not self._contains_sparse_grad
            and not (store.type == "local" and largest > _LARGE_PARAMETER)
            and store.is_capable(kv.KVStoreBase.OPTIMIZER)
        )

    def _init_kvstore(self) -> None:
        store = self._create_store()
        if (self._contains_sparse_weight or (self._contains_sparse_grad and store)) and not isinstance(
            store, kv.KVStore
        ):
            raise TypeError(f"Trainer: sparse parameters need a 'local' or 'device' store, not {store!r}")
        self._distributed = store is not None and spans_processes(store.type)
        if store is not None:
            self._update_on_kvstore = self._updates_on(store)
            if self._compression_params:
                store.set_gradient_compression(self._compression_params)
            if self._update_on_kvstore:
                store.set_optimizer(self._optimizer)
        self._kvstore, self._kv_initialized = store, True

    def _init_params(self) -> None:
        """Enter parameters in the store, except those still waiting for their shapes."""
        waiting = []
        for param in self._params_to_init if self._kvstore is not None else ():
            if param._deferred_init:
                waiting.append(param)
            else:
                copies = param._check_and_get(param._data, list)
                self._kvstore.broadcast(self._index_of(param), copies[0], copies)
        self._params_to_init = waiting

    def _index_of(self, param: Parameter) -> int:
        index = self._param2idx.get(param.name)
        # Parameters of different blocks may have the same name.
        return index if index is not None and self._params[index] is param else self._params.index(param)

    def _connect(self) -> None:
        if not self._kv_initialized:
            self._init_kvstore()
        if self._params_to_init:
            self._init_params()

    @property
    def optimizer(self) -> opt.Optimizer:
        """The optimizer in use. `load_states` replaces it."""
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The optimizer's current rate."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Use the rate `lr` from now on. An optimizer with a scheduler refuses."""
        self._optimizer.set_learning_rate(lr)

    def _row_sparse_pull(
        self, parameter: Parameter, out: Any, row_id: NDArray, full_idx: bool = False
    ) -> None:
        """Fetch the rows `row_id` of a row_sparse parameter from the store; `full_idx` says they are all."""
        self._connect()
        if full_idx:
            self._kvstore.pull(self._index_of(parameter), out=out, ignore_sparse=False)
        else:
            self._kvstore.row_sparse_pull(self._index_of(parameter), out=out, row_ids=row_id)

    def _check_and_rescale_grad(self, scale: float) -> None:
        self._optimizer.rescale_grad = scale

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients over devices, divide them by `batch_size`, and update the parameters.

        A gradient is stale if no `backward` has reached it since the last step. That raises `UserWarning`,
        unless `ignore_stale_grad` says to skip such parameters. As in MXNet, with `update_on_kvstore` a step
        without that flag leaves the gradients fresh, and a store that spans processes skips none.
        """
        self._check_and_rescale_grad(self._scale / batch_size)
        self._connect()
        # Across processes every one must push the same keys, so none can be left out.
        if ignore_stale_grad and self._update_on_kvstore and not self._distributed:
            self._update_fresh_on_store()
        else:
            self._allreduce_grads()
        self._update(ignore_stale_grad)

    def _update_fresh_on_store(self) -> None:
        copies = {param: param._check_and_get(param._data, list) for param in self._params if param._grad}
        self._push({param for param, weights in copies.items() if any(item._fresh_grad for item in weights)})
        for weights in copies.values():
            for weight in weights:
                weight._fresh_grad = False

    def _connect_for_half_step(self, method: str) -> None:
        self._connect()
        expect(not self._update_on_kvstore, f"Trainer.{method} needs a trainer with update_on_kvstore=False")

    def allreduce_grads(self) -> None:
        """The first half of `step`: make every device's gradients the sum over all devices."""
        self._connect_for_half_step("allreduce_grads")
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`: update the parameters from the gradients as they now are."""
        self._connect_for_half_step("update")
        self._check_and_rescale_grad(self._scale / batch_size)
        self._update(ignore_stale_grad)

    def _allreduce_grads(self) -> None:
        if self._kvstore is not None:
            self._push({param for param in self._params if param.grad_req != "null"})

    def _push(self, chosen: set[Parameter]) -> None:
        """Send the gradients of `chosen` to the store, and fetch their sums or the updated weights."""
        store, dense = self._kvstore, []
        for index, param in enumerate(self._params):
            if param not in chosen:
                continue
            grads = param.list_grad()
            if param._stype != "default":
                # Its rows are pulled when a forward pass asks for them.
                store.push(index, grads, priority=-index)
                continue
            out = param.list_data() if self._update_on_kvstore else grads
            if param._grad_stype == "default":
                dense.append((index, grads, out))
            else:
                store.push(index, grads, priority=-index)
                store.pull(index, out, priority=-index, ignore_sparse=False)
        pushpull_all(store, dense)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        if self._amp_loss_scaler is not None and self._amp_loss_scaler.has_overflow(self._params):
            return
        work: list[list[tuple[int, NDArray, NDArray]]] = [[] for _ in self._updaters]
        for index, param in enumerate(self._params):
            if param.grad_req == "null":
                continue
            weights = param._check_and_get(param._data, list)
            if len(weights) > len(work):
                raise InvalidValueError(
                    f"Trainer: {param.name} is now on {param.list_ctx()}, but was on {self._contexts} when "
                    "this trainer was made. Make a new one after reset_ctx."
                )
            for rows, weight, grad in zip(work, weights, param.list_grad()):
                if weight._fresh_grad:
                    rows.append((index, grad, weight))
                elif not ignore_stale_grad:
                    raise UserWarning(
                        f"no backward pass has reached {param.name} on {weight.context} since the last step. "
                        "If the model is meant to leave it out at times, pass ignore_stale_grad=True."
                    )
        if self._update_on_kvstore:
            return
        for updater, rows in zip(self._updaters, work):
            if rows:
                updater(*zip(*rows))
            for _, _, weight in rows:
                weight._fresh_grad = False

    def save_states(self, fname: Any) -> None:
        """Write the optimizer and its states, such as momenta, to a file. Weights are saved separately."""
        self._connect()
        if self._update_on_kvstore:
            expect(not self._params_to_init, "Trainer.save_states: some parameters are not initialized yet")
            self._kvstore.save_optimizer_states(fname, dump_optimizer=True)
        else:
            self._updaters[0]._save(fname, dump_optimizer=True)

    def load_states(self, fname: Any) -> None:
        """Restore what `save_states` wrote. The parameters keep their own `lr_mult` and `wd_mult`.

        The file is a pickle, so what it may name is limited: see `Updater.set_states`.
        """
        self._connect()
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(fname)
            updaters = [self._kvstore._updater]
        else:
            updaters = self._updaters
            for updater in updaters:
                updater._load(fname)
                updater.optimizer = updaters[0].optimizer
        self._use_optimizer(updaters[0].optimizer)
        # Files from before MXNet 1.6, which added this attribute, number a dict's parameters unsorted.
        if "allow_np_array" not in vars(self._optimizer):
            self._optimizer.allow_np_array = False
            self._renumber(updaters)

    def _renumber(self, updaters: Sequence[opt.Updater]) -> None:
        """Change keys from positions among the parameters as they were given to positions in `_params`."""
        new = dict(enumerate(map(self._index_of, self._params_as_given)))
        tables: list[Any] = [
            table for updater in updaters for table in (updater.states, updater.states_synced)
        ]
        tables += self._optimizer._all_index_update_counts.values()
        for table in tables:
            items = [(new.get(index, index), value) for index, value in table.items()]
            table.clear()
            table.update(items)
