"""`SequentialModule`: modules in a chain."""

import logging
from typing import Any

from mxnet._expect import expect
from mxnet.io._base import DataBatch, DataDesc
from mxnet.module.base_module import INITIALIZER, OPTIMIZER_PARAMS, BaseModule


class SequentialModule(BaseModule):
    """Feeds the outputs of each module to the next as its data."""

    META_TAKE_LABELS = "take_labels"
    META_AUTO_WIRING = "auto_wiring"

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._metas: list[dict[str, Any]] = []
        self._label_shapes: Any = None

    def add(self, module: BaseModule, **kwargs: Any) -> "SequentialModule":
        """Append a module, and return self. With `take_labels` it gets the labels and updates the metric.

        With `auto_wiring`, the outputs before it are renamed to its `data_names`.
        """
        unknown = kwargs.keys() - {self.META_TAKE_LABELS, self.META_AUTO_WIRING}
        expect(not unknown, f"add takes take_labels and auto_wiring, not {sorted(unknown)}")
        self._modules.append(module)
        self._metas.append(kwargs)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    @property
    def data_names(self) -> Any:
        return self._modules[0].data_names if self._modules else []

    @property
    def output_names(self) -> Any:
        return self._modules[-1].output_names if self._modules else []

    @property
    def data_shapes(self) -> Any:
        self._ready(params=False)
        return self._modules[0].data_shapes

    @property
    def label_shapes(self) -> Any:
        self._ready(params=False)
        return self._label_shapes

    @property
    def output_shapes(self) -> Any:
        self._ready(params=False)
        return self._modules[-1].output_shapes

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
        expect(shared_module is None, "a SequentialModule cannot share another module's parameters")
        expect(self._modules, "add a module before bind")
        self._label_shapes = None
        for position, (module, meta) in enumerate(zip(self._modules, self._metas)):
            if meta.get(self.META_AUTO_WIRING):
                names = module.data_names
                expect(len(names) == len(data_shapes), f"cannot wire {data_shapes} to the inputs {names}")
                data_shapes = [DataDesc(name, item[1]) for name, item in zip(names, data_shapes)]
            labels = label_shapes if meta.get(self.META_TAKE_LABELS) else None
            self._label_shapes = self._label_shapes or labels
            needs_grad = inputs_need_grad or (for_training and position > 0)
            module.bind(data_shapes, labels, for_training, needs_grad, force_rebind, None, grad_req)
            data_shapes = module.output_shapes
        self.binded, self.for_training, self.inputs_need_grad = True, for_training, inputs_need_grad

    def get_params(self) -> Any:
        self._ready()
        merged: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        for module in self._modules:
            for everyone, own in zip(merged, module.get_params()):
                expect(
                    not (both := everyone.keys() & own.keys()), f"two modules have parameters {sorted(both)}"
                )
                everyone.update(own)
        return merged

    def init_params(
        self,
        initializer: Any = INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        if self.params_initialized and not force_init:
            return
        self._ready(params=False)
        for module in self._modules:
            module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, allow_extra)
        self.params_initialized = True
        self.get_params()  # refuses names that occur twice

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
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        self._ready()
        batch, label = data_batch, getattr(data_batch, "label", None)
        for module in self._modules[:-1]:
            module.forward(batch, is_train)
            outputs = module.get_outputs()
            batch = DataBatch(
                outputs,
                label,
                provide_data=[(name, x.shape) for name, x in zip(module.output_names, outputs)],
            )
            for name in ("pad", "index", "bucket_key", "provide_label"):
                setattr(batch, name, getattr(data_batch, name, None))
        self._modules[-1].forward(batch, is_train)

    def backward(self, out_grads: Any = None) -> None:
        self._ready()
        for module in self._modules[:0:-1]:
            module.backward(out_grads)
            out_grads = module.get_input_grads()
        self._modules[0].backward(out_grads)

    def update(self) -> None:
        self._ready(optimizer=True)
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        self._ready()
        return self._modules[-1].get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        self._ready()
        return self._modules[0].get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._ready()
        for module, meta in zip(self._modules, self._metas):
            if meta.get(self.META_TAKE_LABELS):
                module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        self._ready(params=False)
        for module in self._modules:
            module.install_monitor(mon)
