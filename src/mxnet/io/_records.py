"""Batches from a record file, decoded ahead of time by several threads."""

import os
import random
import weakref
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from mxnet import ndarray as nd
from mxnet.context import Context, cpu
from mxnet.image._functions import styled
from mxnet.io._base import DataBatch, DataDesc, MXDataIter
from mxnet.io._options import literal
from mxnet.ndarray import NDArray
from mxnet.ndarray._exchange import from_numpy
from remx.core.errors import MXNetError, blame, require
from remx.formats import listings, recordio

# Each task has its own random stream, so that batches do not depend on the number of threads.
_IMAGES_PER_TASK = 8


class Pipeline(Protocol):
    """Turns one record into a row of a batch's data and a row of its labels."""

    @property
    def data_shape(self) -> tuple[int, ...]: ...

    @property
    def label_size(self) -> int: ...

    def write(
        self, encoded: bytes, labels: np.ndarray, data: np.ndarray, label: np.ndarray, draws: random.Random
    ) -> None: ...


class Records:
    """The images and labels of a record file. A list file replaces the labels."""

    def __init__(self, path: Any, index_path: Any, list_path: Any) -> None:
        self.reader = recordio.Reader(path)
        self.offsets = sorted(listings.read_index(index_path)[1]) if index_path else [*self.reader.offsets()]
        self._listed = (
            {key: labels for key, labels, _ in listings.read_list(list_path)} if list_path else None
        )

    def read(self, offset: int) -> tuple[int, np.ndarray, bytes]:
        """The id, labels and image file at `offset`."""
        record, _ = self.reader.record(offset)
        try:
            header, encoded = recordio.unpack(record)
            labels = header.label if self._listed is None else self._listed.get(header.id)
            require(labels is not None, f"path_imglist has no entry {header.id}")
        except MXNetError as error:
            raise self.blame(offset, error) from error
        return header.id, np.array(labels, "float32", ndmin=1), encoded

    def __iter__(self) -> Iterator[tuple[int, np.ndarray, bytes]]:
        return map(self.read, self.offsets)

    def blame(self, offset: int, error: MXNetError) -> MXNetError:
        """`error`, with the file and the record before its message."""
        return blame(f"{self.reader.name}, record at byte {offset}", error)


def with_mean_image(pipeline: Any, path: Any, records: Records) -> Any:
    """`pipeline` with the mean in the file `path`, which is made from `records` if it does not exist."""
    if not path or not records.offsets:
        return pipeline
    if not os.path.exists(path):
        total, draws = np.zeros(pipeline.data_shape), random.Random(0)
        for offset, (_, _, encoded) in zip(records.offsets, records):
            try:
                total += pipeline.augmented(encoded, draws)
            except MXNetError as error:
                raise records.blame(offset, error) from error
        nd.save(os.fspath(path), {"mean_img": nd.array(total / len(records.offsets), cpu())})
    saved = nd.load(os.fspath(path))
    arrays = list(saved.values() if isinstance(saved, dict) else saved)
    shapes = [array.shape for array in arrays]
    require(
        shapes == [pipeline.data_shape],
        f"{path}: mean_img must hold one array of shape {pipeline.data_shape}, but holds {shapes}",
    )
    return replace(pipeline, mean_image=arrays[0].asnumpy().astype("float32"))


@dataclass(frozen=True)
class _Batch:
    data: np.ndarray
    label: np.ndarray
    index: np.ndarray
    tasks: list[Future[None]]


@dataclass(frozen=True)
class _Source:
    """What the threads need. They hold no reference to the iterator, which stops them when it is dropped."""

    records: Records
    pipeline: Pipeline

    def fill(self, batch: _Batch, first: int, offsets: list[int], seed: int) -> None:
        draws = random.Random(seed)
        for row, offset in enumerate(offsets, first):
            batch.index[row], labels, encoded = self.records.read(offset)
            try:
                self.pipeline.write(encoded, labels, batch.data[row], batch.label[row], draws)
            except MXNetError as error:
                raise self.records.blame(offset, error) from error


