"""`Module`: one symbol, trained on one or more devices."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import optimizer as optimizers
from mxnet._checkpoints import epoch_file, load_checkpoint, save_checkpoint
from mxnet._expect import expect
from mxnet.base import MXNetError, _as_list
from mxnet.context import cpu
from mxnet.initializer import InitDesc
from mxnet.io._base import DataDesc
from mxnet.kvstore.base import spans_processes
from mxnet.module import _updates
from mxnet.module._slicing import field, joined_shape
from mxnet.module.base_module import (
    INITIALIZER,
    OPTIMIZER_PARAMS,
    BaseModule,
    _check_input_names,
    _parse_data_desc,
)
from mxnet.module.executor_group import DataParallelExecutorGroup, assign
from remx.core.errors import InvalidValueError

CPU = cpu()


@dataclass
class _Weights:
    """What modules on the same parameters share: the group that has them all, and whether they have changed
    since they were last copied from the devices.
    """

    group: Any = None
    dirty: bool = False


def _fitted(bound: Sequence[DataDesc], arrays: Sequence[Any]) -> list[DataDesc]:
    """`bound` with the shapes of `arrays`, each of which may be a list of the devices' parts."""
    shapes = (
        joined_shape(_as_list(given), DataDesc.get_batch_axis(x.layout)) for x, given in zip(bound, arrays)
    )
    return [DataDesc(x.name, shape, x.dtype, x.layout) for x, shape in zip(bound, shapes)]


