"""Losses and output layers. Most state their own gradient, and ignore the one that they are sent."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from remx.core.shapes import product
from remx.registry import ALL, FLOATS, Attrs, ShapeSlot, op, require, same, same_shape

Normalization: TypeAlias = Literal["batch", "null", "valid"]


def _by_class(data: Tensor, multi_output: bool, preserve_shape: bool) -> Tensor:
    """`data` as (samples, classes, positions)."""
    if multi_output:
        return data.reshape(*data.shape[:2], math.prod(data.shape[2:]))
    split = data.ndim - 1 if preserve_shape else 1
    return data.reshape(math.prod(data.shape[:split]), math.prod(data.shape[split:]), 1)


@op("SoftmaxOutput", "Softmax", dtypes=same(FLOATS), is_loss=True)
def softmax_output(
    data: Tensor,
    label: Tensor,
    *,
    grad_scale: float = 1,
    ignore_label: float = -1,
    multi_output: bool = False,
    use_ignore: bool = False,
    preserve_shape: bool = False,
    normalization: Normalization = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0,
) -> Tensor:
    """Softmax, with the gradient of the cross entropy: (output - one_hot(label)) * grad_scale.

    The classes are axis 1 with `multi_output`, the last axis with `preserve_shape`, and otherwise all axes
    but the first. A `label` of the same shape as `data` holds probabilities, and is not normalized.

    With `use_ignore`, a label equal to `ignore_label` gives no gradient. `normalization` divides the gradient
    by the batch size (`batch`), or by the number of labels other than `ignore_label` (`valid`). With
    `multi_output`, the modes other than `valid` also divide by the number of positions. `smooth_alpha` moves
    that share of the target evenly to the other classes. The head gradient counts only with `out_grad`.
    """
    return _by_class(data, multi_output, preserve_shape).squeeze(2).softmax(1).reshape(data.shape)


@softmax_output.shapes
def _(data: ShapeSlot, label: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(
        0 <= attrs.smooth_alpha <= 1, f"smooth_alpha must be between 0 and 1, but is {attrs.smooth_alpha}"
    )
    data.unify(out)
    if data.dims is None:
        return
    require(len(data.dims) > attrs.multi_output, f"data has shape {data.dims}, with no axis of classes")
    if label.ndim == data.ndim and not (attrs.multi_output and label[1] != data[1]) and data.ndim != 1:
        if data.known is not None and label.dims != data.dims:
            label.unify(data.dims[:-1])
        return
    if attrs.multi_output:
        batch, _, *positions = data.dims
        forms = [(batch, product(positions)), (batch, *positions), (batch, 1, *positions)]
        fitting = [form for form in forms if len(form) == label.ndim]
        label.unify(fitting[0] if fitting else forms[0])
    elif label.dims != data.dims:
        label.unify(data.dims[:-1] or (1,))


@softmax_output.gradient
def _(grad: Tensor, data: Tensor, label: Tensor, out: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    if label.shape == out.shape:
        result = (out - label) * attrs.grad_scale
        return (result * grad if attrs.out_grad else result), None
    probabilities = _by_class(out, attrs.multi_output, attrs.preserve_shape)
    samples, classes, positions = probabilities.shape
    # Without preserve_shape, data of three or more axes has spare labels; the first ones count.
    labels = label.flatten()[: samples * positions].reshape(samples, 1, positions).long()
    ignored = labels == int(attrs.ignore_label)
    require(not ((labels >= classes) & ~ignored).any(), f"a label is beyond the {classes} classes")
    spread = attrs.smooth_alpha / max(classes - 1, 1)
    result = probabilities - spread
    if classes:
        present = ((labels >= 0) & (labels < classes)).to(out.dtype)
        result.scatter_add_(1, labels.clamp(0, classes - 1), present * (attrs.smooth_alpha + spread - 1))
    if attrs.use_ignore:
        result.masked_fill_(ignored, 0)
    if attrs.normalization == "valid":
        result *= attrs.grad_scale / (~ignored).sum().clamp(min=1).to(out.dtype)
    else:
        result *= attrs.grad_scale / max(positions * (samples if attrs.normalization == "batch" else 1), 1)
    result = result.reshape(out.shape)
    return (result * grad if attrs.out_grad else result), None


def _regression_shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    data, label = inputs
    data.unify(outputs[0])
    if data.known is None:
        return
    if label.known is None:
        label.unify(data.known[:1] if data.known[1:] == (1,) and label.ndim != 2 else data.known)
    require(
        label.known is not None
        and label.known[:1] == data.known[:1]
        and product(label.known) == product(data.known),
        f"label has shape {label.dims}, but needs one value for each of data, which has {data.dims}",
    )


def _per_output(residual: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    return residual * (attrs.grad_scale / max(math.prod(residual.shape[1:]), 1)), None


@op("LinearRegressionOutput", dtypes=same(FLOATS), shapes=_regression_shapes, is_loss=True)
def linear_regression_output(data: Tensor, label: Tensor, *, grad_scale: float = 1) -> Tensor:
    """`data`, with the gradient of a squared error: (data - label) * grad_scale / outputs per sample."""
    return data


@op("LogisticRegressionOutput", dtypes=same(FLOATS), shapes=_regression_shapes, is_loss=True)
def logistic_regression_output(data: Tensor, label: Tensor, *, grad_scale: float = 1) -> Tensor:
    """sigmoid(data), with the log loss's gradient: (output - label) * grad_scale / outputs per sample."""
    return data.sigmoid()


