"""MXNet 2.0's forms of the metrics, which weigh every sample alike however the batches were cut."""

import math
from typing import Any

import numpy as np

from mxnet._expect import require_choice
from mxnet._metrics import regression
from mxnet._metrics.base import EvalMetric, Names, batches, check_label_shapes
from mxnet._metrics.classification import confusion_matrix, correlation, labels_of_rows, require_classes
from remx.core.errors import InvalidValueError


class _Mean(EvalMetric):
    """The mean of one number per sample."""

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            values = self._per_sample(label.astype(np.float64), pred.astype(np.float64))
            self._add_to_totals(values.sum(), values.size)


def _errors(label: np.ndarray, pred: np.ndarray) -> np.ndarray:
    """`label - pred`, with a row for each sample."""
    label, pred = check_label_shapes(np.atleast_1d(label), np.atleast_1d(pred))
    return label.reshape(len(label), -1) - pred.reshape(len(pred), -1)


class MAE(_Mean):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        return np.abs(_errors(label, pred)).mean(axis=1)


class MSE(_Mean):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        return np.square(_errors(label, pred)).mean(axis=1)


class RMSE(MSE):
    """The root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def get(self) -> tuple[str, float]:
        return self.name, math.sqrt(super().get()[1])


class MeanPairwiseDistance(_Mean):
    """The mean `p`-norm of each sample's errors."""

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        self.p = p
        super().__init__(name, output_names, label_names, p=p)

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        return np.linalg.norm(_errors(label, pred), self.p, axis=1)


class MeanCosineSimilarity(_Mean):
    """The mean cosine of the angle between label and prediction, along their last axis."""

    def __init__(
        self, name: str = "cos_sim", output_names: Names = None, label_names: Names = None, eps: float = 1e-8
    ) -> None:
        self.eps = eps
        super().__init__(name, output_names, label_names, eps=eps)

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(label, axis=-1) * np.linalg.norm(pred, axis=-1)
        return (label * pred).sum(axis=-1) / np.maximum(lengths, self.eps)


class BinaryAccuracy(_Mean):
    """The share of probabilities that are above `threshold` exactly if their label is 1."""

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: Any = 0.5,
    ) -> None:
        self.threshold = threshold
        super().__init__(name, output_names, label_names, threshold=threshold)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            truth, guess = check_label_shapes(label.ravel(), _above(pred, self.threshold).ravel())
            self._add_to_totals(np.count_nonzero(truth == guess), truth.size)


def _above(pred: np.ndarray, threshold: Any) -> np.ndarray:
    # In the predictions' own precision, where 0.6 is not above 0.6.
    return pred > np.asarray(threshold).astype(pred.dtype if pred.dtype.kind == "f" else np.float64)


class CrossEntropy(_Mean):
    """The mean of `-log(max(p, eps))`, where p is the probability along `axis` of each label.

    Samples labelled `ignore_label` are left out. With `from_logits`, a softmax gives the probabilities.
    """

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.eps, self.ignore_label, self.axis, self.from_logits = eps, ignore_label, axis, from_logits
        settings = {"eps": eps, "ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, **settings)

    def _per_sample(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        rows = np.moveaxis(pred, self.axis, -1).reshape(-1, pred.shape[self.axis])
        truth = labels_of_rows(self, label, rows)[:, 0]
        rows, truth = rows[truth != self.ignore_label], truth[truth != self.ignore_label]
        require_classes(self, truth, 0, rows.shape[1])
        if self.from_logits:
            rows = np.exp(rows - np.logaddexp.reduce(rows, axis=1, keepdims=True))
        return -np.log(np.maximum(rows[np.arange(len(truth)), truth], self.eps))


class Perplexity(CrossEntropy):
    """The exponential of `CrossEntropy`."""

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, ignore_label, axis, from_logits, name, output_names, label_names)

    def get(self) -> tuple[str, float]:
        return self.name, math.exp(super().get()[1])


class PearsonCorrelation(regression.PearsonCorrelation):
    """Pearson's correlation of all labels and predictions."""

    def __init__(self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, average="micro")
        del self._kwargs["average"]


def _binary(name: str, label: np.ndarray, pred: np.ndarray, threshold: Any) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sample is positive, and is predicted to be. `pred` has one column or two."""
    if not np.isin(label, (0, 1)).all():
        raise InvalidValueError(f"{name}: binary labels must be 0 or 1, but these are {np.unique(label)}")
    if pred.size not in (label.size, 2 * label.size):
        raise InvalidValueError(
            f"{name}: labels of shape {label.shape} do not fit predictions of {pred.shape}"
        )
    return label.ravel() == 1, _above(
        pred.ravel() if pred.size == label.size else pred[..., 1].ravel(), threshold
    )


class MCC(EvalMetric):
    """Matthews' correlation of two classes, from -1 to 1; 0 if either side has only one class."""

    def __init__(self, name: str = "mcc", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def reset(self) -> None:
        super().reset()
        self._counts: np.ndarray = np.zeros((2, 2))

    reset_local = reset

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            self._counts += confusion_matrix(*_binary(self.name, label, pred, 0.5), 2)
        self.num_inst = int(self._counts.sum())
        self.sum_metric = correlation(self._counts, undefined=0.0) * self.num_inst


class Fbeta(EvalMetric):
    """The harmonic mean of precision and recall, in which recall counts `beta` times as much.

    `class_type` is "binary", "multiclass" (the highest score wins) or "multilabel". A probability above
    `threshold` is a yes. `average` is "micro" to pool all classes, "macro" for the mean of their scores, or
    None for an array of them.
    """

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        require_choice(name, "class_type", class_type, "binary", "multiclass", "multilabel")
        require_choice(name, "average", average, "micro", "macro", None)
        self.class_type, self.beta, self.threshold, self.average = class_type, beta, threshold, average
        settings = {"class_type": class_type, "beta": beta, "threshold": threshold, "average": average}
        super().__init__(name, output_names, label_names, **settings)

    def reset(self) -> None:
        super().reset()
        self._counts: Any = 0  # for each class: the hits, the true cases and the predicted ones

    reset_local = reset

    def _decisions(self, label: np.ndarray, pred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The truth and the guess, with a row for each sample and a column for each class."""
        if self.class_type == "binary":
            truth, guess = _binary(self.name, label, pred, self.threshold)
            return truth[:, None], guess[:, None]
        rows, classes = pred.reshape(-1, pred.shape[-1]), np.arange(pred.shape[-1])
        if self.class_type == "multilabel":
            check_label_shapes(label, pred, shape=True)
            return label.reshape(rows.shape) == 1, _above(rows, self.threshold)
        if not np.isin(label, classes).all():
            raise InvalidValueError(f"{self.name}: the labels must be classes below {len(classes)}")
        guess = rows.argmax(axis=1, keepdims=True)
        return labels_of_rows(self, label, rows) == classes, guess == classes

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            truth, guess = self._decisions(label, pred)
            self._counts = self._counts + np.stack([truth & guess, truth, guess]).sum(axis=1)
            self.num_inst += len(truth)
        if self.num_inst:
            hits, true, guessed = self._counts.sum(axis=1) if self.average == "micro" else self._counts
            scores = (1 + self.beta**2) * hits / np.maximum(self.beta**2 * true + guessed, 1e-12)
            self.sum_metric = (scores if self.average is None else scores.mean()) * self.num_inst


class F1(Fbeta):
    """`Fbeta` with precision and recall counting alike."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, class_type, 1, threshold, average)
        del self._kwargs["beta"]
