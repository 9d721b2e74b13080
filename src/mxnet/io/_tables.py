"""Batches from CSV, LibSVM and MNIST files, which are read whole when the iterator is made."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet.io._base import DataBatch, DataDesc, MXDataIter
from mxnet.io._options import literal
from mxnet.io._rows import csr_rows
from remx.core.errors import require
from remx.formats import tables

Reader = Callable[[np.ndarray], Any]
# These steered MXNet's reading threads and buffers, and have no bearing on the batches.
_TUNING = {"prefetch_buffer", "ctx", "device_id", "preprocess_threads", "verbose", "silent"}


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(int(size) for size in np.atleast_1d(literal(value)))


def _dense(table: np.ndarray) -> Reader:
    return lambda rows: nd.array(table[rows], dtype=table.dtype)


def _sparse(table: tables.SparseRows, width: int) -> Reader:
    return lambda rows: csr_rows(table.values, table.indices, table.indptr, rows, width)


class _TableIter(MXDataIter):
    """Serves the examples `rows` in order. A short last batch is filled from the start.

    With `round_batch`, the next pass leaves out the examples used for that.
    """

    def __init__(
        self, data: Reader, label: Reader, rows: np.ndarray, batch_size: int, options: dict[str, Any]
    ) -> None:
        super().__init__(batch_size)
        names = options.pop("data_name", "data"), options.pop("label_name", "softmax_label")
        self._round = bool(literal(options.pop("round_batch", True)))
        self._require(not (unknown := options.keys() - _TUNING), f"there is no option {sorted(unknown)}")
        self._require(len(rows), "there are too few examples for a batch")
        self._readers, self._rows = (data, label), rows
        self._position = 0
        self._load()
        self.provide_data, self.provide_label = (
            [DataDesc(name, x.shape, x.dtype)] for name, x in zip(names, (self.getdata(), self.getlabel()))
        )

    def _require(self, condition: object, message: str) -> None:
        require(condition, f"{type(self).__name__}: {message}")

    def _size(self, batch_size: Any) -> int:
        size = literal(batch_size)
        self._require(size is not None and size >= 1, f"batch_size must be positive, but is {size}")
        return int(size)

    def _part(self, count: int, num_parts: Any, part_index: Any) -> np.ndarray:
        parts, index = int(num_parts), int(part_index)
        self._require(0 <= index < parts, f"part_index {index} is not among {parts} parts")
        return np.arange(count * index // parts, count * (index + 1) // parts)

    def _match(self, examples: int, labels: int, path: Any) -> None:
        self._require(labels >= examples, f"{path} has {labels} labels for {examples} examples")
        if labels > examples:
            warnings.warn(
                f"{path} has {labels} labels for {examples} examples; are they in step?", stacklevel=3
            )

    def _load(self) -> None:
        stop, count = self._position + self.batch_size, len(self._rows)
        rows = self._rows[np.arange(self._position, stop) % count]
        data, label = ([read(rows)] for read in self._readers)
        self.current_batch = DataBatch(data, label, max(stop - count, 0), rows.astype(np.uint64))

    def reset(self) -> None:
        count = len(self._rows)
        self._position = self._position % count if self._round and self._position > count else 0

    def iter_next(self) -> bool:
        if self._position >= len(self._rows):
            return False
        self._load()
        self._position += self.batch_size
        return True


class CSVIter(_TableIter):
    """One example of `data_shape` from each line of `data_csv`, a file or a folder of them.

    Labels come likewise from `label_csv`, or else are 0. `round_batch=False` starts every pass at line 1.
    """

    def __init__(
        self,
        *,
        data_csv: Any,
        data_shape: Any,
        batch_size: Any,
        label_csv: Any = None,
        label_shape: Any = (1,),
        dtype: Any = None,
        **options: Any,
    ) -> None:
        def read(path: Any, shape: tuple[int, ...]) -> np.ndarray:
            return tables.read_csv(path, math.prod(shape), dtype or np.float32).reshape(-1, *shape)

        data = read(data_csv, _shape(data_shape))
        if label_csv in (None, "NULL"):
            label = np.zeros(len(data), data.dtype)
        else:
            label = read(label_csv, _shape(label_shape))
            self._match(len(data), len(label), label_csv)
            label = label[:, 0] if label.shape[1:] == (1,) else label
        super().__init__(_dense(data), _dense(label), np.arange(len(data)), self._size(batch_size), options)


class LibSVMIter(_TableIter):
    """CSR batches from lines of `label index:value ...`, with indices from 0 to below `data_shape[0]`.

    With `label_libsvm`, the labels are the CSR rows of that file. `part_index` picks one of `num_parts`.
    """

    def __init__(
        self,
        *,
        data_libsvm: Any,
        data_shape: Any,
        batch_size: Any,
        label_libsvm: Any = None,
        label_shape: Any = (1,),
        num_parts: Any = 1,
        part_index: Any = 0,
        **options: Any,
    ) -> None:
        shapes = _shape(data_shape), _shape(label_shape)
        self._require(all(len(shape) == 1 for shape in shapes), f"shapes must have one axis, got {shapes}")
        (width,), (label_width,) = shapes
        data = tables.read_libsvm(data_libsvm, width)
        if label_libsvm in (None, "NULL"):
            self._require(label_width == 1, f"a label_shape of {label_width} needs label_libsvm")
            label = _dense(data.labels)
        else:
            labels = tables.read_libsvm(label_libsvm, label_width)
            self._match(len(data.labels), len(labels.labels), label_libsvm)
            label = _sparse(labels, label_width)
        rows = self._part(len(data.labels), num_parts, part_index)
        super().__init__(_sparse(data, width), label, rows, self._size(batch_size), options)


class MNISTIter(_TableIter):
    """Images from IDX files, divided by 256, of shape (1, 28, 28) or with `flat` (784,).

    `shuffle` draws one order from `seed` for all passes. A short last batch is dropped.
    """

    def __init__(
        self,
        *,
        image: Any = "./train-images-idx3-ubyte",
        label: Any = "./train-labels-idx1-ubyte",
        batch_size: Any = 128,
        shuffle: Any = True,
        flat: Any = False,
        seed: Any = 0,
        num_parts: Any = 1,
        part_index: Any = 0,
        **options: Any,
    ) -> None:
        images, labels = tables.read_idx(image, 3), tables.read_idx(label, 1)
        self._match(len(images), len(labels), label)
        # Scripts pass these, though the files decide the shape.
        for name in ("input_shape", "data_shape"):
            options.pop(name, None)
        rows, size = self._part(len(images), num_parts, part_index), self._size(batch_size)
        if literal(shuffle):
            np.random.RandomState(int(seed)).shuffle(rows)
        shape = (size, -1) if literal(flat) else (size, 1, *images.shape[1:])

        def pixels(chosen: np.ndarray) -> Any:
            return nd.array(images[chosen].reshape(shape) / np.float32(256))

        super().__init__(
            pixels, _dense(labels.astype(np.float32)), rows[: len(rows) // size * size], size, options
        )
