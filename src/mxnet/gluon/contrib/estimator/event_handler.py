"""The handlers that make up an estimator's loop: steps, metrics, validation, logging and stopping."""

import math
import time
from collections.abc import Callable
from typing import Any

from remx.core.errors import InvalidValueError

from ....base import _as_list
from ....metric import Loss
from ._events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, EventHandler, TrainBegin, TrainEnd, is_due
from ._monitors import CheckpointHandler, EarlyStoppingHandler
from .utils import _check_metrics

__all__ = [
    "BatchBegin", "BatchEnd", "CheckpointHandler", "EarlyStoppingHandler", "EpochBegin", "EpochEnd",
    "EventHandler", "GradientUpdateHandler", "LoggingHandler", "MetricHandler", "StoppingHandler",
    "TrainBegin", "TrainEnd", "ValidationHandler",
]  # fmt: skip


def _check_event_handlers(handlers: Any) -> list[Any]:
    listed = [] if handlers is None else list(_as_list(handlers))
    if not all(isinstance(handler, EventHandler) for handler in listed):
        raise InvalidValueError(f"expected an EventHandler or a list of them, but got {handlers!r}")
    return listed


def _samples_in(losses: Any) -> int:
    return sum(loss.shape[0] if loss.ndim else 1 for loss in _as_list(losses))


class StoppingHandler(TrainBegin, BatchEnd, EpochEnd):
    """Ends training after `max_epoch` epochs or `max_batch` batches, or else at the estimator's limits."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch = self._limits = max_epoch, max_batch
        self.current_batch = self.current_epoch = 0
        self.stop_training = False

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        own = any(limit is not None for limit in self._limits)
        self.max_epoch, self.max_batch = self._limits if own else (estimator.max_epoch, estimator.max_batch)
        self.current_batch = self.current_epoch = 0
        self.stop_training = False

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_batch += 1
        self.stop_training |= self.current_batch == self.max_batch
        return self.stop_training

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        self.current_epoch += 1
        self.stop_training |= self.current_epoch == self.max_epoch
        return self.stop_training


class GradientUpdateHandler(BatchEnd):
    """Takes the trainer's step, before any other default handler runs."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        estimator.trainer.step(_samples_in(kwargs["loss"]))


class MetricHandler(EpochBegin, BatchEnd):
    """Updates `metrics` after each batch, and resets them before each epoch."""

    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics, self.priority = _check_metrics(metrics), priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update(kwargs["label"], kwargs["loss" if isinstance(metric, Loss) else "pred"])


class ValidationHandler(TrainBegin, BatchEnd, EpochEnd):
    """Calls `eval_fn` on `val_data` every `epoch_period` epochs or `batch_period` batches."""

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period, self.batch_period, self.priority = epoch_period, batch_period, priority
        self.current_batch = self.current_epoch = 0

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_batch += 1
        if is_due(self.current_batch, self.batch_period):
            self._validate(estimator)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch += 1
        if is_due(self.current_epoch, self.epoch_period):
            self._validate(estimator)

    def _validate(self, estimator: Any) -> None:
        self.eval_fn(
            val_data=self.val_data, batch_axis=estimator.batch_axis, event_handlers=self.event_handlers
        )


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Logs `metrics` after each epoch, and if `log_interval` is a number, every so many batches."""

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not (isinstance(log_interval, int) and log_interval > 0):
            raise InvalidValueError(
                f"log_interval must be 'epoch' or a positive integer, not {log_interval!r}"
            )
        self.log_interval, self.metrics, self.priority = log_interval, _check_metrics(metrics), priority
        self._restart()

    def _restart(self) -> None:
        self.current_epoch = self.batch_index = self.processed_samples = 0
        self.log_interval_time = 0.0
        self.train_start = self.epoch_start = self.batch_start = time.perf_counter()

    def _values(self) -> str:
        return ", ".join(
            f"{name}: {value:.4f}" for metric in self.metrics for name, value in metric.get_name_value()
        )

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._restart()
        trainer, log = estimator.trainer, estimator.logger.info
        log(
            "Training begin: %s at a learning rate of %.4f",
            type(trainer.optimizer).__name__,
            trainer.learning_rate,
        )
        log(
            "Train for %d %s.",
            *((estimator.max_epoch, "epochs") if estimator.max_epoch else (estimator.max_batch, "batches")),
        )

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.perf_counter() - self.train_start
        estimator.logger.info(
            "Train finished after %d epochs in %ds. %s", self.current_epoch, seconds, self._values()
        )

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.epoch_start = time.perf_counter()
        if self.metrics and all(metric in estimator.val_metrics for metric in self.metrics):
            estimator.logger.info("Validation Begin")
        else:
            rate = estimator.trainer.learning_rate
            estimator.logger.info("[Epoch %d] Begin, current learning rate: %.4f", self.current_epoch, rate)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.perf_counter() - self.epoch_start
        estimator.logger.info("[Epoch %d] Finished in %.3fs, %s", self.current_epoch, seconds, self._values())
        self.current_epoch, self.batch_index = self.current_epoch + 1, 0

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.batch_start = time.perf_counter()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.processed_samples += _samples_in(kwargs["loss"])
        self.log_interval_time += time.perf_counter() - self.batch_start
        if isinstance(self.log_interval, int) and is_due(self.batch_index, self.log_interval):
            place = (
                f"[Epoch {self.current_epoch}][Batch {self.batch_index}][Samples {self.processed_samples}]"
            )
            estimator.logger.info("%s time/interval: %.3fs %s", place, self.log_interval_time, self._values())
            self.log_interval_time = 0.0
        self.batch_index += 1
