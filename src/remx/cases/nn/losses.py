"""Losses and output layers."""

from typing import Any

import numpy as np
from scipy import special

from remx.cases.model import ALL, Input, case, constant, fixed, indices, sample, values


def _labels(*shape: int, below: int, low: int = 0) -> Input:
    return indices(*shape, below=below, low=low, dtype=None)


def _softmax_output(
    x: Any, label: Any, *, multi_output: bool = False, preserve_shape: bool = False, **_: Any
) -> Any:
    return special.softmax(x, 1 if multi_output else -1 if preserve_shape else tuple(range(1, x.ndim)))


def _softmax_output_gradient(
    head: Any,
    x: Any,
    label: Any,
    *,
    grad_scale: float = 1,
    ignore_label: float = -1,
    use_ignore: bool = False,
    normalization: str = "null",
    out_grad: bool = False,
    smooth_alpha: float = 0,
    **attrs: Any,
) -> Any:
    y, scale = _softmax_output(x, label, **attrs), grad_scale * (head if out_grad else 1)
    if label.shape == x.shape:
        return (y - label) * scale
    axis = 1 if attrs.get("multi_output") else -1
    y = np.moveaxis(y, axis, -1)
    label = label.reshape(*y.shape[:-1], 1)
    target = np.where(label == np.arange(y.shape[-1]), 1 - smooth_alpha, smooth_alpha / (y.shape[-1] - 1))
    counted = label != ignore_label
    divisors = {
        "null": np.prod(x.shape[2:]) if axis == 1 else 1,
        "batch": label.size,
        "valid": max(counted.sum(), 1),
    }
    return (
        np.moveaxis((y - target) * (counted if use_ignore else 1), -1, axis) * scale / divisors[normalization]
    )


case(
    "SoftmaxOutput",
    _softmax_output,
    gradient=_softmax_output_gradient,
    samples=[
        sample((3, 4), _labels(3, below=4)),
        sample((3, 4), _labels(3, below=4), normalization="batch", grad_scale=2, smooth_alpha=0.25),
        sample((4, 3), constant([1, 2, 0, 1]), normalization="valid", use_ignore=True, ignore_label=1),
        sample((2, 3), constant([-1, -1]), normalization="valid", use_ignore=True),
        sample((2, 3), constant([-1, 3]), ignore_label=3),
        sample((2, 2, 3), _labels(2, 2, below=3), preserve_shape=True, normalization="batch"),
        sample((2, 3, 2, 2), _labels(2, 4, below=3), multi_output=True),
        sample((2, 3, 2, 2), _labels(2, 2, 2, below=3), multi_output=True, normalization="batch"),
        sample(
            (2, 3, 2),
            _labels(2, 1, 2, below=3, low=-1),
            multi_output=True,
            normalization="valid",
            use_ignore=True,
        ),
        sample((2, 2), constant([[0.25, 0.75], [1, 0]]), grad_scale=3),
        sample((0, 3), _labels(0, below=3)),
        sample((2, 3), _labels(2, below=3), out_grad=True).but(
            differs="With out_grad, MXNet scales the gradient by the output; remx uses the head gradient."
        ),
        sample((2, 3, 2), _labels(2, 2, below=3), multi_output=True, smooth_alpha=0.25).but(
            differs="With multi_output, MXNet ignores smooth_alpha; remx applies it."
        ),
    ],
    refused=[
        sample((2, 3), (3,)),
        sample((2, 3), (2, 1)),
        sample((2, 3, 4), (2, 2), multi_output=True),
        sample((2, 3), (2,), smooth_alpha=2),
    ],
)


def _regression(op: str, predict: Any, slope: Any) -> None:
    def gradient(head: Any, x: Any, label: Any, grad_scale: float = 1) -> Any:
        return slope(predict(x) - label.reshape(x.shape)) * grad_scale / np.prod(x.shape[1:])

    case(
        op,
        lambda x, label, **_: predict(x),
        gradient=gradient,
        samples=[
            sample((2, 3), (2, 3)),
            sample((3, 1), (3,), grad_scale=2.5),
            sample((2, 2, 2), (2, 4)),
            sample(fixed([1, 0]), fixed([[1], [1]])),
            sample((0, 2), (0, 2)),
        ],
        refused=[sample((2, 3), (2,)), sample((2, 3), (3, 2))],
    )


