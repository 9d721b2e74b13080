"""What `ImageRecordIter` does to one image, and the options that govern it."""

import random
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from mxnet.image import _functions as functions
from mxnet.image._augmenters import EIGENVALUES, EIGENVECTORS, LUMA
from mxnet.ndarray import NDArray
from remx.core.errors import require

# Options that remx lacks, with the values at which they do nothing.
UNSUPPORTED = {
    "aug_seq": "aug_default", "mean_img": "", "rotate": -1, "rotate_list": "", "max_rotate_angle": 0,
    "max_shear_ratio": 0, "max_random_scale": 1, "min_random_scale": 1, "max_img_size": 1e10,
    "min_img_size": 0, "random_h": 0, "random_s": 0, "random_l": 0, "mean_a": 0, "std_a": 1,
}  # fmt: skip


@dataclass(frozen=True)
class Pipeline:
    """Resizes the shorter side, pads, crops, changes colours, mirrors and normalises, in that order."""

    data_shape: tuple[int, ...]
    resize: int = -1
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
        shape = self.data_shape
        require(
            len(shape) == 3 and shape[0] in (1, 3) and min(shape) > 0,
            f"data_shape must be (1 or 3, height, width), got {shape}",
        )
        require(0 < self._ratios[0] <= self._ratios[1], f"the aspect ratios {self._ratios} are not a range")
        require(
            self.random_resized_crop or self._ratios == (1, 1),
            "aspect ratios are supported only with random_resized_crop",
        )
        sides = self.min_crop_size, self.max_crop_size
        require(sides == (-1, -1) or 0 < sides[0] <= sides[1], f"the crop sizes {sides} are not a range")
        require(
            shape[0] == 3 or not (self.saturation or self.pca_noise), "a grey image has no colours to vary"
        )
        require(all((self.std_r, self.std_g, self.std_b)), "std_r, std_g and std_b must not be 0")

    @classmethod
    def option_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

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

    def write(self, encoded: bytes, target: np.ndarray, draws: random.Random) -> None:
        """Put the image into `target`, of `data_shape`. Only floats are normalised."""
        image = functions.imdecode(encoded, flag=int(self.data_shape[0] == 3))
        pixels = self._recoloured(self._cropped(image, draws), draws)
        if self.mirror or (self.rand_mirror and draws.random() < 0.5):
            pixels = pixels[:, ::-1]
        target[...] = pixels.transpose(2, 0, 1)
        if target.dtype.kind == "f":
            mean, gain = self._mean_and_gain
            contrast = 1 + draws.uniform(-1, 1) * self.max_random_contrast
            light = draws.uniform(-1, 1) * self.max_random_illumination
            if light or mean.any():
                target -= mean - light / contrast
            if contrast != 1 or (gain != 1).any():
                target *= gain * contrast

    def _cropped(self, image: NDArray, draws: random.Random) -> np.ndarray:
        size = self.data_shape[2], self.data_shape[1]
        method = draws.randint(0, 4) if self.inter_method == functions._RANDOM else self.inter_method
        if self.resize > 0:
            image = functions.resize_short(image, self.resize, method)
        if self.pad > 0:
            image = functions.copyMakeBorder(image, *(self.pad,) * 4, value=self.fill_value)
        whole = functions._size_of(image)
        areas = self.min_random_area, self.max_random_area
        if self.random_resized_crop and (areas, self._ratios) != ((1, 1), (1, 1)):
            box = functions._random_box(whole, size, areas, self._ratios, draws)
        else:
            part = size
            if self.max_crop_size > 0:
                require(min(whole) >= self.max_crop_size, f"the size {whole} is under max_crop_size")
                side = draws.randint(self.min_crop_size, self.max_crop_size)
                part = side, side
            elif (growth := max(size[0] / whole[0], size[1] / whole[1])) > 1:
                whole = max(int(whole[0] * growth), size[0]), max(int(whole[1] * growth), size[1])
                image = functions._resized(image, whole, method)
            box = (
                functions._anywhere(whole, part, draws) if self.rand_crop else functions._centred(whole, part)
            )
        if box[2:] != size:
            image, box = functions.fixed_crop(image, *box, size, method), (0, 0, *size)
        left, top, width, height = box
        return image.asnumpy()[top : top + height, left : left + width]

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
