"""`ImageRecordIter`: batches from a record file, decoded ahead of time by several threads."""

import os
import random
import warnings
import weakref
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxnet.context import cpu, cpu_pinned
from mxnet.image._functions import _styled
from mxnet.image._record_pipeline import UNSUPPORTED, Pipeline
from mxnet.io._base import DataBatch, DataDesc, MXDataIter
from mxnet.ndarray import NDArray
from mxnet.ndarray._exchange import from_numpy
from remx.core.errors import MXNetError, blame, require
from remx.formats import recordio

__all__ = ["ImageRecordIter", "ImageRecordUInt8Iter"]

# Each task has its own random stream, so that batches do not depend on the number of threads.
_IMAGES_PER_TASK = 8
# These tune MXNet's logging, memory and approximate shuffling, and have no counterpart here.
_HINTS = ("verbose", "device_id", "shuffle_chunk_size", "shuffle_chunk_seed")


@dataclass(frozen=True)
class _Batch:
    data: np.ndarray
    label: np.ndarray
    index: np.ndarray
    tasks: list[Future[None]]


@dataclass(frozen=True)
class _Source:
    """What the threads need. They hold no reference to the iterator, which stops them when it is dropped."""

    reader: recordio.Reader
    pipeline: Pipeline
    listed: dict[int, list[float]] | None

    def fill(self, batch: _Batch, first: int, offsets: list[int], seed: int) -> None:
        draws = random.Random(seed)
        for row, offset in enumerate(offsets, first):
            record, _ = self.reader.record(offset)
            try:
                header, encoded = recordio.unpack(record)
                given = header.label if self.listed is None else self.listed.get(header.id)
                require(given is not None, f"path_imglist has no entry {header.id}")
                count, width = np.size(given), batch.label.shape[1]  # type: ignore[arg-type]
                require(count == width, f"it has {count} labels, but label_width is {width}")
                batch.label[row], batch.index[row] = given, header.id
                self.pipeline.write(encoded, batch.data[row], draws)
            except MXNetError as error:
                raise blame(f"{self.reader.name}, record at byte {offset}", error) from error


class ImageRecordIter(MXDataIter):
    """Batches of `data_shape`, (channels, height, width), in RGB or grey, from the file `path_imgrec`.

    `preprocess_threads` work `prefetch_buffer` batches ahead. A short last batch is completed with the first
    images; with `round_batch`, the next pass then goes on after those. `path_imglist` replaces the labels.

    Geometry: `resize` (the shorter side), `inter_method`, `pad`, `fill_value`, `rand_crop`, `mirror`,
    `rand_mirror`, `min_crop_size`, `max_crop_size`, and `random_resized_crop` with `min_random_area`,
    `max_random_area`, `min_aspect_ratio` and `max_aspect_ratio`.
    Colours: `brightness`, `contrast`, `saturation`, `pca_noise`, `max_random_contrast`,
    `max_random_illumination`, `scale`, and `mean_r` and `std_r` with their `_g` and `_b` forms.
    """

    def __init__(
        self,
        *,
        path_imgrec: Any,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgidx: Any = "",
        path_imglist: Any = "",
        label_width: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        preprocess_threads: int = 4,
        prefetch_buffer: int = 4,
        dtype: Any = None,
        ctx: str = "gpu",
        data_name: str = "data",
        label_name: str = "softmax_label",
        **options: Any,
    ) -> None:
        super().__init__(batch_size)
        self._dtype = np.dtype(dtype or "float32")
        try:
            require(min(batch_size, label_width) > 0, "batch_size and label_width must be positive")
            require(preprocess_threads > 0, "preprocess_threads must be positive")
            require(0 <= part_index < num_parts, f"there is no part {part_index} among {num_parts}")
            require(
                self._dtype.kind == "f" or self._dtype == "uint8", "dtype must be uint8 or floating-point"
            )
            pipeline = _pipeline(data_shape, options)
        except MXNetError as error:
            raise blame("ImageRecordIter", error) from None
        reader = recordio.Reader(path_imgrec)
        offsets = (
            sorted(at for _, at in recordio.read_index(path_imgidx)) if path_imgidx else [*reader.offsets()]
        )
        share = -(-len(offsets) // num_parts)
        self._offsets = np.array(offsets[part_index * share :][:share], "int64")
        require(self._offsets.size, f"ImageRecordIter: part {part_index} of {reader.name} holds no records")
        listed = (
            {key: labels for key, labels, _ in recordio.read_list(path_imglist)} if path_imglist else None
        )
        self._source = _Source(reader, pipeline, listed)

        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *pipeline.data_shape), self._dtype.type)]
        self.provide_label = [DataDesc(label_name, label_shape, np.float32)]
        self._label_width, self._round_batch = label_width, round_batch
        self._context = cpu() if ctx == "cpu" else cpu_pinned()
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
            self._threads = ThreadPoolExecutor(self._thread_count, "ImageRecordIter")
            weakref.finalize(self, self._threads.shutdown, wait=False, cancel_futures=True)
        for number in range(self._served + len(self._pending), len(self._plan))[
            : self._ahead - len(self._pending)
        ]:
            data = np.empty(self.provide_data[0].shape, self._dtype)
            labels = np.empty((self.batch_size, self._label_width), "float32")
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
        return _styled(array)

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


def ImageRecordUInt8Iter(**options: Any) -> ImageRecordIter:
    """An `ImageRecordIter` of uint8 images, which are not normalised."""
    return ImageRecordIter(**{**options, "dtype": "uint8"})


def _pipeline(data_shape: Sequence[int], options: dict[str, Any]) -> Pipeline:
    known = Pipeline.option_names()
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if name in UNSUPPORTED:
            require(
                value == UNSUPPORTED[name], f"{name} is not supported; use a Gluon DataLoader with transforms"
            )
        elif name not in known and name not in _HINTS:
            warnings.warn(f"ImageRecordIter has no option {name}, and ignores it.", stacklevel=3)
    return Pipeline(tuple(data_shape), **{name: given[name] for name in known if name in given})
