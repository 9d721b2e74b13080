"""Iterators that wrap others."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from mxnet._expect import expect
from mxnet.io._base import BatchHolder, DataBatch, DataDesc, described
from remx.core.errors import MXNetError


def _next_or_none(source: Any) -> Any:
    try:
        return source.next()
    except StopIteration:
        return None


class ResizeIter(BatchHolder):
    """Makes each pass `size` batches long, restarting `data_iter` whenever it runs out.

    Without `reset_internal`, a pass goes on where the one before stopped.
    """

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal, self.cur = data_iter, size, reset_internal, 0
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur >= self.size:
            return False
        if (batch := _next_or_none(self.data_iter)) is None:
            self.data_iter.reset()
            if (batch := _next_or_none(self.data_iter)) is None:
                raise MXNetError("ResizeIter: the iterator it wraps has no batches")
        self.current_batch, self.cur = batch, self.cur + 1
        return True


class PrefetchingIter(BatchHolder):
    """Reads one batch ahead of each of `iters` in a thread, and joins their batches into one.

    `rename_data` and `rename_label` hold a dict from old to new names for each iterator. An error in a
    thread is raised where its batch is asked for.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[Mapping[str, str]] | None = None,
        rename_label: Sequence[Mapping[str, str]] | None = None,
    ) -> None:
        self.iters = iters if isinstance(iters, list) else [iters]
        self.n_iter, self.rename_data, self.rename_label = len(self.iters), rename_data, rename_label
        expect(self.n_iter > 0, "PrefetchingIter needs at least one iterator")
        super().__init__(self.provide_data[0].shape[0])
        self._threads = ThreadPoolExecutor(self.n_iter, "prefetch")
        self._pending = self._request()

    def _request(self) -> list[Future[Any]]:
        return [self._threads.submit(_next_or_none, source) for source in self.iters]

    def _joined(self, role: str, renamings: Sequence[Mapping[str, str]] | None) -> list[DataDesc]:
        return [
            DataDesc(renamings[i][item.name] if renamings else item.name, item.shape, item.dtype, item.layout)
            for i, source in enumerate(self.iters)
            for item in described(getattr(source, role))
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._joined("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._joined("provide_label", self.rename_label)

    def reset(self) -> None:
        wait(self._pending)
        for source in self.iters:
            source.reset()
        self._pending = self._request()

    def iter_next(self) -> bool:
        batches = [future.result() for future in self._pending]
        if all(batch is None for batch in batches):
            return False
        first = batches[0]
        expect(
            all(batch is not None and batch.pad == first.pad for batch in batches),
            "PrefetchingIter: the iterators have different numbers of examples",
        )
        data = [array for batch in batches for array in batch.data]
        label = [array for batch in batches for array in batch.label or ()]
        self.current_batch = DataBatch(data, label, first.pad, first.index, first.bucket_key)
        if self.n_iter == 1 and not (self.rename_data or self.rename_label):
            self.current_batch.provide_data = first.provide_data
            self.current_batch.provide_label = first.provide_label
        self._pending = self._request()
        return True
