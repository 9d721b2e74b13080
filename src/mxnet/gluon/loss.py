"""Losses. Unless one says otherwise, it gives a value per sample: the mean over all axes but `batch_axis`.

Each is multiplied by the number `weight`, and element by element by `sample_weight`, which must broadcast to
the unreduced loss. To weigh the samples of a (64, 10) prediction, pass a `sample_weight` of shape (64, 1).
"""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from remx.core import api
from remx.core.state import state

from .._expect import expect
from ..ndarray import NDArray
from ..util import is_np_array
from ._checks import expect_one_of
from ._tensors import Namespace, Tensor, operators
from .block import HybridBlock

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

# Keeps logarithms and quotients of zero finite.
_TINY = 1e-12


def _apply_weighting(F: Namespace, loss: Tensor, weight: Any = None, sample_weight: Tensor = None) -> Tensor:
    """`loss` times the tensor `sample_weight` and the number `weight`, either of which may be None."""
    expect(weight is None or isinstance(weight, Real), "The weight of a loss must be a number.")
    weighted = loss if sample_weight is None else _times(F, loss, sample_weight)
    return weighted if weight is None else weighted * weight


def _times(F: Namespace, left: Tensor, right: Tensor) -> Tensor:
    # NumPy's product also takes boolean and integer masks.
    return left * right if is_np_array() else F.broadcast_mul(left, right)


def _reshape_like(F: Namespace, x: Tensor, y: Tensor) -> Tensor:
    """`x` in the shape of `y`."""
    return (
        x.reshape(y.shape)
        if isinstance(x, NDArray) and state.trace is None
        else operators(F).reshape_like(x, y)
    )


def _logistic(F: Namespace, score: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """`-positive * log(sigmoid(score)) - negative * log(1 - sigmoid(score))`, finite for any finite score.

    Written with relu and abs it would need one exponential less, but its gradient at 0 would be wrong.
    """
    return positive * F.Activation(-score, act_type="softrelu") + negative * F.Activation(
        score, act_type="softrelu"
    )


class Loss(HybridBlock):
    """The base class of losses."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight: Any = weight
        self._batch_axis = batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _weighted_sample_means(self, F: Namespace, terms: Tensor, sample_weight: Tensor) -> Tensor:
        weighted = _apply_weighting(F, terms, self._weight, sample_weight)
        return operators(F).mean(weighted, axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """`(label - pred) ** 2 / 2`. `label` may have any shape with as many elements as `pred`."""

    def __init__(self, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F = operators(F)
        squares = F.square(_reshape_like(F, label, pred) - pred)
        halves = _apply_weighting(F, squares, self._weight / 2, sample_weight)
        return F.mean(halves, axis=self._batch_axis, exclude=True)


class L1Loss(Loss):
    """`abs(label - pred)`. `label` may have any shape with as many elements as `pred`."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        distance = operators(F).abs(_reshape_like(F, label, pred) - pred)
        return self._weighted_sample_means(F, distance, sample_weight)


class HuberLoss(Loss):
    """For `d = abs(label - pred)`: `d ** 2 / (2 * rho)` up to `rho`, and `d - rho / 2` beyond."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F, rho = operators(F), self._rho
        distance = F.abs(_reshape_like(F, label, pred) - pred)
        terms = F.where(distance > rho, distance - rho / 2, F.square(distance) * (0.5 / rho))
        return self._weighted_sample_means(F, terms, sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """`-pos_weight * label * log(p) - (1 - label) * log(1 - p)`, for labels between 0 and 1.

    `p` is `sigmoid(pred)`, or `pred` itself with `from_sigmoid`, which is less accurate near 0 and 1.
    `pos_weight` broadcasts against `label`, and is 1 if absent.
    """

    def __init__(
        self, from_sigmoid: bool = False, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self,
        F: Namespace,
        pred: Tensor,
        label: Tensor,
        sample_weight: Tensor = None,
        pos_weight: Tensor = None,
    ) -> Tensor:
        F = operators(F)
        target = _reshape_like(F, label, pred)
        positive = target if pos_weight is None else _times(F, target, pos_weight)
        if self._from_sigmoid:
            terms = (target - 1) * F.log((1 - pred) + _TINY) - positive * F.log(pred + _TINY)
        else:
            terms = _logistic(F, pred, positive, 1 - target)
        return self._weighted_sample_means(F, terms, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss


class LogisticLoss(Loss):
    """`log(1 + exp(-pred * label))` for labels -1 and 1, or for 0 and 1 if `label_format` is "binary"."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Any
    ) -> None:
        if label_format not in ("signed", "binary"):
            raise ValueError(f"label_format must be 'signed' or 'binary', got {label_format!r}.")
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = label_format

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        target = _reshape_like(F, label, pred)
        positive = target if self._label_format == "binary" else (target + 1) * 0.5
        return self._weighted_sample_means(
            F, _logistic(operators(F), pred, positive, 1 - positive), sample_weight
        )


