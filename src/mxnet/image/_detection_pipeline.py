"""What `ImageDetRecordIter` does to one image and its boxes, and the options that govern it."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mxnet.image import _pixels
from mxnet.image._geometry import Box, Size, anywhere, size_of
from mxnet.image._interpolation import drawn_method
from mxnet.image._objects import clipped, header_and_objects, mirrored, seen_through
from remx.core.errors import require

Range = tuple[float, float]
_PREFIX = 4  # channels, height, width and the number of labels


class _Sampler(NamedTuple):
    """The ranges of a crop. The last three must hold for at least one object."""

    trials: int
    scales: Range
    aspect_ratios: Range
    overlaps: Range  # shared area over joint area
    sample_coverages: Range  # over the crop's area
    object_coverages: Range  # over the object's area


@dataclass(frozen=True)
class DetectionPipeline:
    """Resizes the shorter side, changes colours, mirrors, pads, crops, resizes and normalises."""

    data_shape: tuple[int, ...]
    label_pad_width: int
    label_pad_value: float = -1
    mean_image: np.ndarray | None = None  # of `data_shape`, in place of `mean_r`, `mean_g` and `mean_b`
    resize: int = -1
    resize_mode: str = "force"
    inter_method: int = 1
    max_random_hue: int = 0
    random_hue_prob: float = 0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0
    max_random_contrast: float = 0
    random_contrast_prob: float = 0
    rand_mirror_prob: float = 0
    rand_pad_prob: float = 0
    max_pad_scale: float = 1
    fill_value: int = 127
    rand_crop_prob: float = 0
    num_crop_sampler: int = 1
    max_crop_trials: Any = 25
    min_crop_scales: Any = 0
    max_crop_scales: Any = 1
    min_crop_aspect_ratios: Any = 1
    max_crop_aspect_ratios: Any = 1
    min_crop_overlaps: Any = 0
    max_crop_overlaps: Any = 1
    min_crop_sample_coverages: Any = 0
    max_crop_sample_coverages: Any = 1
    min_crop_object_coverages: Any = 0
    max_crop_object_coverages: Any = 1
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    std_r: float = 0  # 0 stands for 1
    std_g: float = 0
    std_b: float = 0
    scale: float = 1

    def __post_init__(self) -> None:
        colours = self.random_hue_prob, self.random_saturation_prob, self.random_illumination_prob
        _pixels.check_settings(self.data_shape, self.inter_method, self.fill_value, any(colours))
        require(self.resize_mode in ("force", "fit", "shrink"), f"no resize_mode {self.resize_mode!r}")
        require(self.crop_emit_mode in ("center", "overlap"), f"no crop_emit_mode {self.crop_emit_mode!r}")
        require(self.max_pad_scale >= 1, f"max_pad_scale must be at least 1, got {self.max_pad_scale}")
        for sampler in self._samplers:
            for name, (low, high) in zip(sampler._fields[1:], sampler[1:]):
                require(0 <= low <= high, f"min_crop_{name} {low} and max_crop_{name} {high} are not a range")
            require(sampler.scales[1] <= 1, "max_crop_scales must be at most 1")
            require(sampler.aspect_ratios[0] > 0, "min_crop_aspect_ratios must be positive")

    @property
    def label_size(self) -> int:
        return _PREFIX + self.label_pad_width

    @cached_property
    def _samplers(self) -> list[_Sampler]:
        count = self.num_crop_sampler

        def each(name: str) -> list[Any]:
            values = np.ravel(getattr(self, name))
            require(values.size in (1, count), f"{name} has {values.size} values for {count} crop samplers")
            return np.resize(values, max(count, 0)).tolist()

        ranges = (zip(each(f"min_crop_{name}"), each(f"max_crop_{name}")) for name in _Sampler._fields[1:])
        return [_Sampler(*values) for values in zip(each("max_crop_trials"), *ranges)]

    def write(
        self, encoded: bytes, labels: np.ndarray, data: np.ndarray, label: np.ndarray, draws: random.Random
    ) -> None:
        """Put the image into `data`, and its size and what is left of its objects into `label`."""
        header, objects = header_and_objects(labels)
        data[...], (width, height), objects = self._transformed(encoded, objects, draws)
        means, deviations = (self.mean_r, self.mean_g, self.mean_b), (self.std_r, self.std_g, self.std_b)
        for channel, plane in enumerate(data):
            plane -= means[channel] if self.mean_image is None else self.mean_image[channel]
            plane *= self.scale / (deviations[channel] or 1)
        row = np.concatenate(
            [[len(data), height, width, header.size + objects.size], header, objects.ravel()]
        )
        label[: row.size], label[row.size :] = row, self.label_pad_value

    def augmented(self, encoded: bytes, draws: random.Random) -> np.ndarray:
        """The image in `data_shape`, before it is normalised."""
        return self._transformed(encoded, np.empty((0, 5), "float32"), draws)[0]

    def _transformed(
        self, encoded: bytes, objects: np.ndarray, draws: random.Random
    ) -> tuple[np.ndarray, Size, np.ndarray]:
        channels, rows, columns = self.data_shape
        method = drawn_method(self.inter_method, draws)
        pixels = self._recoloured(_pixels.loaded(encoded, channels, self.resize, method), draws)
        if draws.random() < self.rand_mirror_prob:
            pixels, objects = pixels[:, ::-1].copy(), mirrored(objects)
        if draws.random() < self.rand_pad_prob:
            pixels, objects = self._padded(pixels, objects, draws)
        if draws.random() < self.rand_crop_prob:
            pixels, objects = self._cropped(pixels, objects, draws)
        width, height = size = self._final_size(*size_of(pixels))
        planes = np.zeros((channels, rows, columns), "uint8")
        planes[:, :height, :width] = _pixels.resized(pixels, size, method).transpose(2, 0, 1)
        return planes, size, objects

    def _final_size(self, width: int, height: int) -> Size:
        _, rows, columns = self.data_shape
        if self.resize_mode == "force":
            return columns, rows
        if self.resize_mode == "shrink" and width <= columns and height <= rows:
            return width, height
        return max(min(width * rows // height, columns), 1), max(min(height * columns // width, rows), 1)

    def _recoloured(self, pixels: np.ndarray, draws: random.Random) -> np.ndarray:
        hue, lightness, saturation, contrast = (
            draws.uniform(-limit, limit) if draws.random() < probability else 0
            for limit, probability in (
                (self.max_random_hue, self.random_hue_prob),
                (self.max_random_illumination, self.random_illumination_prob),
                (self.max_random_saturation, self.random_saturation_prob),
                (self.max_random_contrast, self.random_contrast_prob),
            )
        )
        if hue or lightness or saturation:
            pixels = _pixels.shifted_hls(pixels, hue, lightness, saturation)
        if contrast:
            pixels = np.rint(pixels * np.float32(1 + contrast)).clip(0, 255)
        return pixels.astype("uint8", copy=False)

    def _padded(
        self, pixels: np.ndarray, objects: np.ndarray, draws: random.Random
    ) -> tuple[np.ndarray, np.ndarray]:
        height, width, channels = pixels.shape
        growth = draws.uniform(1, self.max_pad_scale)
        whole = int(width * growth), int(height * growth)
        left, top, _, _ = anywhere(whole, (width, height), draws)
        canvas = np.full((whole[1], whole[0], channels), self.fill_value, "uint8")
        canvas[top : top + height, left : left + width] = pixels
        return canvas, clipped(seen_through(objects, (-left, -top, *whole), (width, height)))

    def _cropped(
        self, pixels: np.ndarray, objects: np.ndarray, draws: random.Random
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first crop that a sampler accepts, or the whole image if there is none."""
        whole = size_of(pixels)
        for sampler in draws.sample(self._samplers, len(self._samplers)):
            for _ in range(sampler.trials):
                left, top, width, height = box = _sampled_box(whole, sampler, draws)
                kept = self._kept(objects, np.divide(box, whole * 2), sampler)
                if len(kept) or not len(objects):
                    part = pixels[top : top + height, left : left + width]
                    return part, clipped(seen_through(kept, box, whole))
        return pixels, objects

    def _kept(self, objects: np.ndarray, window: np.ndarray, sampler: _Sampler) -> np.ndarray:
        """The objects that stay in a crop, or none if `sampler` refuses it."""
        start, end, area = window[:2], window[:2] + window[2:], window[2] * window[3]
        starts, ends = objects[:, 1:3], objects[:, 3:5]
        shared = (np.minimum(ends, end) - np.maximum(starts, start)).clip(min=0).prod(1)
        own = (ends - starts).prod(1).clip(min=1e-12)
        measures = np.minimum([shared / (area + own - shared), shared / area, shared / own], 1)
        lows, highs = np.transpose(sampler[3:])[..., None]
        if not ((lows <= measures) & (measures <= highs)).all(0).any():
            return objects[:0]
        if self.crop_emit_mode == "overlap":
            return objects[shared / own > self.emit_overlap_thresh]
        centres = (starts + ends) / 2
        return objects[((start <= centres) & (centres < end)).all(1)]


def _sampled_box(whole: Size, sampler: _Sampler, draws: random.Random) -> Box:
    scale = max(draws.uniform(*sampler.scales), 1e-6)
    # In shares of the image, where a side would leave it beyond these limits.
    low, high = (
        min(max(ratio * whole[1] / whole[0], scale**2), scale**-2) for ratio in sampler.aspect_ratios
    )
    stretch = math.sqrt(draws.uniform(low, high))
    part = max(round(whole[0] * scale * stretch), 1), max(round(whole[1] * scale / stretch), 1)
    return anywhere(whole, part, draws)
