"""DataLoaders that read a .rec file or a list of images, and augment them as the image iterators do."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mxnet import ndarray
from mxnet._expect import expect
from mxnet.gluon._tensors import Tensor, in_current_mode
from mxnet.gluon.block import Block
from mxnet.gluon.data import DataLoader, Dataset, batchify
from mxnet.gluon.data.vision import ImageListDataset, ImageRecordDataset, transforms
from mxnet.gluon.nn import Sequential
from mxnet.image._colours import mean_and_deviation
from mxnet.image._interpolation import drawn_method
from mxnet.image._objects import header_and_objects
from remx.core.errors import MXNetError, blame

from .transforms import bbox

__all__ = [
    "BboxLabelTransform",
    "ImageBboxDataLoader",
    "ImageDataLoader",
    "create_bbox_augment",
    "create_image_augment",
]

_LOADER_OPTIONS = (
    "shuffle", "sampler", "last_batch", "batch_sampler", "batchify_fn", "num_workers", "pin_memory",
    "pin_device_id", "prefetch", "thread_pool", "timeout", "try_nopython",
)  # fmt: skip


class _Pairwise(Sequential):
    """Passes an image and its label through blocks that take and give both."""

    def __init__(self, *steps: Block) -> None:
        super().__init__()
        self.add(*steps)

    def forward(self, x: Tensor, *args: Any) -> Any:
        sample = (x, *args)
        for step in self._children.values():
            sample = step(*sample)
        return sample


def _finishing(
    jitter: Sequence[float], noise: float, grey: float, mean: Any, std: Any, dtype: Any
) -> list[Any]:
    """The changes of colour, and the conversion to channels first."""
    steps: list[Any] = [transforms.Cast()]
    steps += [transforms.RandomColorJitter(*jitter)] if any(jitter) else []
    steps += [transforms.RandomLighting(noise)] if noise > 0 else []
    steps += [transforms.RandomGray(grey)] if grey > 0 else []
    steps.append(transforms.ToTensor())
    mean, std = mean_and_deviation(mean, std, white=1)  # as ToTensor leaves the pixels
    if mean is not None or std is not None:
        steps.append(transforms.Normalize(0 if mean is None else mean, 1 if std is None else std))
    return [*steps, transforms.Cast(dtype)]


def create_image_augment(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
    dtype: Any = "float32",
) -> Block:
    """A block that turns an image into `data_shape`, which is (channels, height, width).

    `mean` and `std` are on the scale from 0 to 1, or True for those of ImageNet.
    """
    expect(rand_crop or not rand_resize, "create_image_augment: rand_resize needs rand_crop.")
    interpolation = drawn_method(inter_method)
    crop: Any = transforms.RandomCrop if rand_crop else transforms.CenterCrop
    crop = transforms.RandomResizedCrop if rand_resize else crop
    steps: list[Any] = [transforms.Resize(resize, True, interpolation)] if resize > 0 else []
    steps.append(crop((data_shape[2], data_shape[1]), interpolation=interpolation))
    steps += [transforms.RandomFlipLeftRight()] if rand_mirror else []
    jitter = brightness, contrast, saturation, hue
    return transforms.Compose([*steps, *_finishing(jitter, pca_noise, rand_gray, mean, std, dtype)])


def create_bbox_augment(
    data_shape: Sequence[int],
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    max_aspect_ratio: float = 2,
    area_range: Sequence[float] = (0.3, 3.0),
    max_attempts: int = 50,
    pad_val: Any = (127, 127, 127),
    dtype: Any = "float32",
) -> Block:
    """As `create_image_augment`, for an image and its boxes. `rand_crop` and `rand_pad` are probabilities."""
    least, most = area_range
    return _Pairwise(
        bbox.ImageBboxRandomCropWithConstraints(
            rand_crop, least, min(most, 1), max_aspect_ratio, None, max_attempts
        ),
        bbox.ImageBboxRandomFlipLeftRight(0.5 if rand_mirror else 0),
        bbox.ImageBboxRandomExpand(rand_pad, most, pad_val),
        bbox.ImageBboxResize(data_shape[2], data_shape[1], inter_method),
        *_finishing((brightness, contrast, saturation, hue), pca_noise, rand_gray, mean, std, dtype),
    )


class BboxLabelTransform(Block):
    """Turns the flat label of a detection record into rows of (left, top, right, bottom, class, ...).

    The label starts with the lengths of its header and of each object. With `coord_normalized`, its
    coordinates are shares of the image, and become pixels.
    """

    def __init__(self, coord_normalized: bool = True) -> None:
        super().__init__()
        self._coord_normalized = coord_normalized

    def forward(self, img: Tensor, label: Any) -> tuple[Tensor, Tensor]:
        _, objects = header_and_objects(label)
        rows = objects[:, [1, 2, 3, 4, 0, *range(5, objects.shape[1])]]
        if self._coord_normalized:
            rows[:, :4] *= np.tile(img.shape[1::-1], 2)
        return img, in_current_mode(ndarray.array(rows))


class _Augmented(Dataset):
    """`augment(image, label)` of each sample of a record file or a list. An error says which it was."""

    def __init__(self, augment: Any, record_file: Any, list_file: Any, root: Any, listed: Any) -> None:
        listing = list_file or listed
        expect(record_file or listing, "Give one of path_imgrec, path_imglist and imglist.")
        if record_file and listing:
            warnings.warn("The labels are those in path_imgrec: the list has no effect.", stacklevel=3)
        self._images = ImageRecordDataset(record_file) if record_file else ImageListDataset(root, listing)
        self._augment = augment

    def __getitem__(self, idx: Any) -> Any:
        sample = self._images[idx]
        try:
            return self._augment(*sample)
        except MXNetError as error:
            raise blame(self._images._origin(idx), error) from error

    def __len__(self) -> int:
        return len(self._images)


def _of_image(augment: Any, image: Tensor, label: Any) -> tuple[Tensor, Any]:
    return augment(image), label


def _loader_options(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given.pop(name) for name in _LOADER_OPTIONS if name in given}


def _require_used(options: dict[str, Any]) -> None:
    if options:
        raise TypeError(f"{sorted(options)} would have no effect beside aug_list.")


class ImageDataLoader(DataLoader):
    """Batches of images and labels, from a .rec file or a list; of part `part_index` among `num_parts`.

    `aug_list` is a block or a list of them. Further keywords go to DataLoader or `create_image_augment`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Any = None,
        path_imglist: Any = None,
        path_root: Any = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Any = None,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        options = _loader_options(kwargs)
        if aug_list is None:
            aug_list = create_image_augment(data_shape, dtype=dtype, **kwargs)
        else:
            _require_used(kwargs)
        augment = transforms.Compose(aug_list) if isinstance(aug_list, list) else aug_list
        samples = _Augmented(partial(_of_image, augment), path_imgrec, path_imglist, path_root, imglist)
        super().__init__(samples.shard(num_parts, part_index), batch_size, **options)


class ImageBboxDataLoader(DataLoader):
    """As ImageDataLoader, with `BboxLabelTransform`'s rows as labels. A batch pads them with -1."""

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Any = None,
        path_imglist: Any = None,
        path_root: Any = ".",
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Any = None,
        coord_normalized: bool = True,
        dtype: Any = "float32",
        **kwargs: Any,
    ) -> None:
        options = _loader_options(kwargs)
        options["batchify_fn"] = options.get("batchify_fn") or batchify.Group(
            batchify.Stack(), batchify.Pad(-1)
        )
        if aug_list is None:
            aug_list = create_bbox_augment(data_shape, dtype=dtype, **kwargs)
        else:
            _require_used(kwargs)
        steps = aug_list if isinstance(aug_list, list) else [aug_list]
        augment = _Pairwise(BboxLabelTransform(coord_normalized), *steps)
        samples = _Augmented(augment, path_imgrec, path_imglist, path_root, imglist)
        super().__init__(samples.shard(num_parts, part_index), batch_size, **options)
