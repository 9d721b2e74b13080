"""Running measures of a model's quality. Values are Python floats, computed in float64.

>>> accuracy = mx.metric.create("accuracy")
>>> accuracy.update(mx.nd.array([1, 0]), mx.nd.array([[0.1, 0.9], [0.4, 0.6]]))
>>> accuracy.get()
('accuracy', 0.5)
"""

from collections.abc import Callable
from typing import Any

from mxnet import ndarray as ndarray  # GluonTS imports it from here
from mxnet._metrics.base import (
    Caffe,
    CompositeEvalMetric,
    CustomMetric,
    EvalMetric,
    Loss,
    Torch,
    alias,
    check_label_shapes,
    create,
    register,
)
from mxnet._metrics.classification import (
    F1,
    MCC,
    PCC,
    Accuracy,
    CrossEntropy,
    NegativeLogLikelihood,
    Perplexity,
    TopKAccuracy,
)
from mxnet._metrics.regression import MAE, MSE, RMSE, PearsonCorrelation

__all__ = [
    "F1", "MAE", "MCC", "MSE", "PCC", "RMSE", "Accuracy", "Caffe", "CompositeEvalMetric", "CrossEntropy",
    "CustomMetric", "EvalMetric", "Loss", "NegativeLogLikelihood", "PearsonCorrelation", "Perplexity",
    "TopKAccuracy", "Torch", "alias", "check_label_shapes", "create", "np", "register",
]  # fmt: skip


def np(
    numpy_feval: Callable[[Any, Any], Any], name: str | None = None, allow_extra_outputs: bool = False
) -> CustomMetric:
    """The `CustomMetric` of a function of NumPy `(label, pred)`."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
