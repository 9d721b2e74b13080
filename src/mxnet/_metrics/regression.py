"""Metrics that compare real-valued labels and predictions."""

from typing import Any

import numpy as np

from mxnet._expect import require_choice
from mxnet._metrics.base import EvalMetric, Names, alias, batches, check_label_shapes, register


class _BatchError(EvalMetric):
    """The mean, over batches, of a summary of each batch's errors. A vector counts as a column."""

    def _summarize(self, errors: np.ndarray) -> float:
        raise NotImplementedError

    def update(self, labels: Any, preds: Any) -> None:
        for pair in batches(labels, preds):
            label, pred = (each[:, None] if each.ndim == 1 else each for each in pair)
            check_label_shapes(np.atleast_1d(label), np.atleast_1d(pred))
            self._add_to_totals(self._summarize(np.subtract(label, pred, dtype=np.float64)), 1)


@register
class MAE(_BatchError):
    """The mean absolute error of each batch, averaged over batches."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _summarize(self, errors: np.ndarray) -> float:
        return np.abs(errors).mean()


@register
class MSE(_BatchError):
    """The mean squared error of each batch, averaged over batches."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _summarize(self, errors: np.ndarray) -> float:
        return np.square(errors).mean()


@register
class RMSE(_BatchError):
    """The root of the mean squared error of each batch, averaged over batches."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _summarize(self, errors: np.ndarray) -> float:
        return np.sqrt(np.square(errors).mean())


class _Moments:
    """The count, means and centred products of two variables, merged batch by batch without cancellation."""

    def __init__(self) -> None:
        self.count, self.means, self.products = 0, np.zeros(2), np.zeros((2, 2))

    def add(self, samples: np.ndarray) -> "_Moments":
        """Take in `samples` of shape (2, n)."""
        if added := samples.shape[1]:
            means = samples.mean(axis=1)
            centred, shift, share = samples - means[:, None], means - self.means, added / (self.count + added)
            self.products += centred @ centred.T + np.outer(shift, shift) * self.count * share
            self.means += shift * share
            self.count += added
        return self

    def correlation(self) -> float:
        spread = np.sqrt(self.products.diagonal()).prod()
        return float(self.products[0, 1] / spread) if spread else float("nan")


@register
@alias("pearsonr")
class PearsonCorrelation(EvalMetric):
    """Pearson's correlation of labels and predictions of the same shape.

    `average="macro"` is the mean of the batches' correlations; `"micro"` correlates all samples together.
    """

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        require_choice(name, "average", average, "macro", "micro")
        self.average = average
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in batches(labels, preds):
            samples = np.array(check_label_shapes(label, pred, shape=True), np.float64).reshape(2, label.size)
            if self.average == "macro":
                self._add_to_totals(_Moments().add(samples).correlation(), 1)
                continue
            self._add_to_totals(0, 1)
            self.sum_metric = self._local_moments.add(samples).correlation() * self.num_inst
            self.global_sum_metric = self._global_moments.add(samples).correlation() * self.global_num_inst

    def reset_micro(self) -> None:
        """Forget the samples pooled for the local micro average."""
        self._local_moments = _Moments()

    def reset(self) -> None:
        super().reset()
        self.reset_micro()
        self._global_moments = _Moments()

    def reset_local(self) -> None:
        super().reset_local()
        self.reset_micro()
