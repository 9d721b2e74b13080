"""`DataLoader`: batches from a data set, made in this process, in threads or in worker processes."""

import contextlib
import multiprocessing
import pickle
import weakref
from collections.abc import Callable, Iterator
from multiprocessing.pool import ThreadPool
from multiprocessing.reduction import ForkingPickler as ForkingPickler
from typing import Any, Self

import numpy as np

from remx.core.errors import InvalidValueError

from ... import autograd
from ... import ndarray as nd
from ...base import MXNetError
from ...context import Context, cpu, cpu_pinned
from ...util import is_np_array, is_np_shape, set_np
from .._tensors import in_current_mode, operators
from ._queues import ConnectionWrapper as ConnectionWrapper
from ._queues import Queue as Queue
from ._queues import SimpleQueue as SimpleQueue
from ._transport import rebuild_ndarray as rebuild_ndarray
from ._transport import rebuild_np_ndarray as rebuild_np_ndarray
from ._transport import reduce_ndarray as reduce_ndarray
from ._transport import reduce_np_ndarray as reduce_np_ndarray
from ._workers import ProcessPool
from .sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader"]

Batchify = Callable[[list[Any]], Any]

_worker_dataset: Any = None  # set in worker processes only


class WorkerTimeoutError(MXNetError, multiprocessing.TimeoutError):
    """A batch took longer than the loader's `timeout`."""


