"""MXNet 2.0's metrics. They share their base class with `mxnet.metric`, and exist under both APIs.

Where `mxnet.metric` averages the values of batches, these pool all samples.

>>> error = gluon.metric.create("rmse")
>>> error.update(np.array([1, 2]), np.array([1, 4]))
>>> error.get()
('rmse', 1.4142135623730951)
"""

from collections.abc import Callable, Sequence
from typing import Any

from .. import numpy as _np
from .. import registry as _registry
from .._metrics import base as _base
from .._metrics.base import EvalMetric, Loss, Names, Torch, check_label_shapes
from .._metrics.classification import PCC, Accuracy, TopKAccuracy
from .._metrics.pooled import (
    F1,
    MAE,
    MCC,
    MSE,
    RMSE,
    BinaryAccuracy,
    CrossEntropy,
    Fbeta,
    MeanCosineSimilarity,
    MeanPairwiseDistance,
    PearsonCorrelation,
    Perplexity,
)

__all__ = [
    "F1", "MAE", "MCC", "MSE", "PCC", "RMSE", "Accuracy", "BinaryAccuracy", "CompositeEvalMetric",
    "CrossEntropy", "CustomMetric", "EvalMetric", "Fbeta", "Loss", "MeanCosineSimilarity",
    "MeanPairwiseDistance", "PearsonCorrelation", "Perplexity", "TopKAccuracy", "Torch", "alias",
    "check_label_shapes", "create", "np", "one_hot", "predict_with_threshold", "register",
]  # fmt: skip

register, alias = _base.register, _base.alias


class CompositeEvalMetric(_base.CompositeEvalMetric):
    """Several metrics updated together. `get` gives a list of names and a list of values."""

    def __init__(
        self,
        metrics: Sequence[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(list(map(create, metrics or ())), name, output_names, label_names)

    def add(self, metric: Any) -> None:
        """Append anything that `create` accepts."""
        super().add(create(metric))


class CustomMetric(_base.CustomMetric):
    """The mean of `feval(label, pred)`, which takes `mx.np` arrays and gives a value or `(total, count)`."""

    def _evaluate(self, label: Any, pred: Any) -> Any:
        arrays: list[Any] = [_np.array(values, dtype=values.dtype) for values in (label, pred)]
        return self._feval(*arrays)


def np(
    numpy_feval: Callable[[Any, Any], Any], name: str | None = None, allow_extra_outputs: bool = False
) -> Any:
    """The `CustomMetric` of a function of `(label, pred)`."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)


# What a name means here, if in the registry it still means the built-in class or nothing.
_OWN = {name.lower(): item for name in __all__ if isinstance(item := globals().get(name), type)}
_OWN |= {"ce": CrossEntropy, "pearsonr": PearsonCorrelation, "composite": CompositeEvalMetric}


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """A metric from its name or configuration, from a function of `(label, pred)`, or from a list of such."""
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if isinstance(metric, dict):
        return create(**metric)
    if isinstance(metric, str) and (own := _OWN.get(metric.lower())) is not None:
        registered = _registry.get_registry(EvalMetric).get(metric.lower(), own)
        if registered is own or registered.__module__.startswith("mxnet."):
            return own(*args, **kwargs)
    return (CustomMetric if callable(metric) else _base.create)(metric, *args, **kwargs)


def predict_with_threshold(pred: Any, threshold: Any = 0.5) -> Any:
    """Whether each probability is above `threshold`: a number, or an array with one for each class."""
    return pred > threshold


def one_hot(idx: Any, num: int) -> Any:
    """An int32 row of `num` columns for each index, with 1 at that index."""
    return (_np.arange(num).astype(idx.dtype) == idx.reshape(-1, 1)).astype("int32")
