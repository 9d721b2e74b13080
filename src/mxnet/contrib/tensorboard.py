"""Metrics for TensorBoard."""

from typing import Any

from mxnet._optional import optional_import


class LogMetricsCallback:
    """A batch or evaluation callback for `Module.fit` that writes each metric to `logging_dir`, by epoch."""

    def __init__(self, logging_dir: Any, prefix: str | None = None) -> None:
        self.prefix = prefix
        self.summary_writer = optional_import("tensorboardX", "LogMetricsCallback").SummaryWriter(logging_dir)

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric is not None else ():
            tag = name if self.prefix is None else f"{self.prefix}-{name}"
            self.summary_writer.add_scalar(tag, value, global_step=param.epoch)