class SoftmaxCrossEntropyLoss(Loss):
    """`-log(softmax(pred))` of the true class, with the classes along `axis`.

    `label` holds class numbers, or without `sparse_label` a distribution shaped like `pred`.
    With `from_logits`, `pred` is taken to be log-probabilities already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F, axis = operators(F), self._axis
        logs = pred if self._from_logits else F.log_softmax(pred, axis=axis)
        if self._sparse_label:
            likelihood = F.pick(logs, label, axis=axis, keepdims=True)
        else:
            likelihood = F.sum(logs * _reshape_like(F, label, logs), axis=axis, keepdims=True)
        return self._weighted_sample_means(F, -likelihood, sample_weight)


SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """The sum, for each sample, of `label * (log(label) - pred)`. Under `REMX_API=2`, the mean.

    `pred` holds log-probabilities, or without `from_logits` scores that a log-softmax along `axis` makes so.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F = operators(F)
        logs = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        terms = _apply_weighting(F, label * (F.log(label + _TINY) - logs), self._weight, sample_weight)
        reduce = F.mean if api.KL_DIVERGENCE_IS_MEAN else F.sum
        return reduce(terms, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification: minus the log-probability of all alignments of `label`.

    `pred` holds scores before the softmax, and its last class is the blank. Shorter labels are padded
    with -1, or have their lengths in `label_lengths`. `pred_lengths` gives the steps of each sample.
    """

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Any
    ) -> None:
        expect_one_of("layout", layout, ("NTC", "TNC"))
        expect_one_of("label_layout", label_layout, ("NT", "TN"))
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout, self._label_layout = layout, label_layout

    def hybrid_forward(
        self,
        F: Namespace,
        pred: Tensor,
        label: Tensor,
        pred_lengths: Tensor = None,
        label_lengths: Tensor = None,
        sample_weight: Tensor = None,
    ) -> Tensor:
        F = operators(F)
        losses = F.CTCLoss(
            pred if self._layout == "TNC" else F.swapaxes(pred, dim1=0, dim2=1),
            label if self._label_layout == "NT" else F.swapaxes(label, dim1=0, dim2=1),
            *(lengths for lengths in (pred_lengths, label_lengths) if lengths is not None),
            blank_label="last",
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
        )
        return _apply_weighting(F, losses, self._weight, sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: Namespace, pred: Tensor, label: Tensor) -> Tensor:
        return operators(F).relu(self._margin - pred * _reshape_like(F, label, pred))


class HingeLoss(_MarginLoss):
    """`max(0, margin - pred * label)`, for labels -1 and 1."""

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        return self._weighted_sample_means(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """`max(0, margin - pred * label) ** 2`, for labels -1 and 1."""

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        return self._weighted_sample_means(
            F, operators(F).square(self._shortfall(F, pred, label)), sample_weight
        )


class TripletLoss(_MarginLoss):
    """`max(0, |positive - pred| ** 2 - |negative - pred| ** 2 + margin)`, with each sample's 2-norms."""

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, positive: Tensor, negative: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F = operators(F)
        near, far = (F.square(_reshape_like(F, other, pred) - pred) for other in (positive, negative))
        gap = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _apply_weighting(F, F.relu(gap + self._margin), self._weight, sample_weight)


class PoissonNLLLoss(Loss):
    """`rate - target * log(rate)`, averaged over the whole batch to one value (per sample in 2.0).

    `pred` is the logarithm of the rate, or without `from_logits` the rate. `compute_full` adds Stirling's
    approximation of `log(target!)` where the target is above 1.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Namespace, pred: Tensor, target: Tensor, sample_weight: Tensor = None, epsilon: float = 1e-08
    ) -> Tensor:
        F = operators(F)
        counts = _reshape_like(F, target, pred)
        rate, log_rate = (F.exp(pred), pred) if self._from_logits else (pred, F.log(pred + epsilon))
        terms = rate - counts * log_rate
        if self._compute_full:
            safe = F.where(counts > 1, counts, F.ones_like(counts))
            stirling = (safe + 0.5) * F.log(safe) - safe + math.log(2 * math.pi) / 2
            terms = F.where(counts > 1, terms + stirling, terms)
        if api.LOSSES_ARE_VECTORS:
            return self._weighted_sample_means(F, terms, sample_weight)
        return F.mean(_apply_weighting(F, terms, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """`1 - cos` where `label` is 1 and `max(0, cos - margin)` where it is -1: (N, 1), or in 2.0 (N,).

    `cos` is the cosine of the angle between the two inputs, along their last axis.
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Namespace, input1: Tensor, input2: Tensor, label: Tensor, sample_weight: Tensor = None
    ) -> Tensor:
        F = operators(F)
        cosine = self._cosine_similarity(F, _reshape_like(F, input1, input2), input2)
        kind = F.reshape(label, shape=(-1, 1))
        unlike = F.where(kind == -1, F.relu(cosine - self._margin), F.zeros_like(cosine))
        terms = F.where(kind == 1, 1 - cosine, unlike)
        if api.LOSSES_ARE_VECTORS:
            return self._weighted_sample_means(F, terms, sample_weight)
        return _apply_weighting(F, terms, self._weight, sample_weight)

    def _cosine_similarity(self, F: Namespace, x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
        F = operators(F)
        lengths = F.norm(x, axis=axis) * F.norm(y, axis=axis)
        divisor = F._internal._maximum_scalar(lengths, scalar=_TINY)
        return F.reshape(F.sum(x * y, axis=axis) / divisor, shape=(-1, 1))


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row i of `x1` should be nearest to row i of `x2`, among all N rows.

    It is the KL divergence of the softmax of minus the squared distances from a target that gives the
    matching row `1 - smoothing_parameter` and spreads the rest evenly. Both inputs are (N, D), N >= 2.
    """

    def __init__(
        self, smoothing_parameter: float = 0.3, weight: float = 1.0, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.smoothing_parameter = smoothing_parameter
        self.kl_loss = KLDivLoss(from_logits=True)

    def hybrid_forward(self, F: Namespace, x1: Tensor, x2: Tensor) -> Tensor:
        F, smoothing = operators(F), self.smoothing_parameter
        differences = F.broadcast_sub(F.expand_dims(x1, axis=1), F.expand_dims(x2, axis=0))
        distances = F.sum(F.square(differences), axis=2)
        matching = F.diag(F.ones_like(F.sum(distances, axis=1)))
        others = 1 - matching
        spread = F.broadcast_div(others, F.sum(others, axis=1, keepdims=True))
        target = matching * (1 - smoothing) + spread * smoothing
        return _apply_weighting(F, self.kl_loss(F.log_softmax(-distances, axis=1), target), self._weight)
