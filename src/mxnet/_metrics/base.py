"""What every metric shares, and the metrics made of other metrics or of a function."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import registry
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidTypeError, InvalidValueError

Names = Sequence[str] | None


def _listed(arrays: Any) -> Any:
    return [arrays] if isinstance(arrays, NDArray | np.ndarray) else arrays


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Return `(labels, preds)`, or raise ValueError if their lengths (with `shape`, their shapes) differ.

    With `wrap`, a lone array comes back in a list.
    """
    sizes = [each.shape if shape else len(each) for each in (labels, preds)]
    if sizes[0] != sizes[1]:
        kind = "shape" if shape else "length"
        raise InvalidValueError(f"the labels have {kind} {sizes[0]} but the predictions have {sizes[1]}")
    return (_listed(labels), _listed(preds)) if wrap else (labels, preds)


def batches(labels: Any, preds: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pair up labels and predictions, each a lone array or a list of arrays, as NumPy arrays."""
    labels, preds = check_label_shapes(_listed(labels), _listed(preds))
    return zip(map(np.asarray, labels), map(np.asarray, preds))


def _mean(total: Any, count: Any) -> Any:
    value = total / count if count else math.nan
    # Under NumPy 2 a float32 total stays float32, which `json` refuses.
    return float(value) if isinstance(value, np.generic) else value


def _pairs(names: Any, values: Any) -> list[tuple[str, Any]]:
    return list(zip(*(each if isinstance(each, list) else [each] for each in (names, values))))


def _select(arrays: Mapping[str, Any], names: Names) -> dict[str, Any]:
    return dict(arrays) if names is None else {name: arrays[name] for name in names}


class EvalMetric:
    """The base of metrics, whose value is `sum_metric / num_inst`. A subclass adds to both in `update`.

    `output_names` and `label_names` choose the arrays that `update_dict` passes on. A metric created with
    `has_global_stats=True` also keeps `global_sum_metric` and `global_num_inst`, which `reset_local` spares.
    """

    num_inst: Any
    sum_metric: Any
    global_num_inst: Any
    global_sum_metric: Any

    def __init__(
        self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any
    ) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats, self._kwargs = kwargs.pop("has_global_stats", False), kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """Keyword arguments from which `create` builds the same metric."""
        shared = {key: getattr(self, key) for key in ("name", "output_names", "label_names")}
        return {**self._kwargs, "metric": type(self).__name__, **shared}

    def update(self, labels: Any, preds: Any) -> None:
        """Take in one batch. `labels` and `preds` are arrays, or lists of as many arrays."""
        raise NotImplementedError(f"{type(self).__name__} must define update(labels, preds)")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """`update` from dicts of named arrays."""
        labels, preds = _select(label, self.label_names), _select(pred, self.output_names)
        self.update(list(labels.values()), list(preds.values()))

    def _add_to_totals(self, total: Any, count: int) -> None:
        self.sum_metric += float(total)
        self.num_inst += count
        self.global_sum_metric += float(total)
        self.global_num_inst += count

    def reset(self) -> None:
        """Forget every batch."""
        self.sum_metric = self.global_sum_metric = 0.0
        self.num_inst = self.global_num_inst = 0

    def reset_local(self) -> None:
        """Start `get` afresh, but not `get_global`."""
        self.sum_metric, self.num_inst = 0.0, 0

    def get(self) -> tuple[Any, Any]:
        """The name, and the value since the latest reset of either kind: NaN if there was no batch."""
        return self.name, _mean(self.sum_metric, self.num_inst)

    def get_global(self) -> tuple[Any, Any]:
        """The name, and the value since the latest full `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, _mean(self.global_sum_metric, self.global_num_inst)

    def get_name_value(self) -> list[tuple[str, Any]]:
        """`get` as a list of (name, value)."""
        return _pairs(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """`get_global` as a list of (name, value)."""
        return _pairs(*self.get_global()) if self._has_global_stats else self.get_name_value()


register = registry.get_register_func(EvalMetric, "metric")
alias = registry.get_alias_func(EvalMetric, "metric")
_create = registry.get_create_func(EvalMetric, "metric")


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """A metric from its name, from a function of NumPy `(label, pred)`, or from a list of such things."""
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    return (CustomMetric if callable(metric) else _create)(metric, *args, **kwargs)


@register
@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics updated together. `get` gives a list of names and a list of values."""

    def __init__(
        self,
        metrics: Sequence[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        # The base constructor resets, and the metrics handed in keep what they have seen.
        self.metrics: list[EvalMetric] = []
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.metrics.extend(map(create, metrics or ()))

    def add(self, metric: Any) -> None:
        """Append anything that `create` accepts."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """The metric at position `index`."""
        if not -len(self.metrics) <= index < len(self.metrics):
            raise InvalidValueError(
                f"{self.name} holds {len(self.metrics)} metrics; there is none at {index}"
            )
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        for child in self.metrics:
            child.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        labels, preds = (
            {name: array for name, array in arrays.items() if wanted is None or name in wanted}
            for arrays, wanted in ((labels, self.label_names), (preds, self.output_names))
        )
        for child in self.metrics:
            child.update_dict(labels, preds)

    def reset(self) -> None:
        for child in self.metrics:
            child.reset()

    def reset_local(self) -> None:
        for child in self.metrics:
            child.reset_local()

    def _gather(self, method: str) -> tuple[list[str], list[Any]]:
        names: list[str] = []
        values: list[Any] = []
        for child in self.metrics:
            name, value = getattr(child, method)()
            names += [name] if isinstance(name, str) else name
            values += list(value) if np.iterable(value) else [value]
        return names, values

    def get(self) -> tuple[list[str], list[Any]]:
        return self._gather("get")

    def get_global(self) -> tuple[list[str], list[Any]]:
        return self._gather("get_global")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"metrics": [child.get_config() for child in self.metrics]}


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, a function of NumPy arrays that gives a value or `(total, count)`.

    With `allow_extra_outputs`, predictions beyond the number of labels are ignored.
    """

    def __init__(
        self,
        feval: Callable[[np.ndarray, np.ndarray], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if not callable(feval):
            raise InvalidTypeError(f"CustomMetric: feval must be a function, but is {feval!r}")
        if name is None:
            own = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({own})" if "<" in own else own
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        if self._allow_extra_outputs:
            labels, preds = _listed(labels), _listed(preds)
            labels, preds = labels[: len(preds)], preds[: len(labels)]
        for label, pred in batches(labels, preds):
            result = self._evaluate(label, pred)
            total, count = result if isinstance(result, tuple) else (result, 1)
            self._add_to_totals(np.asarray(total).item(), count)

    def _evaluate(self, label: np.ndarray, pred: np.ndarray) -> Any:
        return self._feval(label, pred)

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError(f"the metric {self.name} is a Python function, which has no configuration")


@register
class Loss(EvalMetric):
    """The mean of the predictions, for networks whose output is their loss. Labels are ignored."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, _: Any, preds: Any) -> None:
        for losses in map(np.asarray, _listed(preds)):
            self._add_to_totals(losses.sum(dtype=np.float64), losses.size)


@register
class Torch(Loss):
    """`Loss` under the name "torch"."""

    def __init__(self, name: str = "torch", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """`Loss` under the name "caffe"."""

    def __init__(self, name: str = "caffe", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)
