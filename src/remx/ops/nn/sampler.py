"""Sampling images at a grid of points, where -1 and 1 are the centres of the edge pixels."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from remx.registry import FLOATS, Attrs, Ints, ShapeSlot, op, require, same


def _sample(data: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(data, grid.movedim(1, -1), padding_mode="zeros", align_corners=True)


def _affine_grid(transform: Tensor, target_shape: Ints) -> Tensor:
    y, x = (
        torch.linspace(-1, 1, size, dtype=transform.dtype, device=transform.device) for size in target_shape
    )
    along_x, along_y, shift = transform.reshape(len(transform), 2, 3, 1, 1).unbind(2)
    return (along_x * x + shift) + along_y * y[:, None]


def _target(attrs: Attrs) -> Ints:
    target: Ints = attrs.target_shape
    require(len(target) == 2 and min(target) > 0, f"target_shape must be two positive sizes, but is {target}")
    return target


def _sampled_shapes(
    data: ShapeSlot, points: ShapeSlot, out: ShapeSlot, sizes: tuple[int | None, ...]
) -> None:
    data.require_rank(4)
    require(0 not in (data[2], data[3]), f"data has shape {data.dims}, with no pixels to sample")
    out.unify((data[0], data[1], *sizes))
    out.unify((points[0], None, None, None))
    data.unify((out[0], out[1], None, None))


@op("BilinearSampler", dtypes=same(FLOATS))
def bilinear_sampler(data: Tensor, grid: Tensor, *, cudnn_off: bool | None = None) -> Tensor:
    """Interpolate (batch, channels, height, width) at the points of `grid`; outside the image is 0.

    `grid` is (batch, 2, rows, columns), x before y, and the output is (batch, channels, rows, columns).
    """
    return _sample(data, grid)


@bilinear_sampler.shapes
def _(data: ShapeSlot, grid: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(4)
    grid.unify((data[0], 2, None, None))
    _sampled_shapes(data, grid, out, (grid[2], grid[3]))


@op("GridGenerator", dtypes=same(FLOATS))
def grid_generator(
    data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: Ints = (0, 0)
) -> Tensor:
    """A grid of shape (batch, 2, rows, columns) for `BilinearSampler`.

    For `affine`, `data` is (batch, 6): 2x3 matrices that map the (x, y, 1) of each point of `target_shape`.
    For `warp`, `data` has the grid's shape and holds each pixel's displacement in pixels, x before y.
    """
    if transform_type == "affine":
        return _affine_grid(data, target_shape)
    rows, columns = data.shape[2:]
    y, x = (torch.arange(size, dtype=data.dtype, device=data.device) for size in (rows, columns))
    across = (data[:, 0] + x) * (2 / max(columns - 1, 1))
    down = (data[:, 1] + y[:, None]) * (2 / max(rows - 1, 1))
    return torch.stack((across, down), 1) - 1


@grid_generator.shapes
def _(data: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    if attrs.transform_type == "affine":
        data.unify((out[0], 6))
        out.unify((data[0], 2, *_target(attrs)))
    else:
        data.unify((None, 2, None, None))
        data.unify(out)


@op("SpatialTransformer", dtypes=same(FLOATS))
def spatial_transformer(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: Ints = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
    cudnn_off: bool | None = None,
) -> Tensor:
    """`BilinearSampler` of `data` on the affine grid that `GridGenerator` makes of `loc`."""
    return _sample(data, _affine_grid(loc, target_shape))


@spatial_transformer.shapes
def _(data: ShapeSlot, loc: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(4)
    loc.unify((data[0], 6))
    _sampled_shapes(data, loc, out, _target(attrs))
