"""Image files to and from NumPy arrays in OpenCV's layout: grey, BGR or BGRA."""

import io
from typing import Any

import numpy as np

from remx.core.errors import InvalidValueError, MXNetError
from remx.ops.image.decode import FORMATS

_WRITERS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".bmp": "BMP"}


def pillow() -> Any:
    """The package `PIL`, which is slow to import."""
    try:
        import PIL.Image
        import PIL.ImageDraw
        import PIL.ImageOps
    except ImportError as error:
        raise MXNetError("reading and writing images needs Pillow: pip install pillow") from error
    return PIL


def _swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else pixels.take([2, 1, 0, 3][: pixels.shape[2]], axis=2)


def encode(image: Any, extension: str, quality: int) -> bytes:
    """The file for `image`. `quality` is 0 to 100 for JPEG, and the compression level, up to 9, for PNG."""
    kind = _WRITERS.get(extension.lower())
    if kind is None:
        raise InvalidValueError(f"cannot write an image as {extension!r}; use one of {', '.join(_WRITERS)}")
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))):
        raise InvalidValueError(f"an image is (height, width[, 1, 3 or 4]), but the shape is {pixels.shape}")
    if kind == "PNG" and pixels.dtype == np.uint16:
        if pixels.ndim == 3:
            raise InvalidValueError("a 16-bit PNG can be written only for a grey image")
    elif pixels.dtype != np.uint8:
        pixels = np.rint(pixels.astype("float64")).clip(0, 255).astype("uint8")
    options = {}
    if kind == "JPEG":
        pixels = pixels if pixels.ndim == 2 else pixels[..., :3]
        options["quality"] = min(max(int(quality), 0), 100)
    elif kind == "PNG":
        options["compress_level"] = min(max(int(quality), 0), 9)
    file = io.BytesIO()
    pillow().Image.fromarray(_swap_red_and_blue(pixels)).save(file, kind, **options)
    return file.getvalue()


def decode(encoded: bytes, colour: int, subject: str) -> np.ndarray:
    """The pixels: as stored if `colour` is -1, and otherwise upright and grey (0) or BGR (1)."""
    if colour not in (-1, 0, 1):
        raise InvalidValueError(f"{subject}: iscolor must be -1, 0 or 1, but is {colour!r}")
    library = pillow()
    try:
        image = library.Image.open(io.BytesIO(encoded), formats=FORMATS)
        if colour == 0:
            image.draft("L", None)
        if image.mode.startswith("I"):
            deep = np.asarray(image).astype("uint16")
            if colour < 0:
                return deep
            image = library.Image.fromarray((deep >> 8).astype("uint8"))
        if colour >= 0:
            image, mode = library.ImageOps.exif_transpose(image), "RGB" if colour else "L"
        elif image.mode in ("1", "L"):
            mode = "L"
        else:
            mode = "RGBA" if image.mode in ("LA", "RGBA") or "transparency" in image.info else "RGB"
        return _swap_red_and_blue(np.array(image.convert(mode)))
    except library.UnidentifiedImageError:
        formats = ", ".join(FORMATS)
        raise MXNetError(
            f"{subject}: the {len(encoded)} bytes are not a readable image in any of {formats}"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, library.Image.DecompressionBombError) as error:
        raise MXNetError(f"{subject}: the {len(encoded)} bytes are not a readable image: {error}") from error
