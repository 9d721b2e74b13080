"""What the record iterators do to an image, which they hold as a uint8 NumPy array."""

import numpy as np

from mxnet.image._geometry import Size, size_of, with_shorter_side
from mxnet.image._interpolation import CUBIC, LANCZOS, NEAREST, check_method, settled_method
from remx.core.errors import require
from remx.formats.images import pillow
from remx.runtime import pixels as engine

_FULL_TURN = 180  # of hue, in OpenCV's units


def check_settings(shape: tuple[int, ...], method: int, fill: int, varies_colours: bool) -> None:
    """Raise unless the options that all record iterators have make sense."""
    require(
        len(shape) == 3 and shape[0] in (1, 3) and min(shape) > 0,
        f"data_shape must be (1 or 3, height, width), got {shape}",
    )
    check_method(method)
    require(0 <= fill <= 255, f"fill_value must be between 0 and 255, got {fill}")
    require(shape[0] == 3 or not varies_colours, "a grey image has no colours to vary")


def loaded(encoded: bytes, channels: int, shorter_side: int, method: int) -> np.ndarray:
    """The image in a file, scaled to `shorter_side` if that is positive."""
    pixels = engine.decoded(encoded, grey=channels == 1)
    if shorter_side <= 0:
        return pixels
    return resized(pixels, with_shorter_side(size_of(pixels), shorter_side), method)


def resized(pixels: np.ndarray, size: Size, method: int) -> np.ndarray:
    """The image at `size`, by any method of `resize_short`."""
    width, height = size
    if size == size_of(pixels):
        return pixels
    return engine.resized(pixels, height, width, settled_method(method, (*pixels.shape[:2], height, width)))


def warped(pixels: np.ndarray, matrix: np.ndarray, size: Size, method: int, fill: int) -> np.ndarray:
    """The uint8 image mapped by the 2 x 2 `matrix` about its centre, on a `fill` canvas of `size`."""
    library = pillow().Image
    inverse = np.linalg.inv(matrix)
    # OpenCV puts a pixel at its index, and Pillow half a step further.
    shift = np.add(size_of(pixels), 1) / 2 - inverse @ np.add(size, 1) / 2
    kinds = library.Resampling
    resampling = {NEAREST: kinds.NEAREST, CUBIC: kinds.BICUBIC, LANCZOS: kinds.BICUBIC}
    channels = pixels.shape[2]
    result = library.fromarray(pixels if channels > 1 else pixels[..., 0]).transform(
        size,
        library.Transform.AFFINE,
        np.column_stack([inverse, shift]).ravel().tolist(),
        resampling.get(method, kinds.BILINEAR),
        fillcolor=(fill,) * channels,
    )
    return np.array(result).reshape(size[1], size[0], channels)


def shifted_hls(pixels: np.ndarray, hue: float, lightness: float, saturation: float) -> np.ndarray:
    """RGB pixels with these added: hue in 0 to 180, the others in 0 to 255. As in MXNet, all are clipped."""
    red, green, blue = planes = pixels.transpose(2, 0, 1).astype("float32", order="C")
    high, low = planes.max(0), planes.min(0)
    light, chroma = (high + low) / 2, high - low
    sixths = np.where(
        high == red,
        green - blue,
        np.where(high == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    ) / np.maximum(chroma, 1)
    sixths[sixths < 0] += 6
    sixths = (sixths + hue * 6 / _FULL_TURN).clip(0, 6)
    share = (chroma / np.maximum(2 * np.minimum(light, 255 - light), 1) + saturation / 255).clip(0, 1)
    light = (light + lightness).clip(0, 255)
    # A channel is full within a sixth of a turn of its own hue, and empty beyond two sixths.
    apart = abs(sixths - np.array([0, 2, 4], "float32")[:, None, None])
    level = (3 - 2 * np.minimum(apart, 6 - apart)).clip(-1, 1)
    return np.rint(light + level * (share * np.minimum(light, 255 - light))).transpose(1, 2, 0)
