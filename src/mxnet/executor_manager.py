"""The interface to several devices that came before `Module`."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

from mxnet.module import executor_group
from mxnet.module._slicing import _split_input_slice
from remx.core.errors import InvalidValueError


def _check_arguments(symbol: Any) -> None:
    """Refuse a graph in which two different variables have one name."""
    for names in (symbol.list_arguments(), symbol.list_auxiliary_states()):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InvalidValueError(f"several variables are named {repeated}; give each its own name")


class DataParallelExecutorGroup:
    """Executors of `sym` on the contexts `ctx`, for the `slices` of batches like those of `train_data`."""

    def __init__(
        self,
        sym: Any,
        arg_names: Sequence[str],
        param_names: Sequence[str],
        ctx: Sequence[Any],
        slices: Sequence[slice],
        train_data: Any,
        shared_group: "DataParallelExecutorGroup | None" = None,
    ) -> None:
        _check_arguments(sym)
        self._group: Any = executor_group.DataParallelExecutorGroup(
            sym,
            ctx,
            [rows.stop - rows.start for rows in slices],
            train_data.provide_data,
            train_data.provide_label,
            [name for name in arg_names if name in param_names],
            for_training=True,
            inputs_need_grad=False,
            shared_group=None if shared_group is None else shared_group._group,
        )
        group = self._group
        self.train_execs, self.slices, self.param_names = group.execs, group.slices, group.param_names
        self.data_arrays, self.label_arrays = group.data_arrays, group.label_arrays
        self.param_arrays, self.grad_arrays = group.param_arrays, group.grad_arrays
        self.aux_arrays = group.aux_arrays

    def load_data_batch(self, data_batch: Any) -> None:
        self._group.load_data_batch(data_batch)

    def forward(self, is_train: bool = False) -> None:
        for executor in self.train_execs:
            executor.forward(is_train)

    def backward(self) -> None:
        self._group.backward()

    def update_metric(self, metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self._group.update_metric(metric, labels, pre_sliced)


class DataParallelExecutorManager:
    """Splits batches among the contexts `ctx`. With `sym_gen`, each bucket key gets its own graph."""

    def __init__(
        self,
        symbol: Any,
        ctx: Sequence[Any],
        train_data: Any,
        arg_names: Sequence[str],
        param_names: Sequence[str],
        aux_names: Sequence[str],
        work_load_list: Sequence[float] | None = None,
        logger: Any = None,
        sym_gen: Any = None,
    ) -> None:
        (logger or logging).info("Start training with %s", ctx)
        self.symbol, self.sym_gen, self.ctx = symbol, sym_gen, ctx
        self.arg_names, self.param_names, self.aux_names = arg_names, param_names, aux_names
        self.slices = _split_input_slice(train_data.batch_size, work_load_list or [1] * len(ctx))
        self.execgrp = self.curr_execgrp = self._bound(symbol, train_data, None)
        self.execgrp_bucket = {train_data.default_bucket_key: self.execgrp} if sym_gen else {}

    def _bound(self, symbol: Any, shapes: Any, shared: Any) -> DataParallelExecutorGroup:
        return DataParallelExecutorGroup(
            symbol, self.arg_names, self.param_names, self.ctx, self.slices, shapes, shared
        )

    @property
    def param_arrays(self) -> Any:
        return self.execgrp.param_arrays

    @property
    def grad_arrays(self) -> Any:
        return self.execgrp.grad_arrays

    @property
    def aux_arrays(self) -> Any:
        return self.execgrp.aux_arrays

    def install_monitor(self, monitor: Any) -> None:
        if self.sym_gen is not None:
            raise NotImplementedError("to monitor buckets, use a BucketingModule")
        self.execgrp._group.install_monitor(monitor)

    def set_params(self, arg_params: Any, aux_params: Any) -> None:
        self.execgrp._group.set_params(arg_params, aux_params)

    def copy_to(self, arg_params: Any, aux_params: Any) -> None:
        """Write the mean of the devices' parameters into the arrays of the two dicts."""
        self.execgrp._group.get_params(arg_params, aux_params)

    def load_data_batch(self, data_batch: Any) -> None:
        if self.sym_gen is not None:
            if (key := data_batch.bucket_key) not in self.execgrp_bucket:
                self.execgrp_bucket[key] = self._bound(self.sym_gen(key), data_batch, self.execgrp)
            self.curr_execgrp = self.execgrp_bucket[key]
        self.curr_execgrp.load_data_batch(data_batch)

    def forward(self, is_train: bool = False) -> None:
        self.curr_execgrp.forward(is_train)

    def backward(self) -> None:
        self.curr_execgrp.backward()

    def update_metric(self, metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        self.curr_execgrp.update_metric(metric, labels, pre_sliced)
