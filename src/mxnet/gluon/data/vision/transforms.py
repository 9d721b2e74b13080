"""Blocks that prepare and augment images.

They take (height, width, channels), except `Normalize` and the rotations, which follow `ToTensor`.
A size is (width, height), or one number for both.
"""

import itertools
import numbers
import random
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from remx.core.errors import InvalidTypeError, InvalidValueError

from ....image import _functions as image
from ..._tensors import Namespace, Tensor, operators
from ...block import Block, HybridBlock
from ...nn import HybridSequential, Sequential


def _pair(size: Any) -> Any:
    return (size, size) if isinstance(size, numbers.Real) else tuple(size)


class _OfImage(Block):
    """A transform of the image alone. Further arguments, such as the label, come back after it unchanged."""

    def __call__(self, x: Tensor, *rest: Any) -> Any:
        image = super().__call__(x)
        return (image, *rest) if rest else image


class Compose(Sequential):
    """Applies `transforms` in order. Neighbours that are HybridBlocks are compiled together by `hybridize`.

    >>> Compose([Resize(256, keep_ratio=True), CenterCrop(224), ToTensor()])
    """

    def __init__(self, transforms: Iterable[Block]) -> None:
        super().__init__()
        for hybrid, neighbours in itertools.groupby(transforms, lambda step: isinstance(step, HybridBlock)):
            steps = list(neighbours)
            if hybrid and len(steps) > 1:
                # Not hybridized here: images come in many sizes, and each would be compiled anew.
                chain = HybridSequential()
                chain.add(*steps)
                steps = [chain]
            self.add(*steps)

    def _empty_like(self) -> Self:
        return type(self)([])


class RandomApply(Sequential):
    """Applies the block `transforms` with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms = Compose(transforms) if isinstance(transforms, list | tuple) else transforms
        self.p = p

    def forward(self, x: Tensor, *args: Any) -> Any:
        if random.random() < self.p:
            return self.transforms(x, *args)
        return (x, *args) if args else x


class HybridCompose(HybridSequential):
    """Applies `transforms` in order, all of which are HybridBlocks, so that they can be one graph."""

    def __init__(self, transforms: Iterable[HybridBlock]) -> None:
        super().__init__()
        self.add(*transforms)

    def _empty_like(self) -> Self:
        return type(self)([])


class HybridRandomApply(_OfImage, HybridBlock):
    """Applies the HybridBlock `transforms`, which must keep the shape and the dtype, with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms = HybridCompose(transforms) if isinstance(transforms, list | tuple) else transforms
        self.p = p

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return _sometimes(F, self.p, lambda: self.transforms(x), x)


def _sometimes(F: Namespace, p: float, change: Callable[[], Tensor], x: Tensor) -> Tensor:
    return F.contrib.cond(operators(F).random.uniform(shape=1) < p, change, lambda: x)


class Cast(_OfImage, HybridBlock):
    """Converts to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).cast(x, dtype=self._dtype)


class _ImageOperator(_OfImage, HybridBlock):
    """One operator of `F.image`, with fixed attributes."""

    def __init__(self, operator: str, **attributes: Any) -> None:
        super().__init__()
        self._image_operator, self._image_attributes = operator, attributes

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return getattr(operators(F).image, self._image_operator)(x, **self._image_attributes)


class ToTensor(_ImageOperator):
    """Turns ([batch,] height, width, channels) in 0 to 255 into float32 in 0 to 1, with channels first."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_ImageOperator):
    """(x - mean) / std on ([batch,] channels, height, width), with one number in all or for each channel."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__("normalize", mean=tuple(np.ravel(mean).tolist()), std=tuple(np.ravel(std).tolist()))


class Resize(_ImageOperator):
    """Resizes to `size`. With `keep_ratio`, one number is the length of the shorter side."""

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size=size, keep_ratio=keep_ratio, interp=interpolation)


class CropResize(_ImageOperator):
    """Cuts out `width` by `height` pixels at (`x`, `y`), and resizes them if `size` is given."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: Any = None, interpolation: int | None = None
    ) -> None:
        super().__init__("crop", x=x, y=y, width=width, height=height)
        self._size, self._interpolation = size, 1 if interpolation is None else interpolation

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        part = super().hybrid_forward(F, x)
        if self._size is None:
            return part
        return operators(F).image.resize(part, size=self._size, interp=self._interpolation)


