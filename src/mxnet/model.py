"""Checkpoints, and `FeedForward`, the estimator that came before `Module`."""

import logging
from typing import Any

import numpy as np

from mxnet import io
from mxnet._checkpoints import load_checkpoint, load_params, save_checkpoint
from mxnet._expect import expect
from mxnet.base import _as_list
from mxnet.callback import LogValidationMetricsCallback
from mxnet.context import cpu
from mxnet.executor_manager import _check_arguments
from mxnet.module import BucketingModule, Module
from mxnet.module._updates import (
    _create_kvstore,
    _initialize_kvstore,
    _update_params,
    _update_params_on_kvstore,
)
from mxnet.module.base_module import INITIALIZER, BatchEndParam, _multiple_callbacks
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidTypeError, InvalidValueError

__all__ = [
    "BatchEndParam",
    "FeedForward",
    "_create_kvstore",
    "_initialize_kvstore",
    "_multiple_callbacks",
    "_update_params",
    "_update_params_on_kvstore",
    "load_checkpoint",
    "load_params",
    "save_checkpoint",
]

_LOG_VALIDATION = LogValidationMetricsCallback()


class FeedForward:
    """A symbol and its parameters, with `fit`, `predict` and `score` over arrays or iterators.

    `symbol` may be a function from a bucket key to a symbol. An epoch is `epoch_size` batches, or by default
    one pass. Arrays are cut into batches of `numpy_batch_size`. `kwargs` go to the optimizer.
    """

    symbol: Any
    sym_gen: Any

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol, self.sym_gen = (symbol, None) if hasattr(symbol, "list_arguments") else (None, symbol)
        if self.symbol is not None:
            _check_arguments(symbol)
        self.ctx = list(_as_list(cpu() if ctx is None else ctx))
        self.num_epoch, self.epoch_size, self.begin_epoch = num_epoch, epoch_size, begin_epoch
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.arg_params, self.aux_params, self.allow_extra_params = arg_params, aux_params, allow_extra_params
        self.numpy_batch_size = numpy_batch_size

    def _init_iter(self, X: Any, y: Any, is_train: bool) -> Any:
        if not isinstance(X, np.ndarray | NDArray):
            if not hasattr(X, "provide_data"):
                raise InvalidTypeError(f"X must be an array or a DataIter, not a {type(X).__name__}")
            return X
        if y is None and is_train:
            raise InvalidValueError("training on an array X needs the labels y")
        y = np.zeros(X.shape[0]) if y is None else y
        if y.shape[0] != X.shape[0]:
            raise InvalidValueError(f"X has {X.shape[0]} examples, but y has {y.shape[0]}")
        y = y.reshape(-1) if y.shape[1:] == (1,) else y
        size = min(X.shape[0], self.numpy_batch_size)
        return io.NDArrayIter(X, y, size, is_train, "roll_over" if is_train else "pad")

    def _module(self, data: Any, contexts: Any, **options: Any) -> Any:
        data_names, label_names = (
            [item[0] for item in x or ()] for x in (data.provide_data, data.provide_label)
        )
        if self.sym_gen is None:
            return Module(self.symbol, data_names, label_names, context=contexts, **options)
        key = data.default_bucket_key
        self.symbol = self.sym_gen(key)
        return BucketingModule(
            lambda key: (self.sym_gen(key), data_names, label_names), key, context=contexts, **options
        )

    def _predictor(self, data: Any) -> Any:
        expect(self.arg_params is not None, "the model has no parameters; fit or load it first")
        module = self._module(data, self.ctx[0])
        module.bind(data.provide_data, data.provide_label, for_training=False)
        # A label that the iterator does not provide counts as a parameter, and has no saved value.
        unused = {name: x for name, x in self._labels_of(module).items() if name not in self.arg_params}
        module.set_params(self.arg_params | unused, self.aux_params or {})
        return module

    @staticmethod
    def _labels_of(module: Any) -> dict[str, NDArray]:
        bound = getattr(module, "_curr_module", module)._arg_params
        return {name: array for name, array in bound.items() if name.endswith("label")}

    def predict(
        self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """The outputs as NumPy arrays, or with `return_data` the triple of outputs, data and labels."""
        data, rows = self._init_iter(X, None, False), []
        for outputs, _, batch in self._predictor(data).iter_predict(data, num_batch, reset):
            inputs = [
                [x[: len(x) - (batch.pad or 0)].asnumpy() for x in arrays or ()]
                for arrays in (batch.data, batch.label)
                if return_data
            ]
            rows.append([[x.asnumpy() for x in outputs], *inputs])
        expect(rows, "predict: X has no batches")
        joined = [[np.concatenate(parts) for parts in zip(*batches)] for batches in zip(*rows)]
        results = tuple(arrays[0] if len(arrays) == 1 else arrays for arrays in joined)
        return results if return_data else results[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """The metric's value over the iterator `X`, or a list of values for a composite metric."""
        data = self._init_iter(X, None, False)
        scores = self._predictor(data).score(data, eval_metric, num_batch, batch_end_callback, reset=reset)
        return scores[0][1] if len(scores) == 1 else [value for _, value in scores]

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = _LOG_VALIDATION,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train as `Module.fit` does. `eval_data` may also be a pair of arrays."""
        data = self._init_iter(X, y, True)
        data.reset()
        if isinstance(eval_data, tuple | list):
            features, labels = (np.array(x) if isinstance(x, list) else x for x in eval_data)
            eval_data = self._init_iter(features, labels, True)
        module = self._module(data, self.ctx, logger=logger or logging, work_load_list=work_load_list)
        module.fit(
            data if self.epoch_size is None else io.ResizeIter(data, self.epoch_size, reset_internal=False),
            eval_data,
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            self.optimizer,
            self.kwargs,
            None if eval_end_callback is _LOG_VALIDATION else eval_end_callback,  # the module logs it too
            eval_batch_end_callback,
            self.initializer,
            self.arg_params,
            self.aux_params,
            allow_missing=True,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def save(self, prefix: Any, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint for `epoch`, by default `num_epoch`."""
        number: Any = self.num_epoch if epoch is None else epoch
        expect(number is not None, "save needs an epoch")
        save_checkpoint(prefix, number, self.symbol, self.arg_params, self.aux_params or {}, remove_amp_cast)

    @staticmethod
    def load(prefix: Any, epoch: int, ctx: Any = None, **kwargs: Any) -> "FeedForward":
        """The model in a checkpoint. Training goes on from `epoch`."""
        symbol, arg_params, aux_params = load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=arg_params, aux_params=aux_params, begin_epoch=epoch, **kwargs
        )

    @staticmethod
    def create(
        symbol: Any,
        X: Any,
        y: Any = None,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = INITIALIZER,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        eval_end_callback: Any = _LOG_VALIDATION,
        eval_batch_end_callback: Any = None,
        **kwargs: Any,
    ) -> "FeedForward":
        """A new model, already fitted."""
        model = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        model.fit(
            X,
            y,
            eval_data,
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            logger,
            work_load_list,
            None,
            eval_end_callback,
            eval_batch_end_callback,
        )
        return model
