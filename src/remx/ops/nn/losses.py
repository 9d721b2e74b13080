"""Output layers that end a network: each states its own gradient, and most ignore the one they are sent."""

import math
from typing import Literal, TypeAlias

from torch import Tensor

from remx.core.shapes import product
from remx.registry import FLOATS, Attrs, ShapeSlot, op, require, same

Normalization: TypeAlias = Literal["batch", "null", "valid"]


def _by_class(data: Tensor, multi_output: bool, preserve_shape: bool) -> Tensor:
    """`data` as (samples, classes, positions)."""
    if multi_output:
        return data.reshape(*data.shape[:2], math.prod(data.shape[2:]))
    split = data.ndim - 1 if preserve_shape else 1
    return data.reshape(math.prod(data.shape[:split]), math.prod(data.shape[split:]), 1)


@op("SoftmaxOutput", "Softmax", dtypes=same(FLOATS))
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
    spread = attrs.smooth_alpha / max(classes - 1, 1)
    result = probabilities - spread
    if classes:
        present = ((labels >= 0) & (labels < classes)).to(out.dtype)
        result.scatter_add_(1, labels.clamp(0, classes - 1), present * (attrs.smooth_alpha + spread - 1))
    ignored = labels == int(attrs.ignore_label)
    if attrs.use_ignore:
        result.masked_fill_(ignored, 0)
    if attrs.normalization == "valid":
        result *= attrs.grad_scale / (~ignored).sum().clamp(min=1).to(out.dtype)
    else:
        result *= attrs.grad_scale / max(positions * (samples if attrs.normalization == "batch" else 1), 1)
    result = result.reshape(out.shape)
    return (result * grad if attrs.out_grad else result), None
