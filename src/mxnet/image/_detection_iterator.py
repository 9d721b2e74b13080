"""`ImageDetIter`: batches of images and the objects in them."""

import logging
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxnet._expect import ExpectationError, expect
from mxnet.image._colours import mean_and_deviation
from mxnet.image._detection_augmenters import CreateDetAugmenter
from mxnet.image._functions import classic
from mxnet.image._iterator import ImageIter, augmenters
from mxnet.image._objects import CORNERS, areas, header_and_objects
from mxnet.io._base import DataDesc
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError
from remx.formats.images import pillow

__all__ = ["ImageDetIter"]


class ImageDetIter(ImageIter):
    """As `ImageIter`, with `CreateDetAugmenter`. Labels are (batch, objects, width), padded with -1.

    A stored label is the width of its header, the width of an object, the rest of the header, and then
    (class, left, top, right, bottom, ...) for each object. Boxes without area are dropped.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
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
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        steps = augmenters(aug_list, CreateDetAugmenter, data_shape, kwargs)
        sources = path_imgrec, path_imglist, path_root, path_imgidx
        order = shuffle, part_index, num_parts
        names = data_name, label_name
        super().__init__(
            batch_size, data_shape, 1, *sources, *order, steps, imglist, *names, "float32", last_batch_handle
        )
        self.label_shape: tuple[int, ...] = self._largest_label_shape()
        self.reshape(label_shape=self.label_shape)
        self.reset()

    def _largest_label_shape(self) -> tuple[int, int]:
        most, width = 0, None
        for label, _ in self._samples():
            with self._naming_the_image():
                count, found = self._parse_label(label).shape
                expect(width in (None, found), f"its objects have {found} numbers, and earlier ones {width}")
            most, width = max(most, count), found
        if width is None:
            raise ExpectationError("ImageDetIter: there are no images")
        return most, width

    def _parse_label(self, label: Any) -> np.ndarray:
        _, objects = header_and_objects(label)
        return objects[areas(objects) > 0]

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, Any]:
        image, objects = self.augmentation_transform(image, self._parse_label(label))
        padded = np.full(self.label_shape, -1, "float32")
        expect(len(objects) <= len(padded), f"{len(objects)} objects, but label_shape is {self.label_shape}")
        padded[: len(objects)] = objects
        return image, padded

    def augmentation_transform(self, data: NDArray, label: np.ndarray) -> Any:  # type: ignore[override]
        """The image and its objects after all augmenters."""
        sample: Any = data, label
        for step in self.auglist:
            sample = step(*sample)
        return sample

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Raise `ValueError` unless the shape has room for as many objects as now, of the same width."""
        count, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < count or label_shape[1] != width:
            raise InvalidValueError(f"label_shape must be (at least {count}, {width}), got {label_shape}")

    def reshape(self, data_shape: Any = None, label_shape: Any = None) -> None:
        """Change the shape of one image or one label. The augmenters must give images of that shape."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [DataDesc(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [DataDesc(self.provide_label[0][0], (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: "ImageDetIter", verbose: bool = False) -> "ImageDetIter":
        """Give this iterator and `it` the larger of their label shapes, and return `it`."""
        expect(isinstance(it, ImageDetIter), f"expected an ImageDetIter, got {type(it).__name__}")
        expect(it.label_shape[1] == self.label_shape[1], "the objects of the two iterators differ in width")
        larger = max(self.label_shape, it.label_shape)
        for iterator in (self, it):
            iterator.reshape(label_shape=larger)
        if verbose:
            logging.info("Both iterators now have labels of shape %s", larger)
        return it

    def draw_next(
        self,
        color: Any = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        waitKey: int | None = None,
        window_name: str = "draw_next",
        id2labels: dict[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """The remaining images, augmented, as BGR with their boxes drawn. `mean` and `std` are undone."""
        expect(waitKey is None, f"draw_next cannot open the window {window_name!r}: show the images yourself")
        library = pillow()
        mean, std = mean_and_deviation(mean, std)
        for label, encoded in self._samples():
            image, objects = self.augmentation_transform(
                classic(self.imdecode(encoded)), self._parse_label(label)
            )
            pixels = image.asnumpy() * (1 if std is None else std) + (0 if mean is None else mean)
            canvas = library.Image.fromarray(
                (pixels.clip(0, 255) if clip else pixels)[..., ::-1].astype("uint8")
            )
            pen = library.ImageDraw.Draw(canvas)
            for row in objects:
                corners = (row[CORNERS] * np.tile(canvas.size, 2)).astype(int).tolist()
                ink = tuple(random.randbytes(3) if color is None else map(int, color))
                pen.rectangle(corners, outline=ink, width=thickness)
                if id2labels and int(row[0]) in id2labels:
                    pen.text((corners[0] + thickness, corners[1] + thickness), id2labels[int(row[0])], ink)
            yield np.array(canvas)
