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

    method, weight_layout = "depthwise", "integer taps"

    @property
    def work(self) -> int:
        return self.spec.pixels * self.spec.filters * (self.spec.taps + 8) // self.target.lanes

    def pack(self, weight: Tensor) -> Tensor:
        return weight.flatten(1).T.float().contiguous().view(weight.dtype)

    def convolve(self, b: Builder, x: Pointer, weight: Pointer, writer: Writer) -> None:
        spec, (down, across), lanes = self.spec, self.spec.dilation, 4 * b.lanes
        with b.loop(*b.share(spec.pixels)) as pixel:
            image, top, left = spec.window_corner(pixel)
            # The taps that fall on the image.
            axes = zip((top, left), (spec.height, spec.width), spec.dilation, spec.kernel)
            spans = [
                (b.maximum((step - 1 - start) // step, 0), b.minimum((size - 1 - start) // step + 1, taps))
                for start, size, step, taps in axes
            ]

            def block(channel: Index, count: int) -> None:
                total = b.variable(b.zeros(lanes=lanes))
                with b.loop(*spans[0]) as i, b.loop(*spans[1]) as j:
                    under = (image * spec.height + top + i * down) * spec.width + left + j * across
                    tap = weight.view("float32") + (i * spec.kernel[1] + j) * spec.channels
                    values = load_floats(
                        b, x + under * spec.input_stride + channel, self.x_dtype, count, lanes
                    )
                    total.value += values * load_floats(b, tap + channel, "float32", count, lanes)
                writer(channel, count, lanes)(pixel, total.value)

            each_block(b, spec.channels, lanes, block)
