"""One draw from each row of weights, of any length, so that eager calls compile once."""

from __future__ import annotations

from dataclasses import dataclass

from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel
from remx.kernels.values import Pointer, Value


@dataclass(frozen=True, eq=False)
class Categorical(Kernel):
    """For each row, the last positive weight at whose start the running sum is within `point * total`.

    The arguments are two int64 (rows, width), the weights, a point in [0, 1) for each row, and the positions.
    A row with a negative weight, or whose total is 0 or not finite, gets -1.
    """

    arguments = ("int64", "float32", "float64", "int64")

    @property
    def work(self) -> int:
        return 1 << 20

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        sizes, weights, points, out = pointers
        rows, width = b.load(sizes, lanes=1), b.load(sizes + 1, lanes=1)
        with b.loop(*b.share(rows)) as row:
            x = weights + row * width

            def block(start: Value) -> Value:
                return b.load(x + start, b.minimum(width - start, b.lanes)).to("float64")

            totals, negative = b.variable(b.zeros("float64", b.lanes)), b.variable(b.zeros("bool", b.lanes))
            with b.loop(0, width, b.lanes) as start:
                totals.value += (values := block(start))
                negative.value |= values < 0
            total = b.sum(totals.value)
            target = b.load(points + row, lanes=1) * total
            chosen, before = b.variable(0), b.variable(b.constant(0, "float64", 1))

            def scan(first: Value, last: Value, step: int) -> None:
                running = b.variable(before.value)
                with b.loop(first, last, step) as start:
                    weight = b.sum(block(start)) if step > 1 else b.load(x + start, lanes=1).to("float64")
                    reached = (weight > 0) & (running.value <= target)
                    chosen.value = b.select(reached, start, chosen.value)
                    before.value = b.select(reached, running.value, before.value)
                    running.value += weight

            scan(b.value(0), width, b.lanes)
            scan(chosen.value, b.minimum(chosen.value + b.lanes, width), 1)
            usable = (total > 0) & (total < float("inf")) & ~b.any(negative.value)
            b.store(out + row, b.select(usable, chosen.value, -1))
