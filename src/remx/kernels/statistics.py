"""Sums over the rows of channels-last arrays, as batch normalization and its gradient need them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from remx.kernels import formula
from remx.kernels.blocks import block_count, each_block, one_block
from remx.kernels.builder import Builder
from remx.kernels.kernel import Kernel, require, require_strides
from remx.kernels.values import Index, Pointer, Type, Value
from remx.scalar.expr import Expr, inputs_used

_MOST_SEGMENTS = 64
_SHORTEST_SEGMENT = 64
# This many rows go through all the channels together, so that memory is read nearly in order.
_BAND_ROWS = 8
_LINE_DOUBLES = 8


@dataclass(frozen=True, eq=False)
class ChannelSums(Kernel):
    """For each channel, sums each of `terms` over the rows, and writes each of `results`. All is in float64.

    The arguments are the inputs, whose rows are `strides` apart, and then a vector for each result. An input
    with a stride of 0 is one row. A term reads the inputs. A result reads their first rows, then the sums.
    """

    terms: tuple[Expr, ...]
    results: tuple[Expr, ...]
    rows: int
    channels: int
    strides: tuple[int, ...]

    def __post_init__(self) -> None:
        require(self, min(self.rows, self.channels) > 0, "has an empty axis")
        require_strides(self, self.channels, *filter(None, self.strides))
        inputs = len(self.strides)
        for exprs, count in ((self.terms, inputs), (self.results, inputs + len(self.terms))):
            require(self, all(i < count for i in inputs_used(exprs)), "lacks an input that it reads")

    @property
    def name(self) -> str:
        return f"channel sums {self.rows}x{self.channels}"

    @property
    def arguments(self) -> tuple[str, ...]:
        return ("float32",) * (len(self.strides) + len(self.results))

    @property
    def work(self) -> int:
        return self.rows * block_count(self.channels, self._type.lanes) * (formula.cost(self.terms) // 2 + 2)

    @property
    def _type(self) -> Type:
        return Type("float64", self.target.vector_bytes // 8)

    @property
    def _segment(self) -> int:
        """The rows in one task. That does not depend on the threads, so neither do the bits."""
        rows = max(block_count(self.rows, _MOST_SEGMENTS), _SHORTEST_SEGMENT)
        return block_count(rows, _BAND_ROWS) * _BAND_ROWS

    @property
    def _segments(self) -> int:
        return block_count(self.rows, self._segment)

    @property
    def _line(self) -> int:
        """The doubles that hold one term's sums for one segment."""
        return block_count(self.channels, _LINE_DOUBLES) * _LINE_DOUBLES

    def scratch_bytes(self, threads: int) -> int:
        return 8 * self._segments * len(self.terms) * self._line

    def emit(self, b: Builder, *pointers: Pointer) -> None:
        inputs, outputs = pointers[: len(self.strides)], pointers[len(self.strides) :]
        type, partial, per_segment = self._type, b.scratch.view("float64"), len(self.terms) * self._line
        with b.loop(*b.share(self._segments)) as segment:
            sums = partial + segment * per_segment
            with b.loop(0, per_segment, type.lanes) as i:
                b.store(sums + i, b.zeros("float64"))
            stop = b.minimum((segment + 1) * self._segment, self.rows)
            whole = stop - stop % _BAND_ROWS
            with b.loop(segment * self._segment, whole, _BAND_ROWS) as row:
                self._add(b, inputs, row, _BAND_ROWS, sums)
            if self.rows % _BAND_ROWS:
                with b.loop(whole, stop) as row:
                    self._add(b, inputs, row, 1, sums)
        b.barrier()

        def finish(channel: Index, count: int) -> None:
            totals = [b.variable(b.zeros("float64")) for _ in self.terms]
            with b.loop(self._segments) as segment:
                for term, total in enumerate(totals):
                    total.value += b.load(partial + segment * per_segment + term * self._line + channel)
            values = [self._load(b, pointer + channel, count) for pointer in inputs]
            results = formula.render(b, self.results, [*values, *(total.value for total in totals)], type)
            for output, result in zip(outputs, results):
                b.store(output + channel, result, count)

        with b.loop(*b.share(block_count(self.channels, type.lanes))) as vector:
            one_block(b, vector, self.channels, type.lanes, finish)

    def _load(self, b: Builder, address: Pointer, count: int) -> Value:
        return b.load(address, count, lanes=self._type.lanes).to("float64")

    def _add(self, b: Builder, inputs: Sequence[Pointer], row: Value, rows: int, sums: Pointer) -> None:
        """Add the terms of some `rows` to `sums`."""
        used = inputs_used(self.terms)

        def vector(channel: Index, count: int) -> None:
            starts = {k: inputs[k] + row * self.strides[k] for k in used}
            steady = {k: self._load(b, starts[k] + channel, count) for k in used if not self.strides[k]}
            moving = [k for k in used if self.strides[k]]
            for k in moving:  # the next band, in the order of its memory
                for line in range(0, rows * count, 16):
                    b.prefetch(starts[k] + channel * rows + (2 * rows * self.strides[k] + line), level=2)
            totals = [b.load(sums + term * self._line + channel) for term in range(len(self.terms))]
            for i in range(rows):
                values = {k: self._load(b, starts[k] + channel + i * self.strides[k], count) for k in moving}
                terms = formula.render(b, self.terms, steady | values, self._type)
                totals = [total + term for total, term in zip(totals, terms)]
            for term, total in enumerate(totals):
                b.store(sums + term * self._line + channel, total)

        each_block(b, self.channels, self._type.lanes, vector)
