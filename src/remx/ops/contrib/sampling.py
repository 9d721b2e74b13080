"""Weighted sums of pixels at computed places, for pooling over regions and deformable convolution.

A table has one row of channels per pixel, plane after plane. `embedding_bag` then gathers, weights and adds
whole rows in one pass, and has gradients for the table and the weights.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Taps(NamedTuple):
    """The pixels that each point reads and their weights, both along a last axis."""

    pixels: Tensor
    weights: Tensor


def table_of(planes: Tensor) -> Tensor:
    """(..., channels, height, width) as a table."""
    return planes.movedim(-3, -1).reshape(-1, planes.shape[-3]).contiguous()


def edge_taps(position: Tensor, size: int, inside: Tensor) -> Taps:
    """Linear interpolation along one axis, which repeats the edge pixels and is 0 unless `inside`."""
    position = torch.where(inside, position, 0).clamp(0, size - 1)
    low = position.detach().floor()
    pixels = torch.stack([low, (low + 1).clamp_(max=size - 1)], -1).long()
    return Taps(pixels, torch.stack([low + 1 - position, position - low], -1) * inside[..., None])


def padded_taps(position: Tensor, size: int) -> Taps:
    """Linear interpolation along one axis that has zeros beyond its ends."""
    position = torch.where((position > -1) & (position < size), position, -2)
    low = position.detach().floor()
    pixels = torch.stack([low, low + 1], -1).long()
    inside = pixels.clamp(0, size - 1)
    return Taps(inside, torch.stack([low + 1 - position, position - low], -1) * (inside == pixels))


def bilinear(plane: Tensor, rows: Taps, columns: Taps, height: int, width: int) -> Taps:
    """The four taps, as rows of a table, of points in the given planes."""
    starts = (plane[..., None] * height + rows.pixels) * width
    pairs = [(i, j) for i in (0, 1) for j in (0, 1)]
    return Taps(
        torch.stack([starts[..., i] + columns.pixels[..., j] for i, j in pairs], -1),
        torch.stack([rows.weights[..., i] * columns.weights[..., j] for i, j in pairs], -1),
    )


def sums(table: Tensor, taps: Taps, points: Tensor | int = 1) -> Tensor:
    """One row per run of consecutive points. `points` is the length of each run, or of all of them."""
    pixels, weights = taps.pixels.flatten(), taps.weights.flatten().to(table.dtype)
    lengths = points * taps.pixels.shape[-1]
    if isinstance(lengths, Tensor):
        starts = lengths.cumsum(0) - lengths
    else:
        starts = torch.arange(0, len(pixels), lengths, device=table.device)
    return torch.nn.functional.embedding_bag(pixels, table, starts, mode="sum", per_sample_weights=weights)
