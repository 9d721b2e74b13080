"""Samplers: the order in which a data set is visited."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError

__all__ = ["BatchSampler", "FilterSampler", "RandomSampler", "Sampler", "SequentialSampler"]


class Sampler:
    """An iterable of indices. Subclasses define `__iter__` and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")


class SequentialSampler(Sampler):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length, self._start = length, start

    def __iter__(self) -> Iterator[int]:
        yield from range(self._start, self._start + len(self))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """The indices below `length`, in a new order on each pass. `numpy.random.seed` fixes the orders."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(self._length))

    def __len__(self) -> int:
        return self._length


class FilterSampler(Sampler):
    """The indices of the samples of `dataset` for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        yield from self._indices

    def __len__(self) -> int:
        return len(self._indices)


class BatchSampler(Sampler):
    """The indices of `sampler` in lists of `batch_size`.

    `last_batch` says what becomes of a shorter rest: "keep", "discard", or "rollover" into the next pass.
    """

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        if last_batch not in ("keep", "discard", "rollover"):
            raise InvalidValueError(f"last_batch is 'keep', 'discard' or 'rollover', got {last_batch!r}.")
        if batch_size < 1 or batch_size % 1:
            raise InvalidValueError(f"batch_size must be a positive whole number, got {batch_size!r}.")
        self._sampler, self._batch_size, self._last_batch = sampler, int(batch_size), last_batch
        self._prev: list[Any] = []

    def __iter__(self) -> Iterator[list[Any]]:
        gathered, self._prev = self._prev, []
        for index in self._sampler:
            gathered.append(index)
            if len(gathered) == self._batch_size:
                yield gathered
                gathered = []
        if self._last_batch == "rollover":
            self._prev = gathered
        elif gathered and self._last_batch == "keep":
            yield gathered

    def __len__(self) -> int:
        full, rest = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return full + (rest > 0 and self._last_batch == "keep")
