"""Dropout."""

import math
from typing import Literal

import torch
from torch import Tensor

from remx.registry import FLOATS, Attrs, Ints, ShapeSlot, normalize_axis, op, require, same


def drop(data: Tensor, p: float, generator: torch.Generator, axes: Ints = ()) -> Tensor:
    """`data` with a share `p` of it zeroed, and the rest scaled to keep the expected value."""
    shape = list(data.shape)
    for axis in axes:
        shape[axis] = 1
    if p == 1:
        return data * 0
    # Two 32-bit draws from each random word: on the CPU, bernoulli_ took four times as long.
    count = math.prod(shape)
    words = data.new_empty((count + 1) // 2, dtype=torch.int64).random_(-(2**63), None, generator=generator)
    draws = words.view(torch.int32)[:count].view(shape)
    mask = torch.ge(draws, int(p * 2**32) - 2**31, out=data.new_empty(shape))
    return data * mask.mul_(1 / (1 - p))


@op("Dropout", "_npx_dropout", dtypes=same(FLOATS))
def dropout(
    data: Tensor,
    *,
    p: float = 0.5,
    mode: Literal["always", "training"] = "training",
    axes: Ints = (),
    cudnn_off: bool | None = False,
    training: bool,
    generator: torch.Generator,
) -> Tensor:
    """Zero each element with probability `p`, and divide the others by 1 - p.

    Outside training the data passes unchanged, unless `mode` is `always`. One choice is shared along each of
    `axes`.
    """
    return drop(data, p, generator, axes) if p > 0 and (training or mode == "always") else data


@dropout.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    require(0 <= attrs.p <= 1, f"p must be between 0 and 1, but is {attrs.p}")
    data.unify(out)
    if data.ndim is not None:
        for axis in attrs.axes:
            normalize_axis(axis, data.ndim)
