"""Metrics that compare class labels with scores or probabilities."""

import math
from typing import Any

import numpy as np

from mxnet._expect import expect, require_choice
from mxnet._metrics.base import EvalMetric, Names, alias, batches, check_label_shapes, register
from remx.core.errors import InvalidIndexError, InvalidValueError


def _classes(label: np.ndarray, pred: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """True and predicted classes as vectors. Predictions shaped like the labels are classes already."""
    guess = pred if pred.shape == label.shape else pred.argmax(axis)
    return check_label_shapes(label.astype(np.int64).ravel(), guess.astype(np.int64).ravel())


def labels_of_rows(metric: EvalMetric, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
    expect(
        pred.ndim == 2 and label.size == len(pred),
        f"{metric.name}: expected one label per row of scores, got shapes {label.shape} and {pred.shape}",
    )
    return label.astype(np.int64).reshape(-1, 1)


def require_classes(metric: EvalMetric, truth: np.ndarray, lowest: int, classes: int) -> None:
    if truth.size and not lowest <= truth.min() <= truth.max() < classes:
        raise InvalidIndexError(
            f"{metric.name}: labels span {truth.min()} to {truth.max()}, for {classes} classes"
        )


@register
@alias("acc")
class Accuracy(EvalMetric):
    """The share of samples whose highest score along `axis` is at their label.

    Predictions of the same shape as the labels are taken to be classes.
    """

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        self.axis = axis
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            truth, guess = _classes(label, pred, self.axis)
            self._add_to_totals(np.count_nonzero(truth == guess), truth.size)


@register
@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of samples whose label is among the `top_k` highest scores of their row."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        expect(top_k > 1, f"TopKAccuracy: top_k must be at least 2, got {top_k}; Accuracy is the top 1")
        self.top_k = top_k
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            truth, count = labels_of_rows(self, label, pred), min(self.top_k, pred.shape[1])
            best = np.argpartition(pred, -count, axis=1)[:, -count:]
            self._add_to_totals(np.count_nonzero(best == truth), len(truth))


@register
class Perplexity(EvalMetric):
    """`exp(mean(-log p))`, where p is the probability along `axis` of each label but `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.ignore_label, self.axis = ignore_label, axis
        super().__init__(
            name, output_names, label_names, ignore_label=ignore_label, axis=axis, has_global_stats=True
        )

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            rows = np.moveaxis(pred, self.axis, -1).reshape(-1, pred.shape[self.axis])
            truth = labels_of_rows(self, label, rows)
            chances = np.take_along_axis(rows, truth.clip(0, rows.shape[1] - 1), axis=1).astype(np.float64)
            if self.ignore_label is not None:
                chances = chances[truth != self.ignore_label]
            self._add_to_totals(-np.log(np.maximum(chances, 1e-10)).sum(), chances.size)

    def get(self) -> tuple[str, float]:
        return self.name, math.exp(super().get()[1])

    def get_global(self) -> tuple[str, float]:
        return self.name, math.exp(super().get_global()[1])


class _LogLoss(EvalMetric):
    def __init__(self, eps: float, name: str, output_names: Names, label_names: Names) -> None:
        self.eps = eps
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            # Convolutional classifiers leave axes of length 1 after the classes.
            rows = pred.reshape(pred.shape[:2]) if math.prod(pred.shape[2:]) == 1 else pred
            if rows.ndim > 2:
                rows = np.moveaxis(rows, 1, -1).reshape(-1, rows.shape[1])
            truth = labels_of_rows(self, label, rows)
            require_classes(self, truth, -rows.shape[1], rows.shape[1])
            chances = np.take_along_axis(rows, truth, axis=1).astype(np.float64)
            self._add_to_totals(-np.log(chances + self.eps).sum(), chances.size)


@register
@alias("ce")
class CrossEntropy(_LogLoss):
    """The mean of `-log(p + eps)`, where p is the probability predicted for a sample's label."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
@alias("nll_loss")
class NegativeLogLikelihood(_LogLoss):
    """The same number as `CrossEntropy`, under the name "nll-loss"."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


def confusion_matrix(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """Counts by predicted class (rows) and true class (columns)."""
    return np.bincount(guess * classes + truth, minlength=classes**2).reshape(classes, classes).astype(float)


def correlation(confusion: np.ndarray, undefined: float) -> float:
    """The correlation of true and predicted classes, both written one-hot."""
    total, guessed, true = confusion.sum(), confusion.sum(axis=1), confusion.sum(axis=0)
    spread = (guessed @ (total - guessed)) * (true @ (total - true))
    return float((confusion.trace() * total - guessed @ true) / math.sqrt(spread)) if spread else undefined


class _BinaryScore(EvalMetric):
    """A function of the two-class confusion matrix, in which class 1 is the positive one."""

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        require_choice(name, "average", average, "macro", "micro")
        self.average = average
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)

    def _score(self, confusion: np.ndarray) -> float:
        raise NotImplementedError

    def update(self, labels: Any, preds: Any) -> None:
        counts = np.zeros((2, 2))
        for label, pred in batches(labels, preds):
            truth, guess = check_label_shapes(label.astype(np.int64).ravel(), pred.argmax(axis=1).ravel())
            if len(found := np.unique(truth)) > 2:
                raise InvalidValueError(f"{self.name} is for two classes, but the labels have {len(found)}")
            counts += confusion_matrix(truth == 1, guess == 1, 2)
        if self.average == "macro":
            self._add_to_totals(self._score(counts), 1)
            return
        self._local_counts += counts
        self._global_counts += counts
        self.num_inst, self.global_num_inst = int(self._local_counts.sum()), int(self._global_counts.sum())
        self.sum_metric = self._score(self._local_counts) * self.num_inst
        self.global_sum_metric = self._score(self._global_counts) * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self._local_counts: np.ndarray = np.zeros((2, 2))
        self._global_counts: np.ndarray = np.zeros((2, 2))

    def reset_local(self) -> None:
        super().reset_local()
        self._local_counts = np.zeros((2, 2))


@register
class F1(_BinaryScore):
    """The harmonic mean of precision and recall for class 1 of two.

    `average="macro"` is the mean of the scores of the updates; `"micro"` scores all samples together.
    """

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, confusion: np.ndarray) -> float:
        hits = confusion[1, 1]
        return float(2 * hits / (confusion[1].sum() + confusion[:, 1].sum())) if hits else 0.0


@register
class MCC(_BinaryScore):
    """Matthews' correlation of two classes, from -1 to 1; 0 if either side has only one class.

    `average` is as for `F1`.
    """

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, confusion: np.ndarray) -> float:
        return correlation(confusion, undefined=0.0)


@register
class PCC(EvalMetric):
    """Matthews' correlation for any number of classes; NaN if either side has only one class.

    `lcm` and `gcm` are the local and global confusion matrices, of `k` classes, with predictions as rows.
    """

    lcm: np.ndarray
    gcm: np.ndarray

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        self.k = 2
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            both = np.stack(_classes(label, pred, axis=1))
            if both.min(initial=0) < 0:
                raise InvalidValueError(f"{self.name}: classes must not be negative, got {both.min()}")
            self.k = max(self.k, int(both.max(initial=0)) + 1)
            counts = confusion_matrix(both[0], both[1], self.k)
            self.lcm, self.gcm = (
                np.pad(old, (0, self.k - len(old))) + counts for old in (self.lcm, self.gcm)
            )
        self.num_inst += 1
        self.global_num_inst += 1

    @property
    def sum_metric(self) -> float:
        return self.num_inst * correlation(self.lcm, undefined=math.nan)

    @property
    def global_sum_metric(self) -> float:
        return self.global_num_inst * correlation(self.gcm, undefined=math.nan)

    def reset(self) -> None:
        self.reset_local()
        self.gcm, self.global_num_inst = self.lcm.copy(), 0

    def reset_local(self) -> None:
        self.lcm, self.num_inst = np.zeros((self.k, self.k)), 0
