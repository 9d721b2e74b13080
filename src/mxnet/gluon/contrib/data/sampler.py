"""Further samplers."""

from collections.abc import Iterator

from ...._expect import expect
from ...data.sampler import Sampler

__all__ = ["IntervalSampler"]


class IntervalSampler(Sampler):
    """Every `interval`-th index below `length`: from 0 and then, with `rollover`, from 1, 2 and so on."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        expect(0 < interval <= length, f"interval must be from 1 to the length, {length}, got {interval}.")
        self._length, self._interval, self._rollover = length, interval, rollover

    def _passes(self) -> list[range]:
        starts = range(self._interval) if self._rollover else [0]
        return [range(start, self._length, self._interval) for start in starts]

    def __iter__(self) -> Iterator[int]:
        return (index for indices in self._passes() for index in indices)

    def __len__(self) -> int:
        return sum(map(len, self._passes()))
