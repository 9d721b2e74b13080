"""What all modules share: the loops of training, scoring and prediction."""

import itertools
import logging
import time
import warnings
from collections import namedtuple
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from mxnet import metric
from mxnet import ndarray as nd
from mxnet._checkpoints import read_params, write_params
from mxnet._expect import expect
from mxnet.base import _as_list
from mxnet.initializer import Uniform
from mxnet.io._base import DataBatch, described
from remx.core.errors import InvalidValueError, require

BatchEndParam = namedtuple("BatchEndParam", ["epoch", "nbatch", "eval_metric", "locals"])
INITIALIZER = Uniform(0.01)
OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


def _multiple_callbacks(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """Call a callback, each of a list of them, or None."""
    for callback in () if callbacks is None else _as_list(callbacks):
        callback(*args, **kwargs)


def _complain(message: str, throw: bool) -> None:
    if throw:
        raise InvalidValueError(message)
    warnings.warn(message, stacklevel=4)


def _check_input_names(symbol: Any, names: Sequence[str], typename: str, throw: bool) -> None:
    arguments = symbol.list_arguments()
    if unknown := [name for name in names if name not in arguments]:
        likely = [name for name in arguments if not name.endswith(("_weight", "_bias", "_gamma", "_beta"))]
        _complain(
            f"{typename}_names has {unknown}, which the symbol lacks; its inputs may be {likely}", throw
        )


def _parse_data_desc(data_names: Any, label_names: Any, data_shapes: Any, label_shapes: Any) -> Any:
    """The shapes as descriptions, checked against the names. Labels that differ only cause a warning."""
    data, label = described(data_shapes), described(label_shapes)
    for role, names, given in (("data", data_names, data), ("label", label_names or (), label)):
        if sorted(names) != sorted(item.name for item in given):
            _complain(f"{role}_shapes is {given}, but {role}_names is {list(names)}", role == "data")
    return data, label or None


class BaseModule:
    """A model with its executors and optimizer. Use it by `bind`, `init_params` and `init_optimizer`, then
    `forward`, `backward` and `update` for each batch; or let `fit` do all that.
    """

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None
        self._total_exec_bytes = 0

    def _ready(self, params: bool = True, optimizer: bool = False) -> None:
        expect(self.binded, "call bind on the module first")
        expect(self.params_initialized or not params, "call init_params or set_params on the module first")
        expect(self.optimizer_initialized or not optimizer, "call init_optimizer on the module first")

    def _repeated(self, step: str, done: bool, forced: bool) -> bool:
        """Whether to leave out a step that is done already, which is logged."""
        if done and not forced:
            self.logger.warning("%s was already called on this module; ignoring it", step)
        return done and not forced

    def _lacks(self, member: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {member}")

    def _measure(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def _predicted(self, eval_data: Any, num_batch: int | None, reset: bool, row_ids: Any) -> Iterator[Any]:
        """Each batch, once it has been through `forward`."""
        self._ready()
        if reset:
            eval_data.reset()
        for batch in itertools.islice(eval_data, num_batch):
            self.prepare(batch, sparse_row_id_fn=row_ids)
            self.forward(batch, is_train=False)
            yield batch

    def forward_backward(self, data_batch: Any) -> None:
        """Compute the gradients for one batch."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The metric's `(name, value)` pairs over `eval_data`, or its first `num_batch` batches."""
        eval_metric = (
            eval_metric if isinstance(eval_metric, metric.EvalMetric) else metric.create(eval_metric)
        )
        eval_metric.reset()
        nbatch = 0
        for eval_batch in self._predicted(eval_data, num_batch, reset, sparse_row_id_fn):
            self._measure(eval_metric, eval_batch)
            _multiple_callbacks(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            nbatch += 1
        _multiple_callbacks(score_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        return eval_metric.get_name_value()

    def iter_predict(
        self, eval_data: Any, num_batch: int | None = None, reset: bool = True, sparse_row_id_fn: Any = None
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """`(outputs, number, batch)` for each batch. The outputs are copies, without the padding."""
        for number, batch in enumerate(self._predicted(eval_data, num_batch, reset, sparse_row_id_fn)):
            pad = getattr(batch, "pad", None)
            yield [(x[: x.shape[0] - pad] if pad else x).copy() for x in self.get_outputs()], number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The outputs for all batches of an iterator, joined; or the first output for a single array.

        One output is not put in a list unless `always_output_list`. Without `merge_batches`, the result has a
        list of outputs for each batch.
        """
        if isinstance(eval_data, nd.NDArray | np.ndarray):
            self.forward(
                DataBatch([nd.array(eval_data) if isinstance(eval_data, np.ndarray) else eval_data]), False
            )
            return self.get_outputs()[0].copy()
        if not hasattr(eval_data, "reset"):
            raise InvalidValueError(f"predict takes an array or a DataIter, not a {type(eval_data).__name__}")
        batches = [
            outputs for outputs, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)
        ]
        if not merge_batches:
            return batches
        joined = [nd.concat(*parts, dim=0) for parts in zip(*batches, strict=True)]
        return joined[0] if len(joined) == 1 and not always_output_list else joined

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: Any = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Bind, initialize, and train from `begin_epoch` up to `num_epoch`, scoring `eval_data` after each.

        `epoch_end_callback` gets `(epoch, symbol, arg_params, aux_params)`, and the others a `BatchEndParam`.
        """
        expect(num_epoch is not None, "fit needs num_epoch")
        self.bind(
            train_data.provide_data, train_data.provide_label, for_training=True, force_rebind=force_rebind
        )
        if monitor is not None:
            self.install_monitor(monitor)
        self.init_params(
            initializer=initializer,
            arg_params=arg_params,
            aux_params=aux_params,
            allow_missing=allow_missing,
            force_init=force_init,
        )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)
        eval_metric = (
            eval_metric if isinstance(eval_metric, metric.EvalMetric) else metric.create(eval_metric)
        )
        validation_metric = eval_metric if validation_metric is None else validation_metric

        for epoch in range(begin_epoch, num_epoch):
            started, nbatch = time.time(), 0
            eval_metric.reset()
            for data_batch in train_data:
                self.prepare(data_batch, sparse_row_id_fn=sparse_row_id_fn)
                if monitor is not None:
                    monitor.tic()
                self.forward_backward(data_batch)
                self.update()
                self._measure(eval_metric, data_batch)
                if monitor is not None:
                    monitor.toc_print()
                _multiple_callbacks(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
                nbatch += 1
            require(nbatch, f"fit: train_data gave no batch in epoch {epoch}; it may need a reset")
            for name, value in eval_metric.get_global_name_value():
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.time() - started)

            # Each device has its own running statistics, and goes on from their mean.
            self.set_params(*(params := self.get_params()))
            _multiple_callbacks(epoch_end_callback, epoch, self.symbol, *params)
            if eval_data is not None:
                scores = self.score(
                    eval_data,
                    validation_metric,
                    batch_end_callback=eval_batch_end_callback,
                    score_end_callback=eval_end_callback,
                    epoch=epoch,
                    sparse_row_id_fn=sparse_row_id_fn,
                )
                for name, value in scores:
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    @property
    def symbol(self) -> Any:
        """The graph, for modules that have one."""
        return self._symbol

    @property
    def data_names(self) -> Any:
        self._lacks("data_names")

    @property
    def output_names(self) -> Any:
        self._lacks("output_names")

    @property
    def data_shapes(self) -> Any:
        self._lacks("data_shapes")

    @property
    def label_shapes(self) -> Any:
        self._lacks("label_shapes")

    @property
    def output_shapes(self) -> Any:
        self._lacks("output_shapes")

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
        """Allocate arrays for inputs of these `(name, shape)`s, using the parameters of `shared_module`."""
        self._lacks("bind")

    def get_params(self) -> Any:
        """Two dicts of arrays on the CPU: the arguments and the auxiliary states."""
        self._lacks("get_params")

    def init_params(
        self,
        initializer: Any = INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Take values from the dicts. `initializer` covers a None, and with `allow_missing` any gap."""
        self._lacks("init_params")

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Assign parameters. With `allow_missing`, those not given keep their values."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: Any) -> None:
        """Write the parameters to a .params file."""
        write_params(fname, *self.get_params())

    def load_params(self, fname: Any) -> None:
        """Assign the parameters from a file that `save_params` wrote."""
        self.set_params(*read_params(fname))

    def get_states(self, merge_multi_context: bool = True) -> Any:
        """The arrays named by `state_names`: inputs that are neither data nor trained."""
        self._ready()
        return []

    def set_states(self, states: Any = None, value: Any = None) -> None:
        """Assign the states from a list of arrays, or fill them all with `value`."""
        self._ready()
        expect(not states and not value, f"{type(self).__name__} has no states")

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Choose the optimizer. One given by name divides gradients by the batch size, unless told not to."""
        self._lacks("init_optimizer")

    def install_monitor(self, mon: Any) -> None:
        """Let a `Monitor` see the arrays of every executor."""
        self._lacks("install_monitor")

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """Get ready for a batch. `sparse_row_id_fn(batch)` gives the rows it needs of each sparse weight."""
        if sparse_row_id_fn is not None:
            warnings.warn(f"{type(self).__name__} has no rows to fetch for sparse_row_id_fn", stacklevel=2)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch. `is_train` defaults to `for_training`."""
        self._lacks("forward")

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients of the last `forward`, given those of the outputs that are not losses."""
        self._lacks("backward")

    def update(self) -> None:
        """Step the parameters along the gradients of the last `backward`."""
        self._lacks("update")

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        """The outputs of the last `forward`; unmerged, each is a list with every device's part."""
        self._lacks("get_outputs")

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        """The gradients of the data from the last `backward`, arranged like `get_outputs`."""
        self._lacks("get_input_grads")

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Show `eval_metric` the outputs of the last `forward`, with their labels."""
        self._lacks("update_metric")