class Module(BaseModule):
    """Runs `symbol` on `context`, or on a list of contexts that share each batch by `work_load_list`.

    Every argument that is not in `data_names`, `label_names` or `state_names` is a parameter. Those in
    `fixed_param_names` are not trained. A batch of a new shape reshapes the module.
    """

    def __init__(
        self,
        symbol: Any,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Any = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        self._symbol, self._context = symbol, list(_as_list(context))
        self._work_load_list = [1] * len(self._context) if work_load_list is None else work_load_list
        expect(len(self._work_load_list) == len(self._context), "work_load_list needs one number per context")
        self._group2ctxs, self._compression_params = group2ctxs, compression_params

        def checked(role: str, names: Sequence[str] | None) -> list[str]:
            _check_input_names(symbol, listed := list(names or ()), role, throw=role != "label")
            return listed

        self._data_names, self._label_names = checked("data", data_names), checked("label", label_names)
        self._state_names = checked("state", state_names)
        self._fixed_param_names = checked("fixed_param", fixed_param_names)
        inputs = {*self._data_names, *self._label_names, *self._state_names}
        self._param_names = [name for name in symbol.list_arguments() if name not in inputs]
        self._aux_names, self._output_names = symbol.list_auxiliary_states(), symbol.list_outputs()
        self._arg_params: Any = None
        self._aux_params: Any = None
        self._optimizer: Any = None
        self._kvstore: Any = None
        self._updater: Any = None
        self._update_on_kvstore: Any = None
        self._preload_opt_states: str | None = None
        self._grad_req: Any = None
        self._reset_bind()

    def _reset_bind(self) -> None:
        self.binded, self._weights = False, _Weights()
        self._exec_group: Any = None
        self._data_shapes: Any = None
        self._label_shapes: Any = None

    @staticmethod
    def load(prefix: Any, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> "Module":
        """A module from a checkpoint, ready for `bind`. `kwargs` go to the constructor."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._arg_params, module._aux_params, module.params_initialized = arg_params, aux_params, True
        if load_optimizer_states:
            module._preload_opt_states = epoch_file(prefix, epoch, "states")
        return module

    def save_checkpoint(
        self, prefix: Any, epoch: int, save_optimizer_states: bool = False, remove_amp_cast: bool = True
    ) -> None:
        """Write `prefix-symbol.json`, `prefix-<epoch>.params` and, if asked, `prefix-<epoch>.states`."""
        arg_params, aux_params = self.get_params()
        save_checkpoint(prefix, epoch, self._symbol, arg_params, aux_params, remove_amp_cast)
        if save_optimizer_states:
            self.save_optimizer_states(epoch_file(prefix, epoch, "states"))

    @property
    def _params_dirty(self) -> bool:
        return self._weights.dirty

    @_params_dirty.setter
    def _params_dirty(self, dirty: bool) -> None:
        self._weights.dirty = dirty

    @property
    def data_names(self) -> Any:
        return self._data_names

    @property
    def label_names(self) -> Any:
        return self._label_names

    @property
    def output_names(self) -> Any:
        return self._output_names

    @property
    def data_shapes(self) -> Any:
        self._ready(params=False)
        return self._data_shapes

    @property
    def label_shapes(self) -> Any:
        self._ready(params=False)
        return self._label_shapes

    @property
    def output_shapes(self) -> Any:
        self._ready(params=False)
        return self._exec_group.get_output_shapes()

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        if self._repeated("bind", self.binded, force_rebind):
            return
        expect(for_training or not inputs_need_grad, "bind: inputs_need_grad needs for_training=True")
        if shared_module is not None:
            shared_module._ready()
            expect(
                len(shared_module._context) >= len(self._context), "bind: shared_module has too few contexts"
            )
        if self._params_dirty:
            self._sync_params_from_devices()
        data, label = _parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes)
        group = DataParallelExecutorGroup(
            self._symbol,
            self._context,
            self._work_load_list,
            data,
            label,
            self._param_names,
            for_training,
            inputs_need_grad,
            shared_module and shared_module._weights.group,
            self.logger,
            self._fixed_param_names,
            grad_req,
            self._state_names,
            self._group2ctxs,
        )
        self._exec_group, self._data_shapes, self._label_shapes = group, data, label
        self._bound_labels = label or []
        self.for_training, self.inputs_need_grad, self._grad_req = for_training, inputs_need_grad, grad_req
        self.binded, self._total_exec_bytes = True, group._total_exec_bytes
        if shared_module is None:
            self._own_params(group)
            return
        self._weights, self.params_initialized = shared_module._weights, True
        self._arg_params, self._aux_params = shared_module._arg_params, shared_module._aux_params
        if shared_module.optimizer_initialized:
            self.borrow_optimizer(shared_module)

    def _own_params(self, group: DataParallelExecutorGroup) -> None:
        """Make the CPU's copy of the parameters, keeping values that were loaded or trained before."""
        self._weights = _Weights(group)
        if self.params_initialized:
            group.set_params(self._arg_params, self._aux_params, allow_extra=True)
            known = self._arg_params.keys() | self._aux_params.keys()
            # A checkpoint has no values for labels, which are parameters if label_names leaves them out.
            if missing := [
                x for x in self._param_names + self._aux_names if x not in known and not x.endswith("label")
            ]:
                warnings.warn(f"the loaded parameters lack {missing}, which start at zero", stacklevel=3)
        self._arg_params, self._aux_params = (
            {name: copies[0].copyto(cpu()) for name, copies in zip(names, arrays)}
            for names, arrays in (
                (group.param_names, group.param_arrays),
                (group.aux_names, group.aux_arrays),
            )
        )

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take inputs of other shapes from now on, with the same parameters."""
        self._ready(params=False)
        self._reshape(*_parse_data_desc(self._data_names, self._label_names, data_shapes, label_shapes))

    def _reshape(self, data: list[DataDesc], label: list[DataDesc] | None) -> None:
        self._exec_group.reshape(data, label)
        self._data_shapes, self._label_shapes = data, label

    def get_params(self) -> Any:
        expect(self.params_initialized, "call init_params or set_params on the module first")
        if self._params_dirty:
            self._sync_params_from_devices()
        return self._arg_params, self._aux_params

    def _sync_params_from_devices(self) -> None:
        self._weights.group.get_params(self._arg_params, self._aux_params)
        for name, array in self._arg_params.items() if self._update_on_kvstore else ():
            if array.stype == "row_sparse":  # the devices hold only the rows of the last batch
                self._kvstore.row_sparse_pull(
                    name, array, row_ids=nd.array(np.arange(array.shape[0]), dtype=np.int64)
                )
        self._params_dirty = False

    def _may_assign(self, force_init: bool) -> bool:
        if self.params_initialized and not force_init:
            warnings.warn(
                "the parameters are already initialized; pass force_init=True to replace them", stacklevel=3
            )
            return False
        self._ready(params=False)
        return True

    def init_params(
        self,
        initializer: Any = INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if not self._may_assign(force_init):
            return
        if self._params_dirty:
            self._sync_params_from_devices()
        attributes = self._symbol.attr_dict()
        roles = (
            (self._param_names, self._arg_params, arg_params),
            (self._aux_names, self._aux_params, aux_params),
        )
        for names, own, given in roles:
            for name in sorted(names):
                if given is not None and name in given:
                    assign(name, given[name], own[name])
                elif not allow_missing and (given is not None or initializer is None):
                    raise MXNetError(f"no value is given for {name}; allow_missing=True accepts that")
                elif initializer is not None:
                    initializer(InitDesc(name, attributes.get(name)), own[name])
        self._weights.group.set_params(self._arg_params, self._aux_params)
        self.params_initialized = True
        if self._update_on_kvstore:  # or the next update would bring the old values back
            self._fill_store()

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        if allow_missing and not allow_extra:
            known = {*self._symbol.list_arguments(), *self._aux_names}
            if extra := sorted({*(arg_params or ()), *(aux_params or ())} - known):
                raise InvalidValueError(f"the symbol has no {extra}; allow_extra=True passes over them")
        super().set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)

    def _fill_store(self) -> None:
        group = self._weights.group
        _updates._initialize_kvstore(
            self._kvstore, group.param_arrays, self._arg_params, group.param_names, self._update_on_kvstore
        )

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        self._ready()
        if self._repeated("init_optimizer", self.optimizer_initialized, force_init):
            return
        arg_params, _ = self.get_params()
        store, in_store = _updates._create_kvstore(kvstore, len(self._context), arg_params)
        batch_size = self._exec_group.batch_size
        if store is not None and spans_processes(store.type):
            batch_size *= store.num_workers
        self._stepped_names = list(self._weights.group.param_names)
        copies = 1 if in_store else len(self._context)
        names = dict(enumerate(name for name in self._stepped_names for _ in range(copies)))
        if isinstance(optimizer, str):
            settings = {"rescale_grad": 1.0 / batch_size, **dict(optimizer_params)}
            optimizer = optimizers.create(optimizer, sym=self._symbol, param_idx2name=names, **settings)
        else:
            expect(
                isinstance(optimizer, optimizers.Optimizer), f"{optimizer!r} is not an optimizer or its name"
            )
            if optimizer.rescale_grad != 1.0 / batch_size:
                message = f"rescale_grad is {optimizer.rescale_grad}, but the batch size is {batch_size}"
                warnings.warn(message, stacklevel=2)
            optimizer.idx2name = optimizer.idx2name or names
        self._optimizer, self._kvstore, self._update_on_kvstore = optimizer, store, in_store
        self._updater = None if in_store else optimizers.get_updater(optimizer)
        if store is not None:
            if self._compression_params:
                store.set_gradient_compression(self._compression_params)
            if in_store:
                store.set_optimizer(optimizer)
            self._fill_store()
        self.optimizer_initialized = True
        if self._preload_opt_states is not None:
            self.load_optimizer_states(self._preload_opt_states)
            self._preload_opt_states = None

    def borrow_optimizer(self, shared_module: "Module") -> None:
        """Use the optimizer, its states and the store of another module."""
        expect(shared_module.optimizer_initialized, "call init_optimizer on shared_module first")
        for name in ("_optimizer", "_kvstore", "_update_on_kvstore", "_updater", "_stepped_names"):
            setattr(self, name, getattr(shared_module, name))
        self._stepped_names += [name for name in self._param_names if name not in self._stepped_names]
        self.optimizer_initialized = True

    def save_optimizer_states(self, fname: Any) -> None:
        """Write the optimizer's states, such as momenta."""
        self._ready(optimizer=True)
        if self._update_on_kvstore:
            self._kvstore.save_optimizer_states(fname)
        else:
            self._updater._save(fname, False)

    def load_optimizer_states(self, fname: Any) -> None:
        """Restore what `save_optimizer_states` wrote."""
        self._ready(optimizer=True)
        if self._update_on_kvstore:
            self._kvstore.load_optimizer_states(fname)
        else:
            self._updater._load(fname)

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        self._ready(params=False)
        if sparse_row_id_fn is None:
            return
        if not self._update_on_kvstore:
            warnings.warn("sparse_row_id_fn is not needed: no store updates the parameters", stacklevel=2)
            return
        copies = dict(zip(self._exec_group.param_names, self._exec_group.param_arrays))
        for name, rows in sparse_row_id_fn(data_batch).items():
            expect(name in copies, f"sparse_row_id_fn names {name!r}, which is not a parameter")
            if copies[name][0].stype == "row_sparse":
                self._kvstore.row_sparse_pull(name, copies[name], row_ids=rows)
            else:
                warnings.warn(f"sparse_row_id_fn names {name}, which is not row_sparse", stacklevel=2)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._ready()
        arrays = field(data_batch, "data") or ()
        expect(
            len(arrays) >= len(self._data_shapes),
            f"the batch has {len(arrays)} arrays for {self._data_names}",
        )
        data = _fitted(self._data_shapes, arrays)
        # A batch without labels drops them on reshaping, and the next batch may bring them back.
        labels = (field(data_batch, "label") or ()) if self._bound_labels else ()
        label = _fitted(self._label_shapes or self._bound_labels, labels)
        if data != self._data_shapes or (label and self._label_shapes is None):
            self._reshape(data, label or None)
        elif label and label != self._label_shapes[: len(label)]:
            self._reshape(data, label)
        self._exec_group.forward(data_batch, is_train)
        if self._aux_names and (self.for_training if is_train is None else is_train):
            self._params_dirty = True

    def backward(self, out_grads: Any = None) -> None:
        self._ready()
        self._exec_group.backward(out_grads)

    def update(self) -> None:
        self._ready(optimizer=True)
        expect(self.for_training, "update needs a module that was bound with for_training=True")
        group, names = self._exec_group, self._stepped_names
        # States are kept by position, and modules that share them may list their parameters differently.
        params, grads = (
            [table.get(name, [None]) for name in names]
            for table in (dict(zip(group.param_names, x)) for x in (group.param_arrays, group.grad_arrays))
        )
        self._params_dirty = True
        if self._update_on_kvstore:
            _updates._update_params_on_kvstore(params, grads, self._kvstore, names)
        else:
            _updates._update_params(params, grads, self._updater, len(self._context), self._kvstore, names)

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        self._ready()
        return self._exec_group.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        self._ready()
        return self._exec_group.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> Any:
        self._ready()
        return self._exec_group.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._ready()
        self._exec_group.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._ready()
        self._exec_group.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        self._ready(params=False)
        self._exec_group.install_monitor(mon)
