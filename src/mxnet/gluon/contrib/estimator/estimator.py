"""The training loop."""

import copy
import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from remx.core.errors import InvalidValueError

from ...._expect import expect
from ....base import _as_list
from ....context import Context, cpu, gpu, num_gpus
from ....metric import Accuracy
from ....metric import Loss as metric_loss
from ...data import DataLoader
from ...loss import Loss as gluon_loss
from ...loss import SoftmaxCrossEntropyLoss
from ...trainer import Trainer
from ._events import EVENTS
from .batch_processor import BatchProcessor
from .event_handler import (
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    StoppingHandler,
    ValidationHandler,
    _check_event_handlers,
)
from .utils import _check_handler_metric_ref, _check_metrics

__all__ = ["Estimator"]


def _checked(name: str, value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise InvalidValueError(f"Estimator: {name} must be a {kind.__name__}, but is {value!r}")
    return value


def _contexts(given: Any) -> list[Context]:
    if not given:
        return [gpu() if num_gpus() else cpu()]
    contexts = [_checked("context", item, Context) for item in _as_list(given)]
    for context in contexts:
        expect(context.device_type != "gpu" or context.device_id < num_gpus(), f"there is no {context}")
    return contexts


def _by_priority(handlers: Iterable[Any]) -> list[Any]:
    return sorted(handlers, key=lambda handler: getattr(handler, "priority", 0))


class Estimator:
    """Trains `net` to lower `loss`, on `context` or a list of them.

    The metrics default to the loss and, for a softmax loss, accuracy. Their names get "training" or
    "validation" in front. `initializer` is for parameters that have no values yet. Validation uses `val_net`
    and `val_loss` if they are given.

    >>> estimator = Estimator(net, gluon.loss.SoftmaxCrossEntropyLoss(), trainer=trainer)
    >>> estimator.fit(train_loader, test_loader, epochs=5, event_handlers=[CheckpointHandler("saved")])
    """

    logger: Any = None

    def __init__(
        self,
        net: Any,
        loss: Any,
        train_metrics: Any = None,
        val_metrics: Any = None,
        initializer: Any = None,
        trainer: Trainer | None = None,
        context: Any = None,
        val_net: Any = None,
        val_loss: Any = None,
        batch_processor: BatchProcessor | None = None,
        *,
        device: Any = None,
    ) -> None:
        self.net, self.val_net = net, net if val_net is None else val_net
        self.loss = _checked("loss", loss, gluon_loss)
        self.val_loss = loss if val_loss is None else _checked("val_loss", val_loss, gluon_loss)
        self._name_metrics(_check_metrics(train_metrics), _check_metrics(val_metrics))
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self.context = self.device = _contexts(context or device)
        self._initialize(initializer)
        if trainer is None:
            warnings.warn("No trainer specified, so SGD at a learning rate of 0.001 is used", stacklevel=2)
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer = _checked("trainer", trainer, Trainer)
        self.batch_processor = _checked(
            "batch_processor", batch_processor or BatchProcessor(), BatchProcessor
        )
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0

    def _name_metrics(self, train: list[Any], val: list[Any]) -> None:
        if not train:
            train = [Accuracy()] if isinstance(self.loss, SoftmaxCrossEntropyLoss) else []
            train.append(metric_loss(type(self.loss).__name__.lower()))
        # One object cannot follow both the training and the validation data.
        val = [copy.deepcopy(metric) if metric in train else metric for metric in val or train]
        for prefix, metrics in (("training ", train), ("validation ", val)):
            for metric in metrics:
                metric.name = prefix + metric.name.removeprefix("training ").removeprefix("validation ")
        self._train_metrics, self._val_metrics = train, val

    def _initialize(self, initializer: Any) -> None:
        parameters = self.net.collect_params().values()
        if not all(parameter._data is not None or parameter._deferred_init for parameter in parameters):
            self.net.initialize(ctx=self.context, **({} if initializer is None else {"init": initializer}))
        elif initializer is not None:
            warnings.warn("The network is already initialized, so `initializer` is not used", stacklevel=3)

    @property
    def train_metrics(self) -> list[Any]:
        return self._train_metrics

    @property
    def val_metrics(self) -> list[Any]:
        return self._val_metrics

    def evaluate(self, val_data: DataLoader, batch_axis: int = 0, event_handlers: Any = None) -> None:
        """Run through `val_data` once, and leave the results in `val_metrics`."""
        _checked("val_data", val_data, DataLoader)
        for metric in self.val_metrics:
            metric.reset()
        defaults = [MetricHandler(self.val_metrics), LoggingHandler(metrics=self.val_metrics)]
        handlers = self._with_defaults(_check_event_handlers(event_handlers), defaults)
        self._epoch(val_data, self.batch_processor.evaluate_batch, batch_axis, handlers)

    def fit(
        self,
        train_data: DataLoader,
        val_data: DataLoader | None = None,
        epochs: int | None = None,
        event_handlers: Any = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train for `epochs` or for `batches`, validating after each epoch.

        A handler for steps, metrics, validation or logging among `event_handlers` replaces the default one.
        """
        _checked("train_data", train_data, DataLoader)
        limits = [limit for limit in (epochs, batches) if limit]
        if len(limits) != 1 or limits[0] < 0 or limits[0] != int(limits[0]):
            raise InvalidValueError(f"fit needs a positive number of either epochs or batches, not {limits}")
        self.max_epoch, self.max_batch, self.batch_axis = epochs or None, batches or None, batch_axis
        handlers = self._prepare_default_handlers(val_data, event_handlers)
        starting, *_, ending = self._categorize_handlers(handlers)
        for handler in starting:
            handler.train_begin(self)
        while not self._epoch(train_data, self.batch_processor.fit_batch, batch_axis, handlers):
            pass
        for handler in ending:
            handler.train_end(self)

    def _epoch(self, loader: Any, run: Callable[..., Any], batch_axis: int, handlers: Sequence[Any]) -> bool:
        """Returns whether a handler wants this to be the last epoch."""
        _, epoch_begin, batch_begin, batch_end, epoch_end, _ = self._categorize_handlers(handlers)
        for handler in epoch_begin:
            handler.epoch_begin(self)
        batch = None
        for batch in loader:
            for handler in batch_begin:
                handler.batch_begin(self, batch=batch)
            _, label, pred, loss = run(self, batch, batch_axis)
            stops = [
                item.batch_end(self, batch=batch, pred=pred, label=label, loss=loss) for item in batch_end
            ]
            if any(stops):
                break
        expect(batch is not None, "Estimator: the DataLoader gave no batch")
        stops = [handler.epoch_end(self) for handler in epoch_end]
        return any(stops)

    def _prepare_default_handlers(self, val_data: Any, event_handlers: Any) -> list[Any]:
        defaults = [GradientUpdateHandler(), MetricHandler(self.train_metrics)]
        defaults += [] if val_data is None else [ValidationHandler(val_data, self.evaluate)]
        defaults.append(LoggingHandler(metrics=self.train_metrics))
        # It begins after those that may change the limits, as a resumed checkpoint does.
        stopping = StoppingHandler()
        handlers = self._with_defaults(_check_event_handlers(event_handlers), defaults)
        return _by_priority([*handlers, stopping])

    def _with_defaults(self, given: list[Any], defaults: Sequence[Any]) -> list[Any]:
        added = [item for item in defaults if not any(isinstance(handler, type(item)) for handler in given)]
        updated = [metric for item in given if isinstance(item, MetricHandler) for metric in item.metrics]
        for handler in given:
            _check_handler_metric_ref(handler, [*self.train_metrics, *self.val_metrics, *updated])
        return _by_priority([*given, *added])

    def _categorize_handlers(self, event_handlers: Sequence[Any]) -> tuple[list[Any], ...]:
        """The handlers of each event, in the order in which the events first occur."""
        return tuple([item for item in event_handlers if isinstance(item, event)] for event in EVENTS)
