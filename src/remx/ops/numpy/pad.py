"""Padding in `mx.np`."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from remx.ops.axes import replaced
from remx.ops.creation import element
from remx.registry import ALL, Attrs, Ints, NonNegative, Scalar, Shape, op, require, same


def _widths(pad_width: tuple[Ints, ...], ndim: int) -> tuple[Ints, ...]:
    """One pair per axis. A single pair serves every axis."""
    require(
        len(pad_width) in (1, ndim) and all(len(pair) == 2 for pair in pad_width),
        f"pad_width must be one pair, or one for each of {ndim} axes, but is {pad_width}",
    )
    return pad_width * ndim if len(pad_width) == 1 else pad_width


def _extended(data: Tensor, axis: int, widths: Ints, mode: Any, value: Scalar) -> Tensor:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        places = np.pad(np.arange(data.shape[axis]), widths, mode)
        return data.index_select(axis, torch.from_numpy(places).to(data.device))
    if mode == "constant":
        filling = element(value, data.dtype, data.device)
    else:
        filling = (data.amax if mode == "maximum" else data.amin)(axis, keepdim=True)
    before, after = (filling.expand(replaced(data.shape, {axis: width})) for width in widths)
    return torch.cat([before, data, after], axis)


@op("_npi_pad", dtypes=same(ALL))
def pad(
    data: Tensor,
    *,
    pad_width: tuple[tuple[NonNegative, ...], ...],
    mode: Literal["constant", "edge", "maximum", "minimum", "reflect", "symmetric", "wrap"] = "constant",
    constant_value: Scalar = 0,
    reflect_type: Literal["even"] = "even",
    constant_values: Scalar = 0,
) -> Tensor:
    """`data` with items added before and after it along each axis, as many as that axis's pair says.

    `constant_values` is MXNet 2.0's name for `constant_value`.
    """
    for axis, widths in enumerate(_widths(pad_width, data.ndim)):
        if any(widths):
            data = _extended(data, axis, widths, mode, constant_value or constant_values)
    return data


@pad.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    added = list(map(sum, _widths(attrs.pad_width, len(data))))
    require(
        attrs.mode == "constant" or all(size or not more for size, more in zip(data, added)),
        f"the mode {attrs.mode!r} cannot extend an empty axis",
    )
    return tuple(size + more for size, more in zip(data, added))