_regression("LinearRegressionOutput", np.positive, np.positive)
_regression("LogisticRegressionOutput", special.expit, np.positive)
_regression("MAERegressionOutput", np.positive, lambda error: np.where(error > 0, 1, -1))


def _hinge_gradient(
    head: Any,
    x: Any,
    label: Any,
    margin: float = 1,
    regularization_coefficient: float = 1,
    use_linear: bool = False,
) -> Any:
    sign = 2 * np.eye(x.shape[-1])[label.astype(int)] - 1
    shortfall = np.maximum(0, margin - sign * x)
    return -regularization_coefficient * sign * (shortfall > 0 if use_linear else 2 * shortfall)


case(
    "SVMOutput",
    lambda x, label, **_: x,
    gradient=_hinge_gradient,
    samples=[
        sample((3, 4), _labels(3, below=4)),
        sample((2, 2, 3), _labels(2, 2, below=3), margin=0.5, regularization_coefficient=3),
        sample((3, 4), _labels(3, below=4), use_linear=True, margin=1.5, regularization_coefficient=2),
    ],
    refused=[sample((3, 4), (4,))],
)


def _loss_gradient(
    head: Any, x: Any, grad_scale: float = 1, valid_thresh: float = 0, normalization: str = "null"
) -> Any:
    divisors = {"null": 1, "batch": len(x), "valid": max((x > valid_thresh).sum(), 1)}
    return np.ones(x.shape) * grad_scale / divisors[normalization]


case(
    "MakeLoss",
    lambda x, **_: x,
    gradient=_loss_gradient,
    samples=[
        sample((2, 3)),
        sample((4, 2), grad_scale=3, normalization="batch"),
        sample((2, 4), normalization="valid", valid_thresh=0.5),
        sample((2, 4), normalization="valid", valid_thresh=5),
    ],
    refused=[sample((2, 3), normalization="mean"), sample(values(2, dtype="int32"))],
)
case(
    "make_loss",
    lambda x: x,
    dtypes=ALL,
    gradient=lambda head, x: np.ones(x.shape),
    samples=[sample((2, 3)), sample(()), sample((0, 2))],
    refused=[sample()],
)
case(
    "softmax_cross_entropy",
    lambda x, label: -special.log_softmax(x, 1)[np.arange(len(x)), label.astype(int)].sum(keepdims=True),
    samples=[
        sample((3, 4), _labels(3, below=4)),
        sample((0, 4), _labels(0, below=4)),
        sample(fixed([[0, 100]]), constant([0])).but(
            differs="MXNet caps each sample's cross entropy at 18.4; remx gives its true value."
        ),
    ],
    refused=[
        sample((2, 3), constant([0, 3])),
        sample((2, 3), constant([-100, 0])),
        sample((2, 3), constant([0])),
    ],
)


def _sparseness(x: Any, average: Any, *, momentum: float = 0.9, training: bool, **_: Any) -> Any:
    return x, momentum * average + (1 - momentum) * x.mean(0) if training else average


def _sparseness_gradient(
    head: Any,
    x: Any,
    average: Any,
    *,
    sparseness_target: float = 0.1,
    penalty: float = 1e-3,
    training: bool,
    **attrs: Any,
) -> Any:
    average = _sparseness(x, average, training=training, **attrs)[1]
    return head + penalty * (average - sparseness_target) / (average * (1 - average))


_ACTIVATIONS = (values(3, 2, low=0.1, high=0.9), constant([0.25, 0.5]))

case(
    "IdentityAttachKLSparseReg",
    _sparseness,
    gradient=_sparseness_gradient,
    samples=[
        sample(*_ACTIVATIONS),
        sample(*_ACTIVATIONS, sparseness_target=0.2, penalty=0.5, momentum=0.6).but(training=True),
    ],
    differs={
        "all": "MXNet runs this operator in symbols only, and moves the average in the backward pass; "
        "remx also runs it on arrays, and moves it in a training forward pass."
    },
    refused=[sample((3, 2), (3,)), sample((3,), (3,))],
)
