"""What `ImageRecordIter` does to one image, and the options that govern it."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mxnet.image import _pixels
from mxnet.image._colours import EIGENVALUES, EIGENVECTORS, LUMA
from mxnet.image._geometry import anywhere, centred, random_box, size_of
from mxnet.image._interpolation import drawn_method
from remx.core.errors import require


@dataclass(frozen=True)
class Pipeline:
    """Resizes the shorter side, warps, pads, crops, changes colours, mirrors and normalises, in turn."""

    data_shape: tuple[int, ...]
    label_width: int = 1
    mean_image: np.ndarray | None = None  # of `data_shape`, in place of `mean_r`, `mean_g` and `mean_b`
    resize: int = -1
    rotate: int = -1
    rotate_list: str = ""
    max_rotate_angle: int = 0
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_img_size: float = 0
    max_img_size: float = 1e10
    inter_method: int = 1
    pad: int = 0
    fill_value: int = 255
    rand_crop: bool = False
    min_crop_size: int = -1
    max_crop_size: int = -1
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    pca_noise: float = 0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    mirror: bool = False
    rand_mirror: bool = False
    mean_r: float = 0
    mean_g: float = 0
    mean_b: float = 0
    std_r: float = 1
    std_g: float = 1
    std_b: float = 1
    scale: float = 1
    max_random_contrast: float = 0
    max_random_illumination: float = 0

    def __post_init__(self) -> None:
        colours = self.saturation, self.pca_noise, self.random_h, self.random_s, self.random_l
        _pixels.check_settings(self.data_shape, self.inter_method, self.fill_value, any(colours))
        require(0 < self._ratios[0] <= self._ratios[1], f"the aspect ratios {self._ratios} are not a range")
        require(self.label_width > 0, "label_width must be positive")
        scales = self.min_random_scale, self.max_random_scale
        require(0 < scales[0] <= scales[1], f"the random scales {scales} are not a range")
        require(
            not self.random_resized_crop or scales == (1, 1), "random_resized_crop replaces the random scales"
        )
        require(all(map(math.isfinite, self._angles)), f"rotate_list {self.rotate_list!r} must hold numbers")
        sides = self.min_crop_size, self.max_crop_size
        require(sides == (-1, -1) or 0 < sides[0] <= sides[1], f"the crop sizes {sides} are not a range")
        require(all((self.std_r, self.std_g, self.std_b)), "std_r, std_g and std_b must not be 0")

    @property
    def label_size(self) -> int:
        return self.label_width

    @cached_property
    def _angles(self) -> list[float]:
        try:
            return [float(angle) for angle in self.rotate_list.split(",") if angle.strip()]
        except ValueError:
            return [math.nan]

    @property
    def _ratios(self) -> tuple[float, float]:
        if self.min_aspect_ratio is None:
            return 1 - self.max_aspect_ratio, 1 + self.max_aspect_ratio
        return self.min_aspect_ratio, self.max_aspect_ratio

    @cached_property
    def _mean_and_gain(self) -> np.ndarray:
        gains = [self.scale / std for std in (self.std_r, self.std_g, self.std_b)]
        table = np.array([[self.mean_r, self.mean_g, self.mean_b], gains], "float32")
        return table[:, : self.data_shape[0], None, None]

    def write(
        self, encoded: bytes, labels: np.ndarray, data: np.ndarray, label: np.ndarray, draws: random.Random
    ) -> None:
        """Put the image into `data`. Floats are normalised, int8 is only centred, and uint8 neither."""
        require(labels.size == label.size, f"it has {labels.size} labels, but label_width is {label.size}")
        label[:] = labels
        planes = self.augmented(encoded, draws)
        mean, gain = self._mean_and_gain
        mean = mean if self.mean_image is None else self.mean_image
        if self.mirror or (self.rand_mirror and draws.random() < 0.5):
            planes, mean = planes[..., ::-1], mean[..., ::-1]
        data[...] = (planes - np.rint(mean)).clip(-128, 127) if data.dtype == np.int8 else planes
        if data.dtype.kind == "f":
            contrast = 1 + draws.uniform(-1, 1) * self.max_random_contrast
            light = draws.uniform(-1, 1) * self.max_random_illumination
            if light or mean.any():
                data -= mean - light / contrast
            if contrast != 1 or (gain != 1).any():
                data *= gain * contrast

    def augmented(self, encoded: bytes, draws: random.Random) -> np.ndarray:
        """The image in `data_shape`, before it is mirrored and normalised."""
        method = drawn_method(self.inter_method, draws)
        pixels = _pixels.loaded(encoded, self.data_shape[0], self.resize, method)
        pixels = self._cropped(self._warped(pixels, method, draws), method, draws)
        pixels = self._recoloured(pixels, draws)
        if any(limits := (self.random_h, self.random_l, self.random_s)):
            # Two draws of unequal weight make extremes rarer, and give MXNet's spread.
            shifts = [int(limit * (draws.uniform(-1, 1) + draws.uniform(-4, 4)) / 5) for limit in limits]
            pixels = _pixels.shifted_hls(pixels, *shifts)
        return pixels.transpose(2, 0, 1)

    def _warped(self, image: np.ndarray, method: int, draws: random.Random) -> np.ndarray:
        ratios = (1, 1) if self.random_resized_crop else self._ratios
        scales = self.min_random_scale, self.max_random_scale
        bounded = (self.min_img_size, self.max_img_size) != (0, 1e10)
        turns = self._angles or self.rotate > 0 or self.max_rotate_angle
        if not (turns or self.max_shear_ratio or bounded or (ratios, scales) != ((1, 1), (1, 1))):
            return image
        if self._angles:
            degrees = draws.choice(self._angles)
        else:
            limit = abs(self.max_rotate_angle)
            degrees = self.rotate if self.rotate > 0 else draws.randint(-limit, limit)
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        scale, ratio = draws.uniform(*scales), draws.uniform(*ratios)
        across = 2 * scale / (1 + ratio)
        down, shear = across * ratio, draws.uniform(-1, 1) * self.max_shear_ratio
        matrix = np.array([[across, shear * down], [0, down]]) @ [[cos, sin], [-sin, cos]]
        width, height = (
            max(int(min(max(side * scale, self.min_img_size), self.max_img_size)), 1)
            for side in size_of(image)
        )
        return _pixels.warped(image, matrix, (width, height), method, self.fill_value)

    def _cropped(self, image: np.ndarray, method: int, draws: random.Random) -> np.ndarray:
        size = self.data_shape[2], self.data_shape[1]
        if self.pad > 0:
            image = np.pad(image, [(self.pad, self.pad)] * 2 + [(0, 0)], constant_values=self.fill_value)
        whole = size_of(image)
        areas = self.min_random_area, self.max_random_area
        if self.random_resized_crop and (areas, self._ratios) != ((1, 1), (1, 1)):
            box = random_box(whole, size, areas, self._ratios, draws)
        else:
            part = size
            if self.max_crop_size > 0:
                require(min(whole) >= self.max_crop_size, f"the size {whole} is under max_crop_size")
                side = draws.randint(self.min_crop_size, self.max_crop_size)
                part = side, side
            elif (growth := max(size[0] / whole[0], size[1] / whole[1])) > 1:
                whole = max(int(whole[0] * growth), size[0]), max(int(whole[1] * growth), size[1])
                image = _pixels.resized(image, whole, method)
            box = anywhere(whole, part, draws) if self.rand_crop else centred(whole, part)
        left, top, width, height = box
        return _pixels.resized(image[top : top + height, left : left + width], size, method)

    def _recoloured(self, pixels: np.ndarray, draws: random.Random) -> np.ndarray:
        if not (self.brightness or self.contrast or self.saturation or self.pca_noise):
            return pixels
        values = pixels.astype("float32")
        luma = (LUMA if pixels.shape[2] == 3 else np.ones(1)).astype("float32")
        # Each change scales the distance from something: black, the image's grey or the pixel's.
        changes: list[tuple[float, Any]] = [
            (self.brightness, lambda: 0),
            (self.contrast, lambda: (values @ luma).mean()),
            (self.saturation, lambda: (values @ luma)[..., None]),
        ]
        for spread, centre in draws.sample(changes, len(changes)):
            if spread:
                values += (values - centre()) * draws.uniform(-spread, spread)
                values.clip(0, 255, out=values)
        if self.pca_noise:
            values += EIGENVECTORS @ [value * draws.gauss(0, self.pca_noise) for value in EIGENVALUES]
        return np.rint(values).clip(0, 255)
