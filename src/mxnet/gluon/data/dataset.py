"""Data sets: anything with a length whose samples can be read by index."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from remx.core.errors import InvalidTypeError
from remx.formats.files import Path, file_name

from ..._expect import expect
from ...ndarray import NDArray
from ...recordio import MXIndexedRecordIO
from .sampler import FilterSampler, Sampler

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """The base of data sets. Subclasses define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define __len__")

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Part `index` of `num_shards` consecutive parts, whose lengths differ by one at most."""
        expect(0 <= index < num_shards, f"There is no shard {index} among {num_shards}.")
        size, longer = divmod(len(self), num_shards)
        start, stop = (part * size + min(part, longer) for part in (index, index + 1))
        return _SampledDataset(self, range(start, stop))

    def take(self, count: int | None) -> Dataset:
        """At most the first `count` samples, or all of them for None."""
        return _SampledDataset(self, range(len(self) if count is None else min(count, len(self))))

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples that one pass of `sampler` names."""
        if not isinstance(sampler, Sampler):
            raise InvalidTypeError(f"Dataset.sample takes a Sampler, got {type(sampler).__name__}.")
        return _SampledDataset(self, list(iter(sampler)))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """`fn` of each sample, with a tuple spread over its arguments: on each read, or now if not `lazy`."""
        view = _LazyTransformDataset(self, fn)
        return view if lazy else SimpleDataset([view[index] for index in range(len(view))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """As `transform`, for the first part of each sample only: the image, say, and not its label."""
        return self.transform(_TransformFirstClosure(fn), lazy)


class SimpleDataset(Dataset):
    """A list or an array as a data set."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class _LazyTransformDataset(SimpleDataset):
    def __init__(self, data: Any, fn: Callable[..., Any]) -> None:
        super().__init__(data)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


class _TransformFirstClosure:
    """A class rather than a closure, so that it can be pickled for worker processes."""

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        self._fn = fn

    def __call__(self, first: Any, *rest: Any) -> Any:
        changed = self._fn(first)
        return (changed, *rest) if rest else changed


class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, indices: Sequence[int]) -> None:
        self._dataset, self._indices = dataset, indices

    def __getitem__(self, idx: Any) -> Any:
        return self._dataset[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)


class ArrayDataset(Dataset):
    """Arrays, lists or data sets of one length, side by side: sample `i` is `(first[i], second[i], ...)`."""

    def __init__(self, *args: Any) -> None:
        lengths = [len(column) for column in args]
        expect(len(set(lengths)) == 1, f"ArrayDataset takes arrays of one length, got the lengths {lengths}.")
        self._length = lengths[0]
        # The elements of a vector become scalars, so that a batch of them is a vector again.
        self._data = [
            item.asnumpy() if isinstance(item, NDArray) and item.ndim == 1 else item for item in args
        ]

    def __getitem__(self, idx: Any) -> Any:
        sample = tuple(column[idx] for column in self._data)
        return sample if len(sample) > 1 else sample[0]

    def __len__(self) -> int:
        return self._length


class RecordFileDataset(Dataset):
    """The records of a .rec file, as bytes. Its .idx file must lie beside it."""

    def __init__(self, filename: Path) -> None:
        self.filename = file_name(filename)
        self.idx_file = f"{os.path.splitext(self.filename)[0]}.idx"
        self._record = MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        records = self._record
        return records.read_idx(records.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)
