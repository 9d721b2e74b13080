"""Decoding, resizing, cropping and rotating. Images are (height, width, channels); sizes (width, height)."""

import numbers
import os
import random
import warnings
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.image._geometry import (
    Box,
    Size,
    anywhere,
    centred,
    random_box,
    scale_down,
    size_of,
    with_shorter_side,
)
from mxnet.image._interpolation import settled_method
from mxnet.ndarray import NDArray, _internal
from mxnet.ndarray._exchange import from_numpy
from mxnet.numpy import ndarray as NumpyArray
from mxnet.util import is_np_array
from remx.core.errors import InvalidTypeError, InvalidValueError

__all__ = [
    "center_crop", "color_normalize", "copyMakeBorder", "fixed_crop", "imdecode", "imread", "imresize",
    "imrotate", "random_crop", "random_rotate", "random_size_crop", "resize_short", "scale_down",
]  # fmt: skip


def classic(image: Any) -> NDArray:
    """`image` as an array of `mx.nd`."""
    return image.as_nd_ndarray() if isinstance(image, NumpyArray) else image


def styled(image: Any, source: Any = None) -> NDArray:
    """`image` as an array of `mx.np` in NumPy mode, or if `source` is one."""
    return image.as_np_ndarray() if is_np_array() or isinstance(source, NumpyArray) else image


def imread(filename: Any, flag: int = 1, to_rgb: bool = True, **kwargs: Any) -> NDArray:
    """The uint8 image in a file: grey if `flag` is 0, and otherwise RGB, or BGR without `to_rgb`."""
    return styled(_internal._cvimread(filename=os.fsdecode(filename), flag=flag, to_rgb=to_rgb, **kwargs))


def imdecode(buf: Any, flag: int = 1, to_rgb: bool = True, **kwargs: Any) -> NDArray:
    """As `imread`, from the bytes of a file."""
    if not isinstance(buf, NDArray):
        if not isinstance(buf, bytes | bytearray | memoryview | np.ndarray):
            raise InvalidValueError(f"imdecode: expected bytes or an array, got {type(buf).__name__}")
        encoded = np.frombuffer(bytearray(memoryview(buf)), "uint8")  # type: ignore[arg-type]
        if not encoded.size:
            raise InvalidValueError("imdecode: the buffer is empty")
        buf = from_numpy(encoded)
    return styled(_internal._cvimdecode(classic(buf), flag=flag, to_rgb=to_rgb, **kwargs))


def imresize(src: NDArray, w: int, h: int, interp: int = 1, **kwargs: Any) -> NDArray:
    """The image at a new size. `interp` is 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos)."""
    return styled(_internal._cvimresize(classic(src), w=w, h=h, interp=interp, **kwargs), src)


def copyMakeBorder(
    src: NDArray, top: int, bot: int, left: int, right: int, type: int = 0, value: float = 0, **kwargs: Any
) -> NDArray:
    """The image with a border of OpenCV's kind `type`. Kind 0 is filled with `value`, or with `values`."""
    widths = {"top": top, "bot": bot, "left": left, "right": right}
    return styled(_internal._cvcopyMakeBorder(classic(src), **widths, type=type, value=value, **kwargs), src)


def resized(src: NDArray, size: Size, interp: int) -> NDArray:
    """As `imresize`, by any method of `resize_short`."""
    width, height = size
    return imresize(src, width, height, settled_method(interp, (*src.shape[:2], height, width)))


def resize_short(src: NDArray, size: int, interp: int = 2) -> NDArray:
    """The image scaled so that its shorter side is `size`. `interp` may also be 9 (automatic) or 10 (any)."""
    return resized(src, with_shorter_side(size_of(src), size), interp)


def fixed_crop(
    src: NDArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = 2
) -> NDArray:
    """The `w` by `h` pixels from (`x0`, `y0`), resized to `size` if that is given."""
    part = src[y0 : y0 + h, x0 : x0 + w]
    return part if size is None or tuple(size) == (w, h) else resized(part, size, interp)


