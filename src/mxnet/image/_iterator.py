"""`ImageIter`: batches of images from a record file or a list, augmented in Python."""

import os
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import recordio
from mxnet._expect import expect
from mxnet.image._augmenters import CreateAugmenter
from mxnet.image._functions import classic, imdecode, styled
from mxnet.image._lists import listed_in_file, listed_in_rows
from mxnet.io._base import DataBatch, DataDesc, DataIter
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError, MXNetError, blame
from remx.formats.files import reading
from remx.formats.recordio import unpack

__all__ = ["ImageIter"]


class ImageIter(DataIter):
    """Batches of `data_shape`, (3, height, width), with `label_width` labels of `dtype` each.

    Images come from the record file `path_imgrec`, or from files under `path_root` that are named in the .lst
    file `path_imglist` or in `imglist`, a list of [label, ..., path]. With both, the list gives the labels.
    Records need `path_imgidx` for `shuffle`, and for reading only part `part_index` of `num_parts`.

    Without `aug_list`, further arguments go to `CreateAugmenter`. `last_batch_handle` says what becomes of a
    short last batch: "pad" with the first images, "discard", or "roll_over" into the next pass.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Any = None,
        path_imglist: Any = None,
        path_root: Any = None,
        path_imgidx: Any = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size)
        expect(batch_size > 0, f"batch_size must be positive, got {batch_size}")
        expect(
            path_imgrec or path_imglist or imglist is not None, "give path_imgrec, path_imglist or imglist"
        )
        expect(0 <= part_index < num_parts, f"there is no part {part_index} among {num_parts}")
        expect(
            last_batch_handle in ("pad", "discard", "roll_over"),
            f"last_batch_handle is 'pad', 'discard' or 'roll_over', got {last_batch_handle!r}",
        )
        self.check_data_shape(data_shape)
        self.data_shape, self.label_width, self.dtype = tuple(data_shape), label_width, dtype
        self.path_root, self.shuffle, self.last_batch_handle = path_root, shuffle, last_batch_handle
        self.auglist = augmenters(aug_list, CreateAugmenter, data_shape, kwargs)
        label_shape = (batch_size, label_width) if label_width > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape)]

        self.imglist: Any = None
        if path_imglist:
            self.imglist = listed_in_file(path_imglist, dtype)
        elif imglist is not None:
            self.imglist = listed_in_rows(imglist, dtype)
        self.imgrec: Any = None
        self.imgidx: Any = None
        self.seq: Any = None  # the keys in this pass's order, or None for records without an index
        if not path_imgrec:
            self.seq = list(self.imglist)
        elif path_imgidx:
            self.imgrec = recordio.MXIndexedRecordIO(path_imgidx, path_imgrec, "r")
            self.imgidx = list(self.imgrec.keys)
            self.seq = list(self.imgidx)
        else:
            expect(not shuffle and num_parts == 1, f"to shuffle or split {path_imgrec}, give path_imgidx")
            self.imgrec = recordio.MXRecordIO(path_imgrec, "r")
        if num_parts > 1:  # parts of one length, so that all machines take as many steps
            length = len(self.seq) // num_parts
            self.seq = self.seq[part_index * length :][:length]
        self.num_image = None if self.seq is None else len(self.seq)
        self._place = "the image"
        self._left_over: list[tuple[NDArray, Any]] = []
        self.reset()

    def _rewind(self) -> None:
        self.cur = 0
        if self.seq is None:
            self.imgrec.reset()

    def reset(self) -> None:
        """Begin a new pass."""
        if self.shuffle:
            random.shuffle(self.seq)
        self._rewind()
        self._finished = False

    def hard_reset(self) -> None:
        """Begin a new pass, without images that were rolled over."""
        self._left_over = []
        self.reset()

    def next_sample(self) -> tuple[Any, bytes]:
        """The label and the undecoded bytes of the next image."""
        if self.seq is None:
            key, record = self.cur, self.imgrec.read()
            if record is None:
                raise StopIteration
        elif self.cur < len(self.seq):
            key = self.seq[self.cur]
            record = None if self.imgrec is None else self.imgrec.read_idx(key)
        else:
            raise StopIteration
        self.cur += 1
        if record is None:
            label, name = self.imglist[key]
            self._place = os.path.join(self.path_root or "", name)
            return label, self.read_image(name)
        self._place = f"{self.imgrec.uri}, record {key}"
        with self._naming_the_image():
            header, encoded = unpack(record)
        if self.imglist is None:
            return header.label, encoded
        listed = header.id if self.seq is None else key
        expect(listed in self.imglist, f"{self._place}: the list has no entry {listed}")
        return self.imglist[listed][0], encoded

    @contextmanager
    def _naming_the_image(self) -> Iterator[None]:
        """Put the file or record that was read last before the message of an error."""
        try:
            yield
        except MXNetError as error:
            raise blame(self._place, error) from error

    def _samples(self) -> Iterator[tuple[Any, bytes]]:
        while True:
            try:
                yield self.next_sample()
            except StopIteration:
                return

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, Any]:
        labels = np.ravel(label)
        expect(
            labels.size == self.label_width, f"{labels.size} labels, but label_width is {self.label_width}"
        )
        return self.augmentation_transform(image), labels.reshape(self.provide_label[0][1][1:])

    def _fill(self, batch: list[tuple[NDArray, Any]]) -> None:
        for label, encoded in self._samples():
            image = classic(self.imdecode(encoded))
            with self._naming_the_image():
                self.check_valid_image([image])
                image, label = self._augmented(image, label)
                image = classic(self.postprocess_data(image))
                expect(image.shape == self.data_shape, f"augmented to {image.shape}, not {self.data_shape}")
            batch.append((image.astype("float32", copy=False), label))
            if len(batch) == self.batch_size:
                return

    def next(self) -> DataBatch:
        """The next batch. Its `pad` counts the images that were added to complete a short one."""
        if self._finished:
            raise StopIteration
        batch, self._left_over = self._left_over, []
        pad = -len(batch) % self.batch_size
        self._fill(batch)
        if len(batch) < self.batch_size:
            self._finished = True
            if self.last_batch_handle == "roll_over":
                self._left_over = batch
            if not batch or self.last_batch_handle != "pad":
                raise StopIteration
            pad = self.batch_size - len(batch)
            for _ in range(pad):  # the whole set may be smaller than the gap
                if len(batch) < self.batch_size:
                    self._rewind()
                    self._fill(batch)
        images, labels = zip(*batch)
        data, label = nd.stack(*images), nd.array(np.stack(labels), dtype=self.dtype)
        return DataBatch([styled(data)], [styled(label)], pad=pad)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Raise `ValueError` unless the shape is (3, height, width)."""
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise InvalidValueError(f"data_shape must be (3, height, width), got {data_shape}")

    def check_valid_image(self, data: Sequence[NDArray]) -> None:
        """Raise unless `data[0]` has axes."""
        expect(data[0].shape, "the image has no axes")

    def imdecode(self, s: bytes) -> NDArray:
        """The RGB image in `s`. An error names the file or record that was read last."""
        with self._naming_the_image():
            return imdecode(s)

    def read_image(self, fname: str) -> bytes:
        """The bytes of a file under `path_root`."""
        with reading(os.path.join(self.path_root or "", fname)) as file:
            return file.read()

    def augmentation_transform(self, data: NDArray) -> Any:
        """The image after all augmenters."""
        for step in self.auglist:
            data = step(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """The image with its channels first."""
        return datum.transpose((2, 0, 1))


def augmenters(given: Any, create: Callable[..., Any], shape: Sequence[int], options: dict[str, Any]) -> Any:
    """The `given` ones, or if that is None those that `create` makes from `options`."""
    if given is None:
        return create(shape, **options)
    if options:
        warnings.warn(f"Beside aug_list, these have no effect: {', '.join(options)}.", stacklevel=3)
    return given
