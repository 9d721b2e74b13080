"""`ImageRecordIter`: batches for classification from a record file."""

from collections.abc import Sequence
from typing import Any

from mxnet.context import cpu, cpu_pinned
from mxnet.image._record_pipeline import Pipeline
from mxnet.io._options import literal, options_of
from mxnet.io._records import RecordIter, Records, with_mean_image
from remx.core import dtypes
from remx.core.errors import MXNetError, blame, require

__all__ = [
    "ImageRecordInt8Iter",
    "ImageRecordIter",
    "ImageRecordIter_v1",
    "ImageRecordUInt8Iter",
    "ImageRecordUInt8Iter_v1",
]


class ImageRecordIter(RecordIter):
    """Batches of `data_shape`, (channels, height, width), in RGB or grey, from the file `path_imgrec`.

    `preprocess_threads` work `prefetch_buffer` batches ahead. A short last batch is completed with the first
    images; with `round_batch`, the next pass then goes on after those. `path_imglist` replaces the labels.

    Geometry: `resize` (the shorter side), `inter_method`, `pad`, `fill_value`, `rand_crop`, `mirror`,
    `rand_mirror`, `min_crop_size`, `max_crop_size`, `min_aspect_ratio`, `max_aspect_ratio`, and
    `random_resized_crop` with `min_random_area` and `max_random_area`.
    Warps: `rotate`, `rotate_list`, `max_rotate_angle`, `max_shear_ratio`, `min_random_scale`,
    `max_random_scale`, `min_img_size` and `max_img_size`.
    Colours: `brightness`, `contrast`, `saturation`, `pca_noise`, `random_h`, `random_s`, `random_l`,
    `max_random_contrast`, `max_random_illumination`, `scale`, and `mean_r` and `std_r` with their `_g` and
    `_b` forms. `mean_img` is a file with a mean for every pixel, which is written first if it is absent.
    """

    def __init__(
        self,
        *,
        path_imgrec: Any,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgidx: Any = "",
        path_imglist: Any = "",
        mean_img: Any = "",
        aug_seq: str = "aug_default",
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
        dtype = dtypes.to_numpy(dtypes.parse(dtype or "float32"))
        try:
            require(aug_seq == "aug_default", f"aug_seq must be 'aug_default', but is {aug_seq!r}")
            require(dtype.kind == "f" or dtype.itemsize == 1, "dtype must be uint8, int8 or floating-point")
            pipeline = Pipeline(
                tuple(literal(data_shape)), **options_of(Pipeline, options, "ImageRecordIter")
            )
        except MXNetError as error:
            raise blame("ImageRecordIter", error) from None
        records = Records(path_imgrec, path_imgidx, path_imglist)
        super().__init__(
            records,
            with_mean_image(pipeline, mean_img, records),
            cpu() if ctx == "cpu" else cpu_pinned(),
            batch_size=batch_size,
            dtype=dtype,
            shuffle=shuffle,
            seed=seed,
            seed_aug=seed_aug,
            num_parts=num_parts,
            part_index=part_index,
            round_batch=round_batch,
            preprocess_threads=preprocess_threads,
            prefetch_buffer=prefetch_buffer,
            data_name=data_name,
            label_name=label_name,
        )


def ImageRecordUInt8Iter(**options: Any) -> ImageRecordIter:
    """An `ImageRecordIter` of uint8 images, which are not normalised."""
    return ImageRecordIter(**{**options, "dtype": "uint8"})


def ImageRecordInt8Iter(**options: Any) -> ImageRecordIter:
    """An `ImageRecordIter` of int8 images: the mean is subtracted, and the rest is cut to -128 to 127."""
    return ImageRecordIter(**{**options, "dtype": "int8"})


ImageRecordIter_v1, ImageRecordUInt8Iter_v1 = ImageRecordIter, ImageRecordUInt8Iter
