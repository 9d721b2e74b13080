"""Handlers that act on whether a metric has improved: checkpoints and early stopping."""

import math
import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError

from ....metric import EvalMetric
from ._events import BatchEnd, EpochEnd, TrainBegin, TrainEnd, is_due


def _higher_is_better(monitor: Any, mode: str) -> bool:
    if not isinstance(monitor, EvalMetric):
        raise InvalidValueError(f"monitor must be one of the estimator's metrics, but is {monitor!r}")
    if mode not in ("auto", "min", "max"):
        raise InvalidValueError(f"mode must be 'auto', 'min' or 'max', not {mode!r}")
    if mode == "auto":
        return re.search("acc|f1|mcc|pcc|pearson", monitor.name.lower()) is not None
    return mode == "max"


def _value_of(monitor: Any) -> float:
    name, value = monitor.get()
    if math.isnan(value):
        warnings.warn(f"{name} is NaN; is there any data to update it?", RuntimeWarning, stacklevel=2)
    return value


class CheckpointHandler(TrainBegin, BatchEnd, EpochEnd):
    """Saves the net and the trainer in `model_dir`, every `epoch_period` epochs or `batch_period` batches.

    The files are `<model_prefix>-epoch<E>batch<B>.params` and `.states`, of which the last `max_checkpoints`
    are kept. `save_best` also keeps `<model_prefix>-best`, judged by the metric `monitor` under `mode`:
    "min", "max", or "auto" to go by its name. `resume_from_checkpoint` goes on from the latest one.
    """

    def __init__(
        self,
        model_dir: Any,
        model_prefix: str = "model",
        monitor: Any = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        self.model_dir, self.model_prefix, self.verbose = model_dir, model_prefix, verbose
        self.monitor, self.save_best = monitor, save_best
        self.epoch_period, self.batch_period = epoch_period, batch_period
        self.max_checkpoints, self.resume_from_checkpoint = max_checkpoints, resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        self.current_epoch = self.current_batch = 0
        higher = save_best and _higher_is_better(monitor, mode)
        self.monitor_op = np.greater if higher else np.less
        self.best = self._worst = -math.inf if higher else math.inf
        os.makedirs(model_dir, exist_ok=True)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.current_batch = 0
        self.best = self._worst
        if self.resume_from_checkpoint:
            self._resume(estimator)

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_batch + 1, self.batch_period):
            self._save_checkpoint(estimator)
        self.current_batch += 1

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_epoch + 1, self.epoch_period):
            self._save_checkpoint(estimator)
        self.current_epoch += 1

    def _path(self, stem: str, extension: str) -> str:
        return os.path.join(self.model_dir, f"{stem}.{extension}")

    def _write(self, estimator: Any, stem: str) -> None:
        estimator.net.save_parameters(self._path(stem, "params"))
        estimator.trainer.save_states(self._path(stem, "states"))
        if self.verbose:
            estimator.logger.info("[Epoch %d] Saved %s", self.current_epoch, self._path(stem, "params"))

    def _save_checkpoint(self, estimator: Any) -> None:
        if graph := getattr(estimator.net, "_cached_graph", ()):
            graph[1].save(self._path(f"{self.model_prefix}-symbol", "json"))
        stem = f"{self.model_prefix}-epoch{self.current_epoch}batch{self.current_batch}"
        self._write(estimator, stem)
        self.saved_checkpoints = [*(other for other in self.saved_checkpoints if other != stem), stem]
        while len(self.saved_checkpoints) > max(self.max_checkpoints, 1):
            oldest = self.saved_checkpoints.pop(0)
            for extension in ("params", "states"):
                Path(self._path(oldest, extension)).unlink(missing_ok=True)
        if self.save_best and self.monitor_op(value := _value_of(self.monitor), self.best):
            self.best = value
            self._write(estimator, f"{self.model_prefix}-best")

    def _resume(self, estimator: Any) -> None:
        # The states are written last, so a checkpoint that has them is whole.
        pattern = re.compile(rf"({re.escape(self.model_prefix)}-epoch(\d+)batch(\d+))\.states")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self.model_dir)))
        found = sorted((int(match[2]), int(match[3]), match[1]) for match in matches)
        if not found:
            estimator.logger.info("There is no checkpoint in %s; training from the start", self.model_dir)
            return
        epoch, batch, stem = found[-1]
        epochs_done = epoch + 1
        for unit, done in (("epoch", epochs_done), ("batch", batch)):
            if (limit := getattr(estimator, f"max_{unit}")) is not None:
                if done >= limit:
                    raise InvalidValueError(
                        f"{stem} has already reached {unit} {limit}; there is no more to do"
                    )
                setattr(estimator, f"max_{unit}", limit - done)
        estimator.net.load_parameters(self._path(stem, "params"), ctx=estimator.context)
        estimator.trainer.load_states(self._path(stem, "states"))
        self.current_epoch, self.current_batch = epochs_done, batch
        self.saved_checkpoints = [name for _, _, name in found]
        estimator.logger.info("Resumed from %s", self._path(stem, "params"))


class EarlyStoppingHandler(TrainBegin, EpochEnd, TrainEnd):
    """Ends training once the metric `monitor` has gone `patience` epochs without gaining `min_delta`.

    It must also beat `baseline`, if given. `mode` is as for `CheckpointHandler`.
    """

    def __init__(
        self,
        monitor: Any,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        higher = _higher_is_better(monitor, mode)
        self.monitor, self.patience, self.baseline = monitor, patience, baseline
        self.monitor_op = np.greater if higher else np.less
        self.min_delta = abs(min_delta) if higher else -abs(min_delta)
        self._worst = -math.inf if higher else math.inf
        self.train_begin(None)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.wait = self.stopped_epoch = self.current_epoch = 0
        self.stop_training = False
        self.best = self._worst if self.baseline is None else self.baseline

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        value = _value_of(self.monitor)
        if self.monitor_op(value - self.min_delta, self.best):
            self.best, self.wait = value, 0
        elif not math.isnan(value):
            self.wait += 1
            if self.wait >= self.patience:
                self.stop_training, self.stopped_epoch = True, self.current_epoch
        self.current_epoch += 1
        return self.stop_training

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.stop_training:
            message = "[Epoch %d] Stopped early, as %s no longer improves"
            estimator.logger.info(message, self.stopped_epoch, self.monitor.name)
