"""What every iterator has in common: descriptions of inputs, batches, and the protocol."""

from collections import namedtuple
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxnet._expect import expect


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """An input's `(name, shape)`, with its `dtype` and a `layout` in which "N" marks the batch axis."""

    dtype: Any
    layout: Any

    def __new__(cls, name: str, shape: Any, dtype: Any = np.float32, layout: Any = "NCHW") -> "DataDesc":
        described = super().__new__(cls, name, shape)
        described.dtype, described.layout = dtype, layout
        return described

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Where "N" is in `layout`: 0 without a layout, and -1 for an input that has no batch axis."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list["DataDesc"]:
        """Descriptions from `(name, shape)` pairs and, if given, `(name, dtype)` pairs."""
        dtypes = None if types is None else dict(types)
        return [
            DataDesc(name, shape, np.float32 if dtypes is None else dtypes[name]) for name, shape in shapes
        ]


def described(inputs: Iterable[Any] | None) -> list[DataDesc]:
    """`inputs`, which may be plain `(name, shape)` pairs or None, as descriptions."""
    return [item if isinstance(item, DataDesc) else DataDesc(*item) for item in inputs or ()]


class DataBatch:
    """Lists of `data` and `label` arrays, of whose examples the last `pad` only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Sequence[Any] | None = None,
        provide_label: Sequence[Any] | None = None,
    ) -> None:
        for role, arrays in (("data", data), ("label", label)):
            expect(isinstance(arrays, list | tuple | None), f"DataBatch: {role} must be a list of arrays")
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key, self.provide_data, self.provide_label = bucket_key, provide_data, provide_label

    def __str__(self) -> str:
        data, label = ([x.shape for x in arrays] if arrays else None for arrays in (self.data, self.label))
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base of iterators over batches.

    A subclass has `provide_data` and `provide_label`, and defines `reset` and either `next`, or `iter_next`
    with the `get` methods.
    """

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return self.next()

    def reset(self) -> None:
        """Start the next pass over the data."""

    def next(self) -> Any:
        """The next `DataBatch`. Raises `StopIteration` at the end of a pass."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> Any:
        """Move to the next batch, and say whether there is one."""

    def getdata(self) -> Any:
        """The data of the current batch."""

    def getlabel(self) -> Any:
        """The labels of the current batch."""

    def getindex(self) -> Any:
        """The numbers of the current batch's examples, where they are known."""

    def getpad(self) -> Any:
        """How many examples of the current batch are padding."""


class BatchHolder(DataIter):
    """An iterator whose `iter_next` leaves a whole batch in `current_batch`."""

    current_batch: Any = None

    def next(self) -> Any:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getindex(self) -> Any:
        return self.current_batch.index

    def getpad(self) -> Any:
        return self.current_batch.pad


class MXDataIter(BatchHolder):
    """The base of iterators over files. `getdata` and `getlabel` give one array each, not a list."""

    _repeats = False

    def debug_skip_load(self) -> None:
        """From now on give one batch again and again, without end, to time a model apart from its data."""
        self._repeats = True

    def next(self) -> Any:
        return self.current_batch if self._repeats and self.current_batch is not None else super().next()

    def getdata(self) -> Any:
        return self.current_batch.data[0]

    def getlabel(self) -> Any:
        return self.current_batch.label[0]
