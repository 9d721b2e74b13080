"""Pooling of channels-first images, for eager calls. One kernel serves every size of image."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce

from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Pointer, Value

WIDEST = 1024  # the padded row, which is kept on the stack
LARGEST_STEP = 8  # of a window's width and its stride, for which the code is unrolled


@dataclass(frozen=True, eq=False)
class PlanePool(Kernel):
    """The maximum or the sum of each window. One that holds no data gives -inf or 0.

    The arguments are nine int64, the contiguous input and the output. The numbers are the planes, their
    height and width, the output's height and width, the window's height, its stride downwards, and the
    padding above and to the left. A row, padded as far as any window reaches, is at most `WIDEST`.
    """

    dtype: str
    is_max: bool
    window_width: int
    stride: int

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("int64", self.dtype, self.dtype)

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, x, out = pointers
        planes, height, width, new_height, new_width, window_height, step, above, left = (
            b.load(sizes + i, lanes=1) for i in range(9)
        )
        lanes, nothing = b.lanes_of(self.dtype), -math.inf if self.is_max else 0
        combine, blank = b.maximum if self.is_max else Value.__add__, b.constant(nothing, self.dtype)
        # A window's rows are first combined into one line, whose margins stay blank.
        room = WIDEST + (self.stride + 1) * lanes
        line = b.stack(room, self.dtype)
        with b.loop(0, room, lanes) as i:
            b.store(line + i, blank)

        with b.loop(*b.share(planes * new_height)) as task:
            plane, top = x + task // new_height * height * width, task % new_height * step - above
            with b.loop(0, width, lanes) as i:
                total = b.variable(blank)
                with b.loop(b.maximum(top, 0), b.minimum(top + window_height, height)) as row:
                    total.value = combine(
                        total.value, b.load(plane + row * width + i, width - i, fill=nothing)
                    )
                b.store(line + left + i, total.value)
            with b.loop(0, new_width, lanes) as i:
                taps = [
                    b.load(line + i * self.stride + tap, lanes=lanes * self.stride)
                    for tap in range(self.window_width)
                ]
                result = b.shuffle(reduce(combine, taps), range(0, lanes * self.stride, self.stride))
                b.store(out + task * new_width + i, result, new_width - i)
