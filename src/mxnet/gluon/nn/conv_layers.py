"""Convolution, pooling and padding layers."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from ..._expect import expect
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock
from ._convolution import Conv1D, Conv1DTranspose, Conv2D, Conv2DTranspose, Conv3D, Conv3DTranspose, _Conv
from ._deformable import DeformableConvolution, ModulatedDeformableConvolution
from ._pixel_shuffle import PixelShuffle1D, PixelShuffle2D, PixelShuffle3D
from ._pooling import (
    AvgPool1D,
    AvgPool2D,
    AvgPool3D,
    GlobalAvgPool1D,
    GlobalAvgPool2D,
    GlobalAvgPool3D,
    GlobalMaxPool1D,
    GlobalMaxPool2D,
    GlobalMaxPool3D,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    _Pooling,
)

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "DeformableConvolution",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalAvgPool3D",
    "GlobalMaxPool1D",
    "GlobalMaxPool2D",
    "GlobalMaxPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "ModulatedDeformableConvolution",
    "PixelShuffle1D",
    "PixelShuffle2D",
    "PixelShuffle3D",
    "ReflectionPad2D",
]

for _layer in (_Conv, _Pooling, *(globals()[name] for name in __all__ if name != "ReflectionPad2D")):
    _layer.__module__ = __name__


class ReflectionPad2D(HybridBlock):
    """Extends (N, C, H, W) by `padding` on all four sides, mirrored about the edge pixels.

    `padding` may also be the eight widths before and after each axis, of which the first four are 0.
    """

    def __init__(self, padding: Any = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._padding = (0,) * 4 + (int(padding),) * 4 if isinstance(padding, Integral) else padding
        expect(len(self._padding) == 8, f"padding must be an integer or eight of them, got {padding!r}.")

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).pad(x, mode="reflect", pad_width=self._padding)
