"""Batches from arrays in memory."""

from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.io._base import DataDesc, DataIter
from mxnet.io._rows import on_disk, take_rows
from mxnet.io.utils import Named, _getdata_by_idx, _init_data, _slice_along_batch_axis
from mxnet.util import is_np_array
from remx.core.errors import InvalidValueError


class NDArrayIter(DataIter):
    """Cuts `data` and `label` into batches. Each is an array, a list of arrays or a dict of them by name.

    NumPy arrays become float32. `last_batch_handle` decides about examples too few for a batch: "pad" fills
    it from the start, "discard" drops them, and "roll_over" puts them first in the next pass. CSR arrays
    need "discard". With `shuffle`, each pass has a new order, drawn from `numpy.random`.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        self.data, self.label = _init_data(data, False, data_name), _init_data(label, True, label_name)
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self._axis = DataDesc.get_batch_axis(layout)
        expect(self._axis >= 0, f"NDArrayIter: the layout {layout!r} has no batch axis N")
        self.data_list = [source for _, source in self.data + self.label]
        self.num_source, self.num_data = len(self.data_list), self.data_list[0].shape[self._axis]
        self._validate()
        self.idx = np.arange(self.num_data)
        # Arrays in memory are reordered by each shuffle in turn. Those on disk are read in the same order.
        self._order_on_disk = self.idx.copy()
        self._start([])

    def _validate(self) -> None:
        handle = self.last_batch_handle
        if handle not in ("pad", "discard", "roll_over"):
            raise InvalidValueError(f"NDArrayIter: {handle!r} is not 'pad', 'discard' or 'roll_over'")
        if self.batch_size < 1:
            raise InvalidValueError(f"NDArrayIter: batch_size must be positive, but is {self.batch_size}")
        for name, source in self.data + self.label:
            if getattr(source, "stype", None) == "csr" and handle != "discard":
                raise NotImplementedError(f"NDArrayIter: the CSR {name} needs last_batch_handle='discard'")
            if len(source.shape) <= self._axis or source.shape[self._axis] < self.num_data:
                raise InvalidValueError(
                    f"NDArrayIter: {name} has shape {source.shape}, too small for {self.num_data} examples"
                )

    def _described(self, sources: Named) -> list[DataDesc]:
        axis, size = self._axis, self.batch_size
        return [
            DataDesc(name, (*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype, self.layout)
            for name, x in sources
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        return self._described(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        return self._described(self.label)

    def _start(self, carried: list[Any]) -> None:
        if self.shuffle and self.num_data:
            np.random.shuffle(self.idx)
            self._order_on_disk = self._order_on_disk[self.idx]
            self.data, self.label = (
                _getdata_by_idx(x, self.idx, self._axis) for x in (self.data, self.label)
            )
        # Carried examples count as the rows before row 0.
        self._carried = carried
        self.cursor = -self.batch_size - (carried[0].shape[self._axis] if carried else 0)
        self._leftover: int | None = None

    def hard_reset(self) -> None:
        """Start a pass without the examples that would roll over."""
        self._start([])

    def reset(self) -> None:
        if self._leftover is None:
            self._start([])
        else:
            self._start(self._rows(self.data + self.label, 0, self._leftover, self.num_data))

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        remaining = self.num_data - self.cursor
        if 0 < remaining < self.batch_size and self.last_batch_handle == "roll_over":
            self._leftover = self.cursor
        return remaining >= (1 if self.last_batch_handle == "pad" else self.batch_size)

    def _rows(self, sources: Named, first: int, start: int, stop: int) -> list[Any]:
        """Rows `start` to `stop`, wrapping around, of `sources`, which begin at position `first`."""
        arrays = []
        for position, (_, source) in enumerate(sources, first):
            if stop <= self.num_data and not on_disk(source):
                array = _slice_along_batch_axis(source, slice(max(start, 0), stop), self._axis)
            else:
                rows = np.arange(max(start, 0), stop) % self.num_data
                array = take_rows(source, self._order_on_disk[rows] if on_disk(source) else rows, self._axis)
            arrays.append(nd.concat(self._carried[position], array, dim=self._axis) if start < 0 else array)
        return arrays

    def _batch(self, sources: Named, first: int) -> list[Any]:
        stop = self.cursor + self.batch_size
        expect(stop > 0 and self.cursor < self.num_data, "NDArrayIter: there is no current batch")
        arrays = self._rows(sources, first, self.cursor, stop)
        return [array.as_np_ndarray() for array in arrays] if is_np_array() else arrays

    def getdata(self) -> list[Any]:
        return self._batch(self.data, 0)

    def getlabel(self) -> list[Any]:
        return self._batch(self.label, len(self.data))

    def getpad(self) -> int:
        if self.last_batch_handle == "pad":
            return max(self.cursor + self.batch_size - self.num_data, 0)
        return -self.cursor if -self.batch_size < self.cursor < 0 else 0
