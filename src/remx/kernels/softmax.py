"""Softmax along contiguous rows of any length, so that eager calls compile once and not for each shape."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from remx.kernels import maths
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Pointer, Value

_VECTORS_PER_TILE = 4


@dataclass(frozen=True, eq=False)
class AnySoftmax(Kernel):
    """The softmax of each row, or with `log` its logarithm.

    The arguments are two int64 (rows, width), the input and the output, which must be other memory. A row has
    at least `tile` elements. One with NaN or +inf in it, or with nothing but -inf, gives NaN.
    """

    log: bool

    arguments = ("int64", "float32", "float32")

    @property
    def work(self) -> int:
        return 1 << 20

    @property
    def tile(self) -> int:
        return self.target.lanes * _VECTORS_PER_TILE

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, x, out = pointers
        rows, width = b.load(sizes, lanes=1), b.load(sizes + 1, lanes=1)
        with b.loop(*b.share(rows)) as row:
            self._one_row(b, x + row * width, out + row * width, width)

    def _one_row(self, b: Builder, x: Pointer, out: Pointer, width: Value) -> None:
        offsets = range(0, self.tile, b.lanes)

        def starts(position: Value) -> list[Value]:
            """The last tile of a row overlaps the one before it."""
            return [b.minimum(position, width - self.tile) + offset for offset in offsets]

        # A NaN that this maximum drops still reaches the sum.
        peaks = [b.variable(b.load(x + offset)) for offset in offsets]
        with b.loop(self.tile, width, self.tile) as position:
            for partial, start in zip(peaks, starts(position)):
                value = b.load(x + start)
                partial.value = b.select(partial.value > value, partial.value, value)
        peak = b.max(reduce(b.maximum, [partial.value for partial in peaks]))

        total = b.variable(b.zeros("float64", b.lanes))
        with b.loop(0, width, self.tile) as position:
            terms = b.interleave(
                lambda start: maths.exp_nonpositive(b.load(x + start) - peak), starts(position)
            )
            fresh = []
            for start, term in zip(starts(position), terms):
                if not self.log:
                    b.store(out + start, term)
                fresh.append(b.select(b.first_lanes(position - start), 0.0, term))
            total.value += reduce(Value.__add__, fresh).to("float64")
        whole = b.sum(total.value).to("float32")

        if self.log:
            shift = maths.log(whole)
            with b.loop(0, width, self.tile) as position:
                for start in starts(position):
                    b.store(out + start, b.load(x + start) - peak - shift)
            return
        factor, last = 1 / whole, width - b.lanes
        ending = b.load(out + last)  # read before the vector that overlaps it is scaled
        with b.loop(0, last, b.lanes) as start:
            b.store(out + start, b.load(out + start) * factor)
        b.store(out + last, ending * factor)