class CenterCrop(_OfImage):
    """Cuts `size` from the middle. From too small an image it takes less, and enlarges that."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        super().__init__()
        self._args = _pair(size), interpolation

    def forward(self, x: Tensor) -> Tensor:
        return image.center_crop(x, *self._args)[0]


class RandomCrop(_ImageOperator):
    """Cuts `size` from a random place, after adding `pad` pixels of `pad_value` all around.

    `pad` may also be the eight widths before and after the batch, height, width and channel axes.
    """

    def __init__(self, size: Any, pad: Any = None, pad_value: float = 0, interpolation: int = 1) -> None:
        width, height = _pair(size)
        super().__init__("random_crop", width=width, height=height, interp=interpolation)
        widths = (0, 0, *(pad,) * 4, 0, 0) if isinstance(pad, numbers.Integral) else tuple(pad or (0,) * 8)
        if len(widths) != 8 or any(widths[:2] + widths[6:]):
            raise InvalidValueError(f"RandomCrop: only height and width can be padded, but pad is {pad}.")
        self._borders, self._pad_value = dict(zip(("top", "bot", "left", "right"), widths[2:6])), pad_value

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        if any(self._borders.values()):
            x = operators(F)._internal._cvcopyMakeBorder(x, **self._borders, values=(self._pad_value,) * 4)
        return super().hybrid_forward(F, x)


class RandomResizedCrop(_OfImage):
    """Resizes a random part to `size`. Its share of the area is in `scale`, and width / height in `ratio`."""

    def __init__(
        self, size: Any, scale: Any = (0.08, 1.0), ratio: Any = (3 / 4, 4 / 3), interpolation: int = 1
    ) -> None:
        super().__init__()
        self._args = _pair(size), scale, ratio, interpolation

    def forward(self, x: Tensor) -> Tensor:
        return image.random_size_crop(x, *self._args)[0]


class Rotate(_OfImage):
    """Turns float32 images with channels first; see `mx.image.imrotate`."""

    def __init__(self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__()
        self._args = rotation_degrees, zoom_in, zoom_out

    def forward(self, x: Tensor) -> Tensor:
        return image.imrotate(x, *self._args)


class RandomRotation(_OfImage):
    """As `Rotate`, by an angle between `angle_limits`, and with probability `rotate_with_proba`."""

    def __init__(
        self, angle_limits: Any, zoom_in: bool = False, zoom_out: bool = False, rotate_with_proba: float = 1.0
    ) -> None:
        super().__init__()
        if not angle_limits[0] < angle_limits[1]:
            raise InvalidValueError(f"RandomRotation: angle_limits must rise, got {angle_limits}.")
        if not 0 <= rotate_with_proba <= 1:
            raise InvalidValueError(f"RandomRotation: {rotate_with_proba} is not a probability.")
        self._args = angle_limits, zoom_in, zoom_out
        self._rotate_with_proba = rotate_with_proba

    def forward(self, x: Tensor) -> Tensor:
        if np.dtype(x.dtype) != np.float32:
            raise InvalidTypeError(f"RandomRotation: expected float32, got {np.dtype(x.dtype)}.")
        return image.random_rotate(x, *self._args) if np.random.random() < self._rotate_with_proba else x


class RandomFlipLeftRight(_ImageOperator):
    """Swaps left and right, with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_left_right", **{} if p == 0.5 else {"p": p})  # MXNet 1.9 reads no `p`


class RandomFlipTopBottom(_ImageOperator):
    """Swaps top and bottom, with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("random_flip_top_bottom", **{} if p == 0.5 else {"p": p})  # MXNet 1.9 reads no `p`


def _around_one(spread: float) -> dict[str, float]:
    return {"min_factor": max(1 - spread, 0), "max_factor": 1 + spread}


class RandomBrightness(_ImageOperator):
    """Scales the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", **_around_one(brightness))


class RandomContrast(_ImageOperator):
    """Scales the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", **_around_one(contrast))


class RandomSaturation(_ImageOperator):
    """Scales the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", **_around_one(saturation))


class RandomHue(_ImageOperator):
    """Shifts the hue by up to `hue` of a full turn, either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", **_around_one(hue))


class RandomColorJitter(_ImageOperator):
    """Changes brightness, contrast, saturation and hue, in a random order."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__(
            "random_color_jitter", brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        )


class RandomLighting(_ImageOperator):
    """Adds noise of deviation `alpha` along the principal components of ImageNet's colours."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha_std=alpha)


class RandomGray(_OfImage, HybridBlock):
    """Converts to float32, and with probability `p` sets all three channels to the pixel's luma."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        ops = operators(F)
        colours = ops.cast(x, dtype="float32")

        def grey() -> Tensor:
            red, green, blue = ops.split(colours, axis=-1, num_outputs=3)
            return ops.repeat(red * 0.2989 + green * 0.587 + blue * 0.114, repeats=3, axis=-1)

        return _sometimes(F, self.p, grey, colours)
