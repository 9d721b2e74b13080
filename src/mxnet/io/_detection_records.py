"""`ImageDetRecordIter`: batches for object detection from a record file."""

from collections.abc import Sequence
from typing import Any

from mxnet.context import cpu
from mxnet.image._detection_pipeline import DetectionPipeline
from mxnet.io._options import literal, options_of
from mxnet.io._records import RecordIter, Records, with_mean_image
from remx.core import dtypes
from remx.core.errors import MXNetError, blame, require


class ImageDetRecordIter(RecordIter):
    """As `ImageRecordIter`, for images with boxes, which follow every change of their image.

    A record's labels are `header width, object width, more header..., objects...`, and an object is
    `class, left, top, right, bottom, more...` in shares of the image. A row of a batch's labels is `channels,
    height, width, count`, then that many labels, then `label_pad_value` up to `label_pad_width` labels, which
    by default is the most that any record has.

    Colours: `max_random_hue`, `max_random_saturation`, `max_random_illumination` and `max_random_contrast`,
    each with a probability such as `random_hue_prob`; `scale`; `mean_img`; `mean_r`, `std_r` and their kin.
    Geometry: `resize`, `rand_mirror_prob`, `rand_pad_prob` with `max_pad_scale` and `fill_value`,
    `inter_method`, and `resize_mode`, which is "force", "fit" (keep the proportions) or "shrink" (only).
    Crops: `rand_crop_prob`, `crop_emit_mode`, `emit_overlap_thresh`, and for each of `num_crop_sampler`
    samplers `max_crop_trials` and the `min_crop_` and `max_crop_` forms of `scales`, `aspect_ratios`,
    `overlaps`, `sample_coverages` and `object_coverages`.
    """

    def __init__(
        self,
        *,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgrec: Any = "./data/imgrec.rec",
        path_imgidx: Any = "",
        path_imglist: Any = "",
        mean_img: Any = "",
        aug_seq: str = "det_aug_default",
        label_width: int = -1,
        label_pad_width: int = 0,
        shuffle: bool = False,
        seed: int = 0,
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
        records = Records(path_imgrec, path_imgidx, path_imglist)
        counts = {labels.size for _, labels, _ in records}
        most, dtype = max(counts, default=0), dtypes.to_numpy(dtypes.parse(dtype or "float32"))
        try:
            label_width, label_pad_width = literal(label_width), literal(label_pad_width)
            require(aug_seq == "det_aug_default", f"aug_seq must be 'det_aug_default', but is {aug_seq!r}")
            require(dtype.kind == "f", f"dtype must be floating-point, but is {dtype}")
            require(
                label_width <= 0 or counts <= {label_width},
                f"label_width is {label_width}, but records of {records.reader.name} have {sorted(counts)}",
            )
            require(
                not 0 < label_pad_width < most,
                f"label_pad_width is {label_pad_width}, but {records.reader.name} needs {most}",
            )
            options = options_of(DetectionPipeline, options, "ImageDetRecordIter")
            pipeline = DetectionPipeline(tuple(literal(data_shape)), max(label_pad_width, most), **options)
        except MXNetError as error:
            raise blame("ImageDetRecordIter", error) from None
        super().__init__(
            records,
            with_mean_image(pipeline, mean_img, records),
            cpu(),
            batch_size=batch_size,
            dtype=dtype,
            shuffle=shuffle,
            seed=seed,
            seed_aug=None,
            num_parts=num_parts,
            part_index=part_index,
            round_batch=round_batch,
            preprocess_threads=preprocess_threads,
            prefetch_buffer=prefetch_buffer,
            data_name=data_name,
            label_name=label_name,
        )
