"""Ways to turn a list of samples into a batch, for a DataLoader's `batchify_fn`.

>>> batchify = Group(Pad(val=0), Stack())
>>> tokens, labels = batchify([([4, 7, 1], 0), ([5], 1)])
>>> tokens.shape
(2, 3)

`use_shared_mem` is accepted and changes nothing: any array can leave a worker.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ndarray as nd
from ..._expect import expect
from .._tensors import Tensor, in_current_mode
from .dataloader import default_batchify_fn

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]


def _array(values: np.ndarray) -> Tensor:
    return in_current_mode(nd.array(values, dtype=values.dtype))


class Stack:
    """Stacks samples of one shape along a new first axis. Tuples and lists give a batch for each field."""

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        if not isinstance(data[0], list | tuple):
            return default_batchify_fn(data)
        expect(len(set(map(len, data))) == 1, "Stack: the samples differ in their number of fields")
        return [self(field) for field in zip(*data)]


class Pad:
    """Stacks samples after filling each axis with `val` to the greatest length, rounded up to `round_to`."""

    def __init__(
        self,
        val: float | None = None,
        dtype: Any = None,
        round_to: int | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        expect(round_to is None or round_to > 0, f"Pad: round_to must be positive, got {round_to}")
        self._pad_val, self._dtype, self._round_to = val or 0, dtype, round_to or 1

    def __call__(self, data: Sequence[Any]) -> Tensor:
        samples = list(map(np.asarray, data))
        ranks = {sample.ndim for sample in samples}
        expect(len(ranks) == 1, f"Pad: the samples must have one number of axes, but have {sorted(ranks)}")
        longest = map(max, zip(*(sample.shape for sample in samples)))
        shape = [length + -length % self._round_to for length in longest]
        # An empty list has no dtype of its own.
        dtype = self._dtype or np.result_type(*({x.dtype for x in samples if x.size} or {samples[0].dtype}))
        batch = np.full((len(samples), *shape), self._pad_val, dtype)
        for row, sample in enumerate(samples):
            batch[row, ...][tuple(slice(length) for length in sample.shape)] = sample
        return _array(batch)


class Append:
    """Gives a list with an array for each sample. With `expand`, each gets a new axis at `batch_axis`."""

    def __init__(self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False) -> None:
        self._new_axes = (batch_axis,) if expand else ()

    def __call__(self, data: Sequence[Any]) -> list[Tensor]:
        return [_array(np.expand_dims(np.asarray(sample), self._new_axes)) for sample in data]


class Group:
    """Applies one function to each field of the samples. They are given as arguments, or as one list."""

    def __init__(self, fn: Any, *args: Callable[[Any], Any]) -> None:
        self._fn = (*fn, *args) if isinstance(fn, list | tuple) else (fn, *args)
        expect(all(map(callable, self._fn)), f"Group: expected functions, got {self._fn}")

    def __call__(self, data: Sequence[Sequence[Any]]) -> tuple[Any, ...]:
        expect(
            all(len(sample) == len(self._fn) for sample in data),
            f"Group: every sample must have {len(self._fn)} fields, one for each function",
        )
        return tuple(function(list(field)) for function, field in zip(self._fn, zip(*data)))


class AsList:
    """Leaves the samples as they are, in a list: for text and other things that are no arrays."""

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return list(data)
