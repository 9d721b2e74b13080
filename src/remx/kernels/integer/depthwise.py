"""Depthwise convolution of bytes."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from remx.kernels.blocks import each_block
from remx.kernels.builder import Builder
from remx.kernels.integer.bytes import load_floats
from remx.kernels.integer.layer import IntegerLayer, Writer
from remx.kernels.values import Index, Pointer

MOST_TAPS = 512  # products of bytes that float32 sums exactly


@dataclass(frozen=True, eq=False)
class IntegerDepthwise(IntegerLayer):
    """One filter for each channel. No two products share a lane, so they are summed in float32."""

    weight_layout = "integer taps"

    def pack(self, weight: Tensor) -> Tensor:
        return weight.flatten(1).T.float().contiguous().view(weight.dtype)

    def convolve(self, b: Builder, x: Pointer, weight: Pointer, write: Writer) -> None:
        (height, width), (down, across), lanes = self.size, self.dilation, 4 * b.lanes
        with b.loop(*b.share(self.pixels)) as pixel:
            image, top, left = self.corner(pixel)
            # The taps that fall on the image.
            spans = [
                (b.maximum((step - 1 - start) // step, 0), b.minimum((size - 1 - start) // step + 1, taps))
                for start, size, step, taps in zip((top, left), (height, width), self.dilation, self.window)
            ]

            def block(channel: Index, count: int) -> None:
                total = b.variable(b.zeros(lanes=lanes))
                with b.loop(*spans[0]) as i, b.loop(*spans[1]) as j:
                    source = x + image + ((top + i * down) * width + left + j * across) * self.x.stride
                    tap = weight.view("float32") + (i * self.window[1] + j) * self.channels
                    values = load_floats(b, source + channel, self.x.dtype, count, lanes)
                    total.value += values * load_floats(b, tap + channel, "float32", count, lanes)
                write(total.value, pixel, channel, count)

            each_block(b, self.channels, lanes, block)
