"""A module whose gradients are corrected by those of a snapshot of its weights."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.contrib.svrg_optimization.svrg_optimizer import _SVRGOptimizer
from mxnet.module.base_module import OPTIMIZER_PARAMS
from mxnet.module.module import CPU, Module
from remx.core.errors import InvalidTypeError, InvalidValueError


class SVRGModule(Module):
    """A `Module` that steps along g(batch, weights) - g(batch, snapshot) + g(all data, snapshot).

    `fit` takes a new snapshot every `update_freq` epochs. In a loop of your own, call `update_full_grads`.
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
        update_freq: int | None = None,
    ) -> None:
        if not isinstance(update_freq, int):
            raise InvalidTypeError(f"SVRGModule: update_freq must be an integer, but is {update_freq!r}")
        if update_freq < 1:
            raise InvalidValueError(f"SVRGModule: update_freq must be positive, but is {update_freq}")
        arguments = (symbol, data_names, label_names, logger, context, work_load_list, fixed_param_names)
        super().__init__(*arguments, state_names, group2ctxs, compression_params)
        self._mod_aux = Module(*arguments, state_names, group2ctxs, compression_params)
        self.update_freq, self._ctx_len = update_freq, len(self._context)
        self._param_dict: list[dict[str, Any]] | None = None  # for each device, its part of the full gradient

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
        options = (data_shapes, label_shapes, for_training, inputs_need_grad, force_rebind)
        super().bind(*options, shared_module, grad_req)
        if for_training:
            self._mod_aux.bind(*options, None, grad_req)

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        if kvstore and isinstance(optimizer, str):
            optimizer_params = {**dict(optimizer_params), "default_optimizer": optimizer}
            optimizer = _SVRGOptimizer.__name__
        super().init_optimizer(kvstore, optimizer, optimizer_params, force_init)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        super().forward(data_batch, is_train)
        if self._param_dict is not None and (self.for_training if is_train is None else is_train):
            self._mod_aux.forward(data_batch, is_train=True)

    def backward(self, out_grads: Any = None) -> None:
        super().backward(out_grads)
        if self._param_dict is not None:
            self._mod_aux.backward(out_grads)

    def update(self) -> None:
        """Correct the gradients and step. Before the first snapshot the step is a plain one."""
        if self._param_dict is not None:
            for (device, name, grad), (*_, at_snapshot) in zip(_gradients(self), _gradients(self._mod_aux)):
                grad += self._param_dict[device][name] - at_snapshot
        super().update()

    def update_full_grads(self, train_data: Any) -> None:
        """Take a snapshot of the weights, and average its gradients over the batches of `train_data`."""
        self._ready()
        snapshot = self._mod_aux
        snapshot.set_params(*self.get_params())
        totals: list[dict[str, Any]] = [{} for _ in self._context]
        for device, name, grad in _gradients(snapshot):
            totals[device][name] = nd.zeros_like(grad)
        batches = 0
        train_data.reset()
        for batch in train_data:
            snapshot.forward_backward(batch)
            for device, name, grad in _gradients(snapshot):
                totals[device][name] += grad
            batches += 1
        expect(batches, "update_full_grads: train_data gave no batch")
        self._param_dict = [{name: total / batches for name, total in part.items()} for part in totals]

    def fit(self, train_data: Any, *args: Any, **kwargs: Any) -> None:
        """As `Module.fit`, with a new snapshot in the first epoch and then every `update_freq` epochs."""
        begin = (
            inspect.signature(super().fit).bind(train_data, *args, **kwargs).arguments.get("begin_epoch", 0)
        )
        super().fit(_Snapshotting(self, train_data, begin), *args, **kwargs)


def _gradients(module: Module) -> Iterator[tuple[int, str, Any]]:
    group = module._exec_group
    for name, copies in zip(group.param_names, group.grad_arrays):
        yield from ((device, name, grad) for device, grad in enumerate(copies) if grad is not None)


class _Snapshotting:
    """The training data, which has the module take its snapshot before the epochs that are due one."""

    def __init__(self, module: SVRGModule, data: Any, epoch: int) -> None:
        self._module, self._data, self._first, self._epoch = module, data, epoch, epoch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._data, name)

    def __iter__(self) -> Iterator[Any]:
        if self._epoch == self._first or self._epoch % self._module.update_freq == 0:
            self._module.update_full_grads(self._data)
            self._data.reset()
        self._epoch += 1
        return iter(self._data)
