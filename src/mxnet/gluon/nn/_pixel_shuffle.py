"""Layers that upsample by moving channels into space."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .._checks import per_axis
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock

# Codes in the shape of the Reshape operator.
_KEEP, _INFER, _MERGE_TWO, _SPLIT_IN_TWO = 0, -1, -3, -4


def _shuffle_pixels(F: Namespace, x: Tensor, factors: Sequence[int]) -> Tensor:
    """Split the channels into (C, *factors), and move each factor behind its spatial axis."""
    rank = len(factors)
    spatial = (_KEEP,) * rank
    x = F.reshape(x, shape=(_KEEP, _SPLIT_IN_TWO, _INFER, math.prod(factors), *spatial))
    if rank > 1:
        x = F.reshape(x, shape=(_KEEP, _KEEP, _SPLIT_IN_TWO, factors[0], factors[1], *spatial))
    interleaved = [axis for index in range(rank) for axis in (2 + rank + index, 2 + index)]
    return F.reshape(F.transpose(x, axes=(0, 1, *interleaved)), shape=(_KEEP, _KEEP, *[_MERGE_TWO] * rank))


class PixelShuffle1D(HybridBlock):
    """Upsamples by moving channels into space: (N, C * f, W) gives (N, C, W * f)."""

    def __init__(self, factor: int) -> None:
        super().__init__()
        self._factor = int(factor)

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return _shuffle_pixels(operators(F), x, (self._factor,))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factor})"


class PixelShuffle2D(HybridBlock):
    """Upsamples by moving channels into space: (N, C * f * g, H, W) gives (N, C, H * f, W * g)."""

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        self._factors = tuple(map(int, per_axis("factor", factor, 2)))

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return _shuffle_pixels(operators(F), x, self._factors)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors})"


class PixelShuffle3D(HybridBlock):
    """Moves channels into space: (N, C * e * f * g, D, H, W) gives (N, C, D * e, H * f, W * g)."""

    def __init__(self, factor: int | Sequence[int]) -> None:
        super().__init__()
        self._factors = tuple(map(int, per_axis("factor", factor, 3)))

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        # One axis at a time, the last first: MXNet transposes at most six axes, and exports must run there.
        F = operators(F)
        for axis in (4, 3, 2):
            x = F.reshape(
                x, shape=(_KEEP, _SPLIT_IN_TWO, _INFER, self._factors[axis - 2], _KEEP, _KEEP, _KEEP)
            )
            order = [0, 1, 3, 4, 5]
            order.insert(axis + 1, 2)
            x = F.reshape(
                F.transpose(x, axes=order), shape=[_MERGE_TWO if i == axis else _KEEP for i in range(5)]
            )
        return x

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors})"
