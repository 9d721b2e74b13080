"""Batch normalization."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes
from remx.ops.nn.overflow import without_overflow
from remx.registry import FLOATS, Attrs, Op, Positive, ShapeSlot, TypeRule, TypeSlot, equal, op, require

Results = tuple[Tensor | None, ...]

_LONGEST_PLAIN_SUM = 1024


def _shapes(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    data = inputs[0]
    data.unify(outputs[0])
    channels = data[getattr(attrs, "axis", 1)]
    require(channels != 0, f"data has shape {data.dims}, with no channels")
    for slot in (*inputs[1:], *outputs[1:]):
        slot.unify((channels,))


def _types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    data = inputs[0]
    data.unify(outputs[0])
    data.require(FLOATS)
    per_channel = [*inputs[1:], *outputs[1:]]
    if data.dtype is not None:
        per_channel[0].unify(dtypes.widened(data.dtype))
    equal(per_channel)


def _declare(*names: str) -> Callable[[Callable[..., Any]], Op]:
    return op(
        *names,
        dtypes=TypeRule(FLOATS, _types),
        shapes=_shapes,
        outputs=lambda attrs: ("output", "mean", "var") if attrs.output_mean_var else ("output",),
        state=("moving_mean", "moving_var"),
        initial={"moving_mean": '["zero", {}]', "moving_var": '["one", {}]'},
    )


@_declare("BatchNorm", "_npx_batch_norm")
def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    training: bool,
) -> Results:
    """(data - mean) / sqrt(variance + eps) * gamma + beta, for each channel along `axis`.

    In training the mean and the biased variance are the batch's, and the forward pass moves the stored ones:
    moving = momentum * moving + (1 - momentum) * batch. Otherwise, or with `use_global_stats`, the stored
    ones are used. `fix_gamma` puts 1 in gamma's place. With float16 data the other inputs are float32.

    `output_mean_var` adds two outputs that carry no gradient: the mean, and 1 / sqrt(variance + eps).
    """
    axis %= data.ndim
    rows = data
    if axis != 1:
        after = math.prod(data.shape[axis + 1 :])
        rows = data.reshape(math.prod(data.shape[:axis]), data.shape[axis], *(after,) * (after != 1))
    if fix_gamma:
        gamma = torch.ones_like(gamma)
    state: Results = (None, None)
    if training and not use_global_stats and data.numel():
        result, mean, variance = without_overflow(
            lambda *inputs: _by_batch(*inputs, eps=eps), rows, gamma, beta
        )
        state = tuple(
            torch.add(moving * momentum, batch, alpha=1 - momentum)
            for moving, batch in ((moving_mean, mean), (moving_var, variance))
        )
    else:
        mean, variance = moving_mean, moving_var
        result = torch.batch_norm(rows, gamma, beta, mean, variance, False, 0, eps, not cudnn_off)
    extra = (mean, (variance + eps).rsqrt()) if output_mean_var else ()
    return (result if axis == 1 else result.reshape(data.shape), *extra, *state)


def _by_batch(rows: Tensor, gamma: Tensor, beta: Tensor, *, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The result, and the batch's mean and biased variance."""
    mean, unbiased = torch.zeros_like(beta), torch.zeros_like(beta)
    count = rows.numel() // len(beta)
    # With the channels innermost, ATen's CPU kernel adds row after row in float32, which drifts.
    transposed = rows.is_cpu and count == len(rows) > _LONGEST_PLAIN_SUM
    source = rows.flatten(1).T.contiguous()[None] if transposed else rows
    result = torch.batch_norm(source, gamma, beta, mean, unbiased, True, 1, eps, True)
    if transposed:
        result = result[0].T.reshape(rows.shape)
    return result, mean, unbiased * ((count - 1) / count) if count > 1 else torch.zeros_like(mean)


@_declare("_contrib_BatchNormWithReLU", "_npx_batch_norm_with_relu")
def batch_norm_with_relu(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    cudnn_off: bool = False,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
    training: bool,
) -> Results:
    """`BatchNorm`, then max(x, 0) of its first output."""
    result, *rest = batch_norm(
        data, gamma, beta, moving_mean, moving_var, eps=eps, momentum=momentum, fix_gamma=fix_gamma,
        use_global_stats=use_global_stats, output_mean_var=output_mean_var, axis=axis, cudnn_off=cudnn_off,
        training=training,
    )  # fmt: skip
    return (result.relu_(), *rest)


@_declare("BatchNorm_v1")
def batch_norm_v1(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    training: bool,
) -> Results:
    """The older `BatchNorm`, always along axis 1. Its third output is the variance itself."""
    result, *extra, new_mean, new_var = batch_norm(
        data, gamma, beta, moving_mean, moving_var, eps=eps, momentum=momentum, fix_gamma=fix_gamma,
        use_global_stats=use_global_stats, output_mean_var=output_mean_var, training=training,
    )  # fmt: skip
    if extra:
        others = [axis for axis in range(data.ndim) if axis != 1]
        extra[1] = moving_var if new_var is None else data.detach().var(others, correction=0)
    return (result, *extra, new_mean, new_var)


@cache
def _say_unsynchronized() -> None:
    message = "SyncBatchNorm exchanges nothing between devices: each uses the statistics of its own batch"
    warnings.warn(message, RuntimeWarning, stacklevel=2)


@_declare("_contrib_SyncBatchNorm", "_npx_sync_batch_norm")
def sync_batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: Positive = 1,
    key: str,
    training: bool,
) -> Results:
    """`BatchNorm_v1` with the attributes of a normalization that spans devices.

    The statistics are those of this device's part of the batch alone: nothing is exchanged between devices.
    """
    if ndev > 1 and training and not use_global_stats:
        _say_unsynchronized()
    results: Results = batch_norm_v1(
        data, gamma, beta, moving_mean, moving_var, eps=eps, momentum=momentum, fix_gamma=fix_gamma,
        use_global_stats=use_global_stats, output_mean_var=output_mean_var, training=training,
    )  # fmt: skip
    return results
