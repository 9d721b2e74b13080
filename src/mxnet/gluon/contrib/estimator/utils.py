"""Checks of the metrics that estimators and handlers are given."""

from typing import Any

from remx.core.errors import InvalidValueError

from ....metric import CompositeEvalMetric, EvalMetric


def _check_metrics(metrics: Any) -> list[Any]:
    """None, a metric, a composite one or a list of them, as a new list of plain metrics."""
    if isinstance(metrics, CompositeEvalMetric):
        metrics = metrics.metrics
    if isinstance(metrics, list | tuple):
        return [metric for item in metrics for metric in _check_metrics(item)]
    if not isinstance(metrics, EvalMetric | None):
        raise InvalidValueError(f"expected a metric or a list of metrics, but got {metrics!r}")
    return [] if metrics is None else [metrics]


def _check_handler_metric_ref(handler: Any, known_metrics: list[Any]) -> None:
    """Refuse a handler that watches a metric which nothing updates."""
    for name, value in vars(handler).items():
        for metric in value if isinstance(value, list) else [value]:
            watched = isinstance(metric, EvalMetric) and ("metric" in name or "monitor" in name)
            if watched and not any(metric is known for known in known_metrics):
                raise InvalidValueError(
                    f"{type(handler).__name__} watches the metric {metric.name!r}, which is not one of the "
                    "estimator's train_metrics or val_metrics"
                )
