"""Callbacks for `fit`: checkpoints at the end of an epoch, and logging after a batch."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from mxnet._checkpoints import save_checkpoint


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    """An epoch callback that calls `save(epochs done, symbol, arg, aux)` every `period` epochs."""

    def callback(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if (iter_no + 1) % max(int(period), 1) == 0:
            save(iter_no + 1, sym, arg, aux)

    return callback


def module_checkpoint(
    mod: Any, prefix: Any, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """An epoch callback that saves the module `mod` every `period` epochs."""
    return _every(period, lambda epoch, *_: mod.save_checkpoint(prefix, epoch, save_optimizer_states))


def do_checkpoint(prefix: Any, period: int = 1) -> Callable[..., None]:
    """An epoch callback that saves the symbol and the parameters every `period` epochs."""
    return _every(period, lambda *model: save_checkpoint(prefix, *model))


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """A batch callback that logs the metric every `period` batches, with `auto_reset` for just those."""

    def callback(param: Any) -> None:
        if param.eval_metric is None or param.nbatch % period:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            param.eval_metric.reset_local()

    return callback


class Speedometer:
    """Logs examples per second and the metric every `frequent` batches, with `auto_reset` for just those."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0

    def __call__(self, param: Any) -> None:
        count, fresh = param.nbatch, not self.init or param.nbatch < self.last_count
        self.init, self.last_count = True, count
        if not fresh and count % self.frequent == 0:
            elapsed = time.time() - self.tic
            self._log(param, self.frequent * self.batch_size / elapsed if elapsed else math.inf)
        if fresh or count % self.frequent == 0:
            self.tic = time.time()

    def _log(self, param: Any, speed: float) -> None:
        # Scripts parse these lines, so they are exactly MXNet's.
        epoch, count, rate = param.epoch, param.nbatch, f"Speed: {speed:.2f} samples/sec"
        if param.eval_metric is None:
            logging.info("Iter[%d] Batch [%d]\t%s", epoch, count, rate)
            return
        scores = "".join(f"\t{name}={value:f}" for name, value in param.eval_metric.get_name_value())
        first = count - self.frequent if self.auto_reset else 0
        logging.info("Epoch[%d] Batch [%d-%d]\t%s%s", epoch, first, count, rate, scores)
        if self.auto_reset:
            param.eval_metric.reset_local()


class ProgressBar:
    """Draws a bar of `length` characters for an epoch of `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: Any) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """Logs the metric at the end of validation."""

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric else ():
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
