"""A 1x1 convolution and the depthwise one after it, without the large tensor between them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch

from remx.core.errors import require
from remx.kernels.builder import Builder
from remx.kernels.conv.depthwise import Depthwise
from remx.kernels.conv.spec import Convolution
from remx.kernels.epilogue import PER_CHANNEL, Extra, Output
from remx.kernels.gemm.blocking import block_tiles, choose_tiling, odd_lines, preferred_stride, round_up
from remx.kernels.gemm.packing import checked_weight, pack_panels
from remx.kernels.gemm.product import Product, strided_rows
from remx.kernels.gemm.scratch import ADDRESS_FLOATS, BufferedKernel, clear, load_address, store_address
from remx.kernels.values import Index, Pointer


def can_fuse(first: Convolution, second: Depthwise) -> bool:
    """Whether `first` is a plain 1x1 convolution, whose result the depthwise `second` reads."""
    one, two = first.spec, second.spec
    return (
        one.is_pointwise
        and (one.stride, one.groups, one.prologue) == ((1, 1), 1, None)
        and (one.batch, one.height, one.width, one.filters)
        == (two.batch, two.height, two.width, two.channels)
        and all(extra == PER_CHANNEL for extra in first.epilogue.extras)
    )


@dataclass(frozen=True, eq=False)
class PointwiseDepthwise(BufferedKernel):
    """`second(first(input))`. Each thread keeps the last few rows of the first result in a padded ring.

    Arguments: input, the two tensors from `pack`, output, the first epilogue's, the second epilogue's. The
    output must not overlap the input.
    """

    first: Convolution
    second: Depthwise

    def __post_init__(self) -> None:
        require(can_fuse(self.first, self.second), f"{self.name} cannot be one kernel")

    @property
    def name(self) -> str:
        return f"{self.first.name} + {self.second.name}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * (4 + self.first.epilogue.pointers + self.second.epilogue.pointers)

    @property
    def flops(self) -> int:
        return self.first.flops + self.second.flops

    @property
    def work(self) -> int:
        return self.first.work + self.second.work

    @property
    def buffer_floats(self) -> tuple[int, ...]:
        spec = self.second.spec
        ring = (spec.extent[0] + 1) * self._line
        return self._product.scratch_floats, spec.kernel[0] * ADDRESS_FLOATS, ring

    def pack(self, first: torch.Tensor, second: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The two OIHW weights, in the form that the kernel reads."""
        first = checked_weight(self.first.name, first, self.first.spec.weight_shape)
        return pack_panels(first[None], self._product.tiling.width), self.second.pack(second)

    @functools.cached_property
    def _product(self) -> Product:
        """The 1x1 convolution of one row."""
        spec = self.first.spec
        tiling = choose_tiling(spec.width, spec.filters, self.target)
        block = block_tiles(tiling, spec.channels, spec.channels, self.target)
        return Product(tiling, 1, 1, spec.channels, block, self.target)

    @property
    def _pixel(self) -> int:
        """The distance between pixels in the ring."""
        return preferred_stride(round_up(self.second.spec.channels, self.target.lanes))

    @property
    def _line(self) -> int:
        """The floats in a row of the ring, which reaches as far as the last strip reads."""
        spec, strip = self.second.spec, self.second.strip
        reach = (round_up(spec.output_size[1], strip) - 1) * spec.stride[1] + spec.extent[1]
        return odd_lines(max(reach, spec.pad[1] + spec.width) * self._pixel)

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        source, first_weights, second_weights, target, *rest = pointers
        first, second, spec, product = self.first, self.second, self.second.spec, self._product
        (rows, width), slots, columns = spec.output_size, spec.extent[0], list(second.columns)
        held, table, ring = self.buffers(b)
        clear(b, ring, (slots + 1) * self._line)
        own, later = rest[: first.epilogue.pointers], rest[first.epilogue.pointers :]
        output = Output.bind(b, second.epilogue, Extra(spec.output_stride), [target, *later])

        # Input rows are numbered through the whole batch. Those before this one have been through the ring.
        ready = b.variable(0)
        with b.loop(*b.share(spec.batch * rows)) as row:
            base, top = row // rows * spec.height, row % rows * spec.stride[0] - spec.pad[0]
            start = b.maximum(ready.value, base + b.maximum(top, 0))
            with b.loop(start, base + b.minimum(top + slots, spec.height)) as y:
                pixels = source + y * (spec.width * first.spec.input_stride)
                line = ring + y % slots * self._line + spec.pad[1] * self._pixel
                left = strided_rows(pixels, first.spec.input_stride)
                middle = Output.bind(b, first.epilogue, Extra(self._pixel), [line, *own])
                product.emit(
                    b, lambda *_: left, product.packed(first_weights), lambda _: middle, held, alone=True
                )
                ready.value = y + 1

            with b.loop(spec.kernel[0]) as i:
                y = top + i * spec.dilation[0]
                # The slot after the last is never written, and stands for the padding above and below.
                slot = b.select((y >= 0) & (y < spec.height), (base + y) % slots, slots)
                store_address(b, table, i, ring + slot * self._line)
            with b.loop(0, width, second.strip) as x:

                def locate(i: Index, channel: Index) -> Callable[[int], Pointer]:
                    corner = load_address(b, table, i) + x * (spec.stride[1] * self._pixel)
                    return lambda j: corner + channel + columns[j] * self._pixel

                second.emit_strip(
                    b, locate, second_weights, output.at(row * width + x), second.pixels_from(b, x)
                )