class RecordIter(MXDataIter):
    """Serves what `pipeline` makes of `records`. `ImageRecordIter` describes the options."""

    def __init__(
        self,
        records: Records,
        pipeline: Pipeline,
        context: Context,
        *,
        batch_size: int,
        dtype: np.dtype,
        shuffle: bool,
        seed: int,
        seed_aug: int | None,
        num_parts: int,
        part_index: int,
        round_batch: bool,
        preprocess_threads: int,
        prefetch_buffer: int,
        data_name: str,
        label_name: str,
    ) -> None:
        batch_size, num_parts, part_index = map(literal, (batch_size, num_parts, part_index))
        shuffle, seed, seed_aug, round_batch = map(literal, (shuffle, seed, seed_aug, round_batch))
        preprocess_threads, prefetch_buffer = map(literal, (preprocess_threads, prefetch_buffer))
        super().__init__(batch_size)
        kind = type(self).__name__
        require(batch_size > 0, f"{kind}: batch_size must be positive")
        require(preprocess_threads > 0, f"{kind}: preprocess_threads must be positive")
        require(0 <= part_index < num_parts, f"{kind}: there is no part {part_index} among {num_parts}")
        share = -(-len(records.offsets) // num_parts)
        self._offsets = np.array(records.offsets[part_index * share :][:share], "int64")
        require(self._offsets.size, f"{kind}: part {part_index} of {records.reader.name} holds no records")
        self._source = _Source(records, pipeline)

        label_shape = (batch_size, pipeline.label_size) if pipeline.label_size > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *pipeline.data_shape), dtype.type)]
        self.provide_label = [DataDesc(label_name, label_shape, np.float32)]
        self._round_batch, self._context = round_batch, context
        self._shuffler = np.random.default_rng(seed % 2**64) if shuffle else None
        self._seeds = random.Random(seed if seed_aug is None else seed_aug)
        self._thread_count, self._ahead = preprocess_threads, max(prefetch_buffer, 1)
        self._owner: int | None = None
        self._pending: deque[_Batch] = deque()
        self._begin(self._new_order())

    def _new_order(self) -> np.ndarray:
        return self._offsets if self._shuffler is None else self._shuffler.permutation(self._offsets)

    def _begin(self, order: np.ndarray) -> None:
        """Plan a pass over `order`, with its last batch completed from the start of the following one."""
        self._pad = -len(order) % self.batch_size
        self._following = self._new_order()
        self._plan = np.append(order, np.resize(self._following, self._pad)).reshape(-1, self.batch_size)
        self._seed, self._served = self._seeds.getrandbits(32), 0
        if self._owner == os.getpid():
            for task in (task for batch in self._pending for task in batch.tasks):
                task.cancel()
        self._pending.clear()
        self._work_ahead()

    def _work_ahead(self) -> None:
        if self._owner != os.getpid():  # threads do not survive a fork
            self._owner = os.getpid()
            self._pending.clear()
            self._threads = ThreadPoolExecutor(self._thread_count, type(self).__name__)
            weakref.finalize(self, self._threads.shutdown, wait=False, cancel_futures=True)
        last = min(self._served + self._ahead, len(self._plan))
        for number in range(self._served + len(self._pending), last):
            data = np.empty(self.provide_data[0].shape, self.provide_data[0].dtype)
            labels = np.empty((self.batch_size, self._source.pipeline.label_size), "float32")
            batch = _Batch(data, labels, np.empty(self.batch_size, "uint64"), [])
            for first in range(0, self.batch_size, _IMAGES_PER_TASK):
                offsets = self._plan[number, first : first + _IMAGES_PER_TASK].tolist()
                seed = (self._seed << 64) + number * self.batch_size + first
                batch.tasks.append(self._threads.submit(self._source.fill, batch, first, offsets, seed))
            self._pending.append(batch)

    def reset(self) -> None:
        """Begin a new pass."""
        wrapped = self._round_batch and self._served == len(self._plan)
        self._begin(self._following[self._pad % len(self._offsets) if wrapped else 0 :])

    def _array(self, values: np.ndarray) -> NDArray:
        array = from_numpy(values)
        array._context = self._context  # both contexts are host memory, so nothing needs copying
        return styled(array)

    def iter_next(self) -> bool:
        if self._served == len(self._plan):
            return False
        self._work_ahead()
        batch = self._pending.popleft()
        self._served += 1
        self._work_ahead()
        for task in batch.tasks:
            task.result()
        self.current_batch = DataBatch(
            [self._array(batch.data)],
            [self._array(batch.label.reshape(self.provide_label[0].shape))],
            pad=self._pad if self._served == len(self._plan) else 0,
            index=batch.index,
        )
        return True