@linear_regression_output.gradient
@logistic_regression_output.gradient
def _(grad: Tensor, data: Tensor, label: Tensor, out: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    return _per_output(out - label.reshape(out.shape), attrs)


@op("MAERegressionOutput", dtypes=same(FLOATS), shapes=_regression_shapes, is_loss=True)
def mae_regression_output(data: Tensor, label: Tensor, *, grad_scale: float = 1) -> Tensor:
    """`data`, with the gradient of an absolute error: ±grad_scale / outputs per sample.

    The sign is positive where data > label, and negative elsewhere.
    """
    return data


@mae_regression_output.gradient
def _(grad: Tensor, data: Tensor, label: Tensor, out: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    return _per_output((out > label.reshape(out.shape)).to(out.dtype) * 2 - 1, attrs)


@op("SVMOutput", dtypes=same(FLOATS), is_loss=True)
def svm_output(
    data: Tensor,
    label: Tensor,
    *,
    margin: float = 1,
    regularization_coefficient: float = 1,
    use_linear: bool = False,
) -> Tensor:
    """`data`, with the gradient of a one-against-all hinge loss over its last axis.

    The loss is regularization_coefficient * max(0, margin - s * data) ** 2, where s is 1 for the class
    `label` and -1 for the others. `use_linear` leaves out the square.
    """
    return data


@svm_output.shapes
def _(data: ShapeSlot, label: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify(out)
    if data.dims is not None:
        require(data.dims, "data must have an axis of classes")
        label.unify(data.dims[:-1] or (1,))


@svm_output.gradient
def _(grad: Tensor, data: Tensor, label: Tensor, out: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    is_target = label.long().unsqueeze(-1) == torch.arange(out.shape[-1], device=out.device)
    sign = is_target.to(out.dtype) * 2 - 1
    shortfall = (attrs.margin - sign * out).relu()
    slope = shortfall.sign() if attrs.use_linear else 2 * shortfall
    return slope * sign * -attrs.regularization_coefficient, None


@op("MakeLoss", dtypes=same(FLOATS), shapes=same_shape, is_loss=True)
def scaled_loss(
    data: Tensor, *, grad_scale: float = 1, valid_thresh: float = 0, normalization: Normalization = "null"
) -> Tensor:
    """`data` as a loss to minimize: its gradient is `grad_scale` everywhere.

    `normalization` divides that by the batch size (`batch`), or by the number of elements above
    `valid_thresh` (`valid`).
    """
    return data


@scaled_loss.gradient
def _(grad: Tensor, data: Tensor, out: Tensor, attrs: Attrs) -> Tensor:
    if attrs.normalization == "valid":
        valid = (data > attrs.valid_thresh).sum().clamp(min=1)
        return (attrs.grad_scale / valid.to(data.dtype)).expand(data.shape)
    samples = math.prod(data.shape[:1]) if attrs.normalization == "batch" else 1
    return torch.full_like(data, attrs.grad_scale / max(samples, 1))


@op("make_loss", dtypes=same(ALL), shapes=same_shape, outputs=("loss",), widen=False, is_loss=True)
def make_loss(data: Tensor) -> tuple[Tensor]:
    """`data` as a loss to minimize: its gradient is 1 everywhere."""
    return (data,)


@make_loss.gradient
def _(grad: Sequence[Tensor], data: Tensor, out: Sequence[Tensor], attrs: Attrs) -> Tensor:
    return torch.ones_like(data)


@op("softmax_cross_entropy", dtypes=same(FLOATS))
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    """The sum of -log(softmax(data)[i, label[i]]) over the rows of (batch, classes), with shape (1,)."""
    classes = data.shape[1]
    require(((label > -1) & (label < classes)).all(), f"every label must be a class, from 0 to {classes - 1}")
    loss = torch.nn.functional.cross_entropy(data, label.long(), reduction="sum")
    # ATen gives NaN where another class has the score inf, and the loss is then inf too.
    picked = data.detach().gather(1, label.long()[:, None])
    unbounded = picked.isfinite().all() & (data.detach().sum() == math.inf) & loss.isnan()
    return loss.masked_fill(unbounded, math.inf).reshape(1)


@softmax_cross_entropy.shapes
def _(data: ShapeSlot, label: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(2)
    label.unify((data[0],))
    out.unify((1,))


@op(
    "IdentityAttachKLSparseReg",
    dtypes=same(FLOATS),
    state=("moving_avg",),
    initial={"moving_avg": '["zero", {}]'},
)
def attach_sparseness_penalty(
    data: Tensor,
    moving_avg: Tensor,
    *,
    sparseness_target: float = 0.1,
    penalty: float = 1e-3,
    momentum: float = 0.9,
    training: bool,
) -> tuple[Tensor, Tensor | None]:
    """`data`, with a gradient that also pulls the mean of each unit (axis 1) towards `sparseness_target`.

    For activations between 0 and 1. In training, the forward pass moves `moving_avg` towards the batch's
    mean. With that average a and the target t, the gradient gains penalty * ((1 - t) / (1 - a) - t / a).
    """
    if not training or not data.numel():
        return data, None
    return data, momentum * moving_avg + (1 - momentum) * data.transpose(0, 1).flatten(1).mean(1)


@attach_sparseness_penalty.shapes
def _(data: ShapeSlot, moving_avg: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify(out)
    moving_avg.unify((data[1],))


@attach_sparseness_penalty.gradient
def _(grad: Tensor, data: Tensor, moving_avg: Tensor, out: Tensor, attrs: Attrs) -> tuple[Tensor, None]:
    average, target = moving_avg.reshape(-1, *(1,) * (data.ndim - 2)), attrs.sparseness_target
    return grad + attrs.penalty * ((1 - target) / (1 - average) - target / average), None
