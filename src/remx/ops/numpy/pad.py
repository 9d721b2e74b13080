"""Padding in `mx.np`."""

from typing import Any, Literal

import torch
from torch import Tensor

from remx.ops.axes import replaced
from remx.ops.creation import element
from remx.ops.index.positions import positions
from remx.registry import ALL, Attrs, Ints, NonNegative, Scalar, Shape, op, require, same


def widths_by_axis(pad_width: tuple[Ints, ...], ndim: int) -> tuple[Ints, ...]:
    """One pair per axis. A single pair serves every axis."""
    require(
        len(pad_width) in (1, ndim) and all(len(pair) == 2 for pair in pad_width),
        f"pad_width must be one pair, or one for each of {ndim} axes, but is {pad_width}",
    )
    return pad_width * ndim if len(pad_width) == 1 else pad_width


def _sources(places: Tensor, size: int, mode: str) -> Tensor:
    """For `places` in and around an axis of `size`, the positions whose items they hold."""
    if mode in ("edge", "wrap"):
        return positions(places, size, "clip" if mode == "edge" else "wrap")
    mirror = places.new_full((), 2 * size - (2 if mode == "reflect" else 1))  # twice its position
    phase = places % (mirror.clamp(min=1) if mode == "reflect" else mirror + 1)
    return phase.minimum(mirror - phase)


def _extended(data: Tensor, axis: int, widths: Ints, mode: Any, value: Scalar) -> Tensor:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        size = data.shape[axis]
        places = torch.arange(-widths[0], size + widths[1], device=data.device)
        return data.index_select(axis, _sources(places, size, mode))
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
    for axis, widths in enumerate(widths_by_axis(pad_width, data.ndim)):
        if any(widths):
            data = _extended(data, axis, widths, mode, constant_value or constant_values)
    return data


@pad.output_shape
def _(data: Shape, attrs: Attrs) -> Shape:
    added = list(map(sum, widths_by_axis(attrs.pad_width, len(data))))
    require(
        attrs.mode == "constant" or all(size or not more for size, more in zip(data, added)),
        f"the mode {attrs.mode!r} cannot extend an empty axis",
    )
    return tuple(size + more for size, more in zip(data, added))