def default_batchify_fn(data: Any) -> Any:
    """Stack samples along a new first axis, in their own dtype. Tuples give a list with a batch per field."""
    first = data[0]
    if isinstance(first, tuple):
        if any(len(sample) != len(first) for sample in data):
            raise InvalidValueError("DataLoader: the samples of a batch differ in their number of fields")
        return [default_batchify_fn(field) for field in zip(*data)]
    if isinstance(first, nd.NDArray):
        return operators(nd).stack(*data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise InvalidValueError(
            f"DataLoader: cannot stack the samples; pass a batchify_fn: {error}"
        ) from error
    return in_current_mode(nd.array(values, dtype=values.dtype))


def default_mp_batchify_fn(data: Any) -> Any:
    """As `default_batchify_fn`: any array can leave a worker, whatever its context."""
    return default_batchify_fn(data)


def _as_in_context(data: Any, ctx: Context) -> Any:
    """The arrays in nested lists and tuples, on `ctx`."""
    if isinstance(data, list | tuple):
        return [_as_in_context(item, ctx) for item in data]
    return data.as_in_context(ctx) if isinstance(data, nd.NDArray) else data


def _worker_initializer(dataset: Any, active_shape: bool, active_array: bool) -> None:
    global _worker_dataset
    _worker_dataset = dataset
    set_np(active_shape, active_array)
    autograd.set_recording(False)


def _thread_worker_fn(samples: Any, batchify_fn: Batchify, dataset: Any) -> Any:
    try:
        return batchify_fn([dataset[index] for index in samples])
    except StopIteration as error:  # it would pass for the end of the epoch
        raise MXNetError("DataLoader: the data set or batchify_fn raised StopIteration") from error


def _worker_fn(samples: Any, batchify_fn: Batchify, dataset: Any = None) -> Any:
    return _thread_worker_fn(samples, batchify_fn, _worker_dataset)


class _MultiWorkerIter:
    """One pass over `batch_sampler` on a pool, `prefetch` batches ahead.

    GluonCV derives from it, with a `multiprocessing.Pool` whose `worker_fn` returns pickled batches.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Batchify,
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., Any] = _worker_fn,
        prefetch: int = 0,
        dataset: Any = None,
        data_loader: Any = None,
        timeout: float | None = 120,
    ) -> None:
        self._worker_pool, self._worker_fn, self._batchify_fn = worker_pool, worker_fn, batchify_fn
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._dataset, self._timeout = dataset, timeout
        self._data_loader = data_loader  # its workers stop when it is collected
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def _push_next(self) -> None:
        if (samples := next(self._iter, None)) is not None:
            task = samples, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, task)
            self._sent_idx += 1

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        number, self._rcvd_idx = self._rcvd_idx, self._rcvd_idx + 1
        own_pool = isinstance(self._worker_pool, ProcessPool)
        try:
            batch = self._data_buffer.pop(number).get(self._timeout)
        except multiprocessing.TimeoutError:
            if own_pool:
                self._worker_pool.terminate()
            raise WorkerTimeoutError(
                f"DataLoader: batch {number} took over {self._timeout} s. If that is usual, raise timeout."
            ) from None
        if not own_pool and self._dataset is None and isinstance(batch, bytes):
            batch = pickle.loads(batch)
        return _as_in_context(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch

    def next(self) -> Any:
        return next(self)


class DataLoader:
    """Iterates over `dataset` in batches.

    Give `batch_size`, with `shuffle` or a `sampler` and `last_batch` as for `BatchSampler`, or else a
    `batch_sampler`. `batchify_fn` turns a list of samples into a batch.

    `num_workers` processes, or threads with `thread_pool`, work up to `prefetch` batches ahead (by default
    two each) and have `timeout` seconds for each. Processes start by `multiprocessing`'s current method, and
    have random streams of their own. With `auto_reload`, the next pass is begun before it is asked for.
    `try_nopython` chose MXNet 2.0's loader in C++, which gave the same batches; here it changes nothing.

    >>> for images, labels in DataLoader(dataset, batch_size=32, shuffle=True, num_workers=4): ...
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Batchify | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        auto_reload: bool = False,
        try_nopython: bool | None = None,
    ) -> None:
        if timeout is not None and timeout <= 0:
            raise InvalidValueError(f"DataLoader: timeout must be positive, got {timeout}.")
        if batch_sampler is not None:
            if shuffle or any(given is not None for given in (batch_size, sampler, last_batch)):
                raise InvalidValueError(
                    "DataLoader: batch_sampler replaces batch_size, shuffle, sampler and last_batch."
                )
        elif batch_size is None:
            raise InvalidValueError("DataLoader: give either batch_size or batch_sampler.")
        elif shuffle and sampler is not None:
            raise InvalidValueError("DataLoader: give either shuffle or sampler, not both.")
        else:
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._num_workers, self._thread_pool, self._timeout = max(num_workers, 0), thread_pool, timeout
        self._prefetch = 2 * self._num_workers if prefetch is None else max(int(prefetch), 0)
        self._auto_reload = auto_reload
        self._worker_pool: Any = None
        self._begun: _MultiWorkerIter | None = None
        if self._num_workers:
            self._start_workers()
        if auto_reload:
            self.refresh()

    def _start_workers(self) -> None:
        mode = is_np_shape(), is_np_array()
        if self._thread_pool:
            self._worker_pool = ThreadPool(self._num_workers, set_np, mode)
            weakref.finalize(self, self._worker_pool.terminate)
        else:
            self._worker_pool = ProcessPool(self._num_workers, _worker_initializer, (self._dataset, *mode))

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if not self._num_workers:
            return self._load_here()
        batches, self._begun = self._begin() if self._begun is None else self._begun, None
        batches._data_loader = self
        return self._reloading(batches) if self._auto_reload else batches

    def _load_here(self) -> Iterator[Any]:
        for samples in self._batch_sampler:
            batch = _thread_worker_fn(samples, self._batchify_fn, self._dataset)
            yield _as_in_context(batch, cpu_pinned(self._pin_device_id)) if self._pin_memory else batch

    def _reloading(self, batches: Iterator[Any]) -> Iterator[Any]:
        yield from batches
        self.refresh()

    def _begin(self) -> _MultiWorkerIter:
        if not self._thread_pool and not self._worker_pool.usable:
            self._start_workers()
        return _MultiWorkerIter(
            self._worker_pool,
            self._batchify_fn,
            self._batch_sampler,
            self._pin_memory,
            self._pin_device_id,
            _thread_worker_fn if self._thread_pool else _worker_fn,
            self._prefetch,
            self._dataset if self._thread_pool else None,
            timeout=self._timeout,
        )

    def refresh(self) -> None:
        """Have the workers, if there are any, begin the next pass now."""
        self._begun = self._begin() if self._num_workers else None

    def clean(self) -> None:
        """Drop the batches of a pass that was begun ahead of time."""
        self._begun = None


class DataLoaderV1(DataLoader):
    """The loader of MXNet 1.3, whose arguments are the first ten of `DataLoader`."""


def worker_loop_v1(dataset: Any, key_queue: Any, data_queue: Any, batchify_fn: Batchify) -> None:
    """For a loader of your own: answer each `(number, samples)` with `(number, batch)`, until one is None."""
    while (task := key_queue.get())[0] is not None:
        data_queue.put((task[0], _thread_worker_fn(task[1], batchify_fn, dataset)))


def fetcher_loop_v1(
    data_queue: Any,
    data_buffer: dict[int, Any],
    pin_memory: bool = False,
    pin_device_id: int = 0,
    data_buffer_lock: Any = None,
) -> None:
    """File the answers of `worker_loop_v1` under their numbers in `data_buffer`, until a number is None."""
    while (answer := data_queue.get())[0] is not None:
        batch = _as_in_context(answer[1], cpu_pinned(pin_device_id) if pin_memory else cpu())
        with data_buffer_lock or contextlib.nullcontext():
            data_buffer[answer[0]] = batch
