"""Normalizations of each sample by its own statistics."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal

import torch
from torch import Tensor

from remx.ops.axes import at_least
from remx.ops.nn.overflow import without_overflow
from remx.registry import (
    FLOATS,
    Attrs,
    Positive,
    ShapeSlot,
    normalize_axis,
    op,
    require,
    same,
)
from remx.scalar import expr
from remx.scalar.evaluate import Evaluator, constant


def _outputs(attrs: Attrs) -> Sequence[str]:
    return ("output", "mean", "std") if attrs.output_mean_var else ("output",)


@op("LayerNorm", "_npx_layer_norm", dtypes=same(FLOATS), outputs=_outputs)
def layer_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> tuple[Tensor, ...]:
    """(data - mean) / sqrt(variance + eps) * gamma + beta, with the statistics taken along `axis`.

    `output_mean_var` adds two outputs that carry no gradient: the mean, and sqrt(variance + eps).
    """

    def normalize(rows: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, ...]:
        result, mean, inverse = torch.native_layer_norm(rows, gamma.shape, gamma, beta, eps)
        return result, mean, inverse**-2

    last = axis in (-1, data.ndim - 1)
    result, mean, variance = without_overflow(
        normalize, data if last else data.movedim(axis, -1), gamma, beta
    )
    results = (result, mean, variance.sqrt()) if output_mean_var else (result,)
    return results if last else tuple(item.movedim(-1, axis) for item in results)


@layer_norm.shapes
def _(data: ShapeSlot, gamma: ShapeSlot, beta: ShapeSlot, out: list[ShapeSlot], attrs: Attrs) -> None:
    data.unify(out[0])
    if data.dims is None:
        return
    axis = normalize_axis(attrs.axis, len(data.dims))
    for slot in (gamma, beta):
        slot.unify((data[axis],))
    for slot in out[1:]:
        slot.unify((*data.dims[:axis], 1, *data.dims[axis + 1 :]))


def _by_groups(data: Tensor, gamma: Tensor, beta: Tensor, groups: int, eps: float) -> tuple[Tensor, ...]:
    """The result, and the mean and variance + eps of each sample's groups."""
    sizes = (len(data), data.shape[1], math.prod(data.shape[2:]), groups)

    def normalize(data: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, ...]:
        result, mean, inverse = torch.native_group_norm(data.contiguous(), gamma, beta, *sizes, eps)
        return result, mean.detach(), inverse.detach() ** -2

    return without_overflow(normalize, data, gamma, beta)


@op("GroupNorm", "_npx_group_norm", dtypes=same(FLOATS), outputs=_outputs)
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    num_groups: Positive = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> tuple[Tensor, ...]:
    """Normalize each sample of (batch, channels, ...) within `num_groups` runs of neighbouring channels.

    `gamma` and `beta` have one value per group, or one per channel. `output_mean_var` adds two outputs of
    shape (batch, num_groups) that carry no gradient: the mean, and sqrt(variance + eps).
    """
    if (repeats := data.shape[1] // len(gamma)) > 1:
        gamma, beta = gamma.repeat_interleave(repeats), beta.repeat_interleave(repeats)
    result, mean, variance = _by_groups(data, gamma, beta, num_groups, eps)
    return (result, mean, variance.sqrt()) if output_mean_var else (result,)


@group_norm.shapes
def _(data: ShapeSlot, gamma: ShapeSlot, beta: ShapeSlot, out: list[ShapeSlot], attrs: Attrs) -> None:
    data.unify(out[0])
    at_least(data, 3)
    gamma.unify(beta)
    for slot in out[1:]:
        slot.unify((data[0], attrs.num_groups))
    if (channels := data[1]) is not None:
        require(
            channels and channels % attrs.num_groups == 0,
            f"{channels} channels cannot be split into {attrs.num_groups} groups",
        )
        for slot in (gamma, beta):
            slot.unify((channels if slot.dims == (channels,) else attrs.num_groups,))


@op("InstanceNorm", "_npx_instance_norm", dtypes=same(FLOATS))
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: float = 1e-3) -> Tensor:
    """Normalize each channel of each sample of (batch, channels, *spatial), then scale and shift it."""
    return _by_groups(data, gamma, beta, data.shape[1], eps)[0]


@instance_norm.shapes
def _(data: ShapeSlot, gamma: ShapeSlot, beta: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify(out)
    at_least(data, 3)
    require(data[1] != 0, "data has no channels")
    for slot in (gamma, beta):
        slot.unify((data[1],))


@op("L2Normalization", dtypes=same(FLOATS))
def l2_normalization(
    data: Tensor, *, eps: float = 1e-10, mode: Literal["channel", "instance", "spatial"] = "instance"
) -> Tensor:
    """data / sqrt(sum(data ** 2) + eps).

    The sum is over all axes but the first (`instance`), over axis 1 (`channel`), or over those after it
    (`spatial`).
    """
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[mode]

    def normalize(data: Tensor) -> tuple[Tensor, Tensor]:
        total = (data * data).sum(tuple(axes), keepdim=True) if axes else data * data
        return data * (total + eps).rsqrt(), total

    return without_overflow(normalize, data)[0]


@l2_normalization.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.unify(out)
    at_least(data, {"instance": 1, "channel": 2, "spatial": 3}[attrs.mode])


@cache
def _damping(by_roots: bool) -> Evaluator:
    """LRN's formula. For the usual exponent, two roots take a fifth of the time of a power."""
    data, total, scale, offset, exponent = map(expr.variable, range(5))
    base = total * scale + offset
    root = expr.apply("sqrt", base)
    return Evaluator([data / (root * expr.apply("sqrt", root)) if by_roots else data * base**exponent])


@op("LRN", dtypes=same(FLOATS))
def local_response_norm(
    data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: Positive
) -> Tensor:
    """data / (knorm + alpha / nsize * s) ** beta, for data of shape (batch, channels, height, width).

    s is the sum of squares over the `nsize` channels centred on each one; `nsize` is odd.
    """
    reach = min(nsize // 2, data.shape[1] - 1)

    def normalize(data: Tensor) -> tuple[Tensor, Tensor]:
        total = data * data
        for step in range(1, reach + 1):
            total[:, step:].addcmul_(data[:, :-step], data[:, :-step])
            total[:, :-step].addcmul_(data[:, step:], data[:, step:])
        numbers = [constant(value, data.dtype, data.device) for value in (alpha / nsize, knorm, -beta)]
        return _damping(beta == 0.75)([data, total, *numbers], data.dtype, data.device)[0], total

    return without_overflow(normalize, data)[0]


@local_response_norm.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(attrs.nsize % 2, f"nsize must be odd, but is {attrs.nsize}")
    data.require_rank(4)
    data.unify(out)