def _crop(src: NDArray, box: Box, size: Size, interp: int) -> tuple[NDArray, Box]:
    return fixed_crop(src, *box, size, interp), box


def random_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """A part of `size` from anywhere, enlarged if the image is too small, and its (x, y, width, height)."""
    whole = size_of(src)
    part = scale_down(whole, size)
    return _crop(src, anywhere(whole, part, random), size, interp)


def center_crop(src: NDArray, size: Size, interp: int = 2) -> tuple[NDArray, Box]:
    """As `random_crop`, from the middle."""
    whole = size_of(src)
    return _crop(src, centred(whole, scale_down(whole, size)), size, interp)


def area_argument(area: Any, others: dict[str, Any]) -> Any:
    """`area`, or its old spelling among the `others`, which may hold nothing else."""
    if "min_area" in others:
        warnings.warn("min_area is an old name: use area.", DeprecationWarning, stacklevel=3)
    expect(others.keys() <= {"min_area"}, f"unknown arguments for a random crop: {', '.join(others)}")
    return others.get("min_area", area)


def random_size_crop(
    src: NDArray, size: Size, area: Any, ratio: tuple[float, float], interp: int = 2, **kwargs: Any
) -> tuple[NDArray, Box]:
    """A random part resized to `size`, and its (x, y, width, height).

    `area` is its least share of the image, or a range of shares. `ratio` is the range of width / height.
    """
    area = area_argument(area, kwargs)
    shares = (area, 1.0) if isinstance(area, numbers.Real) else area
    return _crop(src, random_box(size_of(src), size, shares, ratio, random), size, interp)


def color_normalize(src: NDArray, mean: Any, std: Any = None) -> NDArray:
    """(src - mean) / std, where either may be None. As in MXNet, `src` itself is changed."""
    if mean is not None:
        src -= mean
    if std is not None:
        src /= std
    return src


def imrotate(src: NDArray, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> NDArray:
    """Turn float32 images of ([batch,] channels, height, width) anticlockwise, a batch by an angle each.

    `zoom_in` enlarges until no corner is empty, and `zoom_out` shrinks until the whole image shows.
    """
    if zoom_in and zoom_out:
        raise InvalidValueError("imrotate: choose either zoom_in or zoom_out")
    if np.dtype(src.dtype) != np.float32:
        raise InvalidTypeError(f"imrotate: expected float32, got {np.dtype(src.dtype)}")
    if src.ndim not in (3, 4):
        raise InvalidValueError(f"imrotate: expected 3 or 4 axes, got shape {src.shape}")
    angles = np.radians(np.asarray(rotation_degrees, "float64"))
    if src.ndim == 3 and angles.ndim:
        raise InvalidTypeError("imrotate: one image takes one number as its angle")
    batch = classic(src if src.ndim == 4 else src[None])
    count, _, height, width = batch.shape
    if angles.shape not in ((), (count,)):
        raise InvalidValueError(f"imrotate: {count} images, but the angles have shape {angles.shape}")
    angles = np.broadcast_to(angles, count)[:, None, None]
    cos, sin = np.cos(angles), np.sin(angles)
    growth = abs(cos) + abs(sin) * max(width / height, height / width)
    zoom = growth if zoom_out else 1 / growth if zoom_in else 1
    half_width, half_height = (width - 1) / 2, (height - 1) / 2
    x, y = np.arange(width) - half_width, np.arange(height)[:, None] - half_height
    columns, rows = zoom * (cos * x - sin * y), zoom * (sin * x + cos * y)
    grid = np.stack([columns / (half_width or 1), rows / (half_height or 1)], axis=1)
    turned = nd.BilinearSampler(batch, nd.array(grid, ctx=src.context))
    return styled(turned if src.ndim == 4 else turned[0], src)


def random_rotate(
    src: NDArray, angle_limits: tuple[float, float], zoom_in: bool = False, zoom_out: bool = False
) -> NDArray:
    """As `imrotate`, with an angle for each image drawn evenly between the limits."""
    angles = np.random.uniform(*angle_limits, size=src.shape[0] if src.ndim == 4 else None)
    return imrotate(src, angles, zoom_in, zoom_out)
