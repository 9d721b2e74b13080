"""`BucketingModule`: one set of parameters, and a graph for each length of input."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import symbol as sym
from mxnet._checkpoints import epoch_file, load_params
from mxnet._expect import expect
from mxnet.module.base_module import INITIALIZER, OPTIMIZER_PARAMS, BaseModule
from mxnet.module.module import CPU, Module
from mxnet.name import NameManager


class BucketingModule(BaseModule):
    """Runs each batch on the graph for its `bucket_key`. The other arguments are those of `Module`.

    `sym_gen(key)` returns `(symbol, data_names, label_names)`. The graph for `default_bucket_key` must have
    every parameter.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = CPU,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        expect(default_bucket_key is not None, "BucketingModule needs a default_bucket_key")
        self._sym_gen, self._default_bucket_key, self._context = sym_gen, default_bucket_key, context
        self._work_load_list, self._fixed_param_names = work_load_list, list(fixed_param_names or ())
        self._state_names, self._group2ctxs = state_names, group2ctxs
        self._compression_params = compression_params
        self._monitor: Any = None
        self._grad_req: Any = None
        self._curr_bucket_key = default_bucket_key
        self._curr_module = self._new_module(default_bucket_key)
        self._buckets = {default_bucket_key: self._curr_module}

    def _call_sym_gen(self, *args: Any, **kwargs: Any) -> Any:
        with NameManager():  # automatic names must agree among the buckets
            return self._sym_gen(*args, **kwargs)

    def _new_module(self, key: Any, symbol: Any = None) -> Module:
        generated, data_names, label_names = self._call_sym_gen(key)
        symbol = generated if symbol is None else symbol
        arguments = symbol.list_arguments()
        fixed = [x for x in self._fixed_param_names if x in arguments or key == self._default_bucket_key]
        return Module(
            symbol,
            data_names,
            label_names,
            self.logger,
            self._context,
            self._work_load_list,
            fixed,
            self._state_names,
            self._group2ctxs,
            self._compression_params,
        )

    @property
    def _default_module(self) -> Module:
        return self._buckets[self._default_bucket_key]

    @property
    def data_names(self) -> Any:
        return self._curr_module.data_names

    @property
    def output_names(self) -> Any:
        return self._curr_module.output_names

    @property
    def data_shapes(self) -> Any:
        return self._curr_module.data_shapes

    @property
    def label_shapes(self) -> Any:
        return self._curr_module.label_shapes

    @property
    def output_shapes(self) -> Any:
        return self._curr_module.output_shapes

    @property
    def symbol(self) -> Any:
        return self._curr_module.symbol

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
        expect(
            shared_module is None or isinstance(shared_module, BucketingModule),
            "bind: shared_module must be a BucketingModule",
        )
        default, shared = self._default_module, shared_module and shared_module._default_module
        default.bind(
            data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind, shared, grad_req
        )
        for module in self._buckets.values():
            if module is not default:
                module._reset_bind()
        self._curr_module, self._curr_bucket_key = default, self._default_bucket_key
        self.for_training, self.inputs_need_grad, self._grad_req = for_training, inputs_need_grad, grad_req
        self.binded, self.params_initialized = True, default.params_initialized
        self.optimizer_initialized = default.optimizer_initialized

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make `bucket_key` the current bucket, binding it to these shapes if it is new."""
        self._ready(params=False)
        module = self._buckets.get(bucket_key) or self._new_module(bucket_key)
        if not module.binded:
            expect(data_shapes is not None, f"the first batch of bucket {bucket_key!r} needs provide_data")
            module.bind(
                data_shapes,
                label_shapes,
                self.for_training,
                self.inputs_need_grad,
                False,
                self._default_module,
                self._grad_req,
            )
            if self._monitor is not None:
                module.install_monitor(self._monitor)
        self._buckets[bucket_key] = self._curr_module = module
        self._curr_bucket_key = bucket_key

    def _switch_to(self, batch: Any) -> None:
        self._ready()
        key = self._default_bucket_key if batch.bucket_key is None else batch.bucket_key
        self.switch_bucket(key, batch.provide_data, batch.provide_label)

    def get_params(self) -> Any:
        return self._default_module.get_params()

    def init_params(
        self,
        initializer: Any = INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if force_init or not self.params_initialized:
            self._default_module.init_params(
                initializer, arg_params, aux_params, allow_missing, force_init, allow_extra
            )
            self.params_initialized = True

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        self._default_module.set_params(arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True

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
        default = self._default_module
        default.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        for module in self._buckets.values():
            module.borrow_optimizer(default)
        self.optimizer_initialized = True

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        current = self._curr_bucket_key
        self._switch_to(data_batch)
        self._curr_module.prepare(data_batch, sparse_row_id_fn)
        self.switch_bucket(current, None)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._switch_to(data_batch)
        self._curr_module.forward(data_batch, is_train)

    def backward(self, out_grads: Any = None) -> None:
        self._curr_module.backward(out_grads)

    def update(self) -> None:
        self._curr_module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_input_grads(merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> Any:
        return self._curr_module.get_states(merge_multi_context)

    def set_states(self, states: Any = None, value: Any = None) -> None:
        self._curr_module.set_states(states, value)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._curr_module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        self._ready(params=False)
        self._monitor = mon
        for module in self._buckets.values():
            if module.binded:
                module.install_monitor(mon)

    def save_checkpoint(self, prefix: Any, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the parameters, `prefix-<key>-symbol.json` for each bucket so far, and `prefix.buckets`."""
        keys = list(self._buckets)
        expect(
            all(isinstance(key, int | np.integer) for key in keys),
            f"only whole numbers can be saved as bucket keys, not {keys}",
        )
        self.save_params(epoch_file(prefix, epoch))
        for key, module in self._buckets.items():
            module.symbol.save(f"{prefix}-{key}-symbol.json", remove_amp_cast=remove_amp_cast)
        nd.save(f"{prefix}.buckets", nd.array(keys, dtype=np.int32))

    @staticmethod
    def load(
        prefix: Any, epoch: int, sym_gen: Any = None, default_bucket_key: Any = None, **kwargs: Any
    ) -> "BucketingModule":
        """A module from what `save_checkpoint` wrote, ready for `bind`."""
        keys = nd.load(f"{prefix}.buckets")[0].asnumpy().astype(int).tolist()
        symbols = {key: sym.load(f"{prefix}-{key}-symbol.json") for key in keys}
        return BucketingModule.load_dict(
            symbols, sym_gen, default_bucket_key, *load_params(prefix, epoch), **kwargs
        )

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Any] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        arg_params: Any = None,
        aux_params: Any = None,
        **kwargs: Any,
    ) -> "BucketingModule":
        """A module with these parameters, which uses the graphs in `sym_dict` for their keys."""
        expect(sym_gen is not None and arg_params is not None, "loading needs sym_gen and arg_params")
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        module._buckets |= {key: module._new_module(key, symbol) for key, symbol in (sym_dict or {}).items()}
        module._curr_module = default = module._default_module
        default._arg_params, default._aux_params = arg_params, aux_params or {}
        module.params_initialized = default.params_initialized = True
        return module
