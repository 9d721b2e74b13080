"""Decoding of image files, by simplejpeg and Pillow.

Both give OpenCV's pixels for a JPEG, and neither touches the package `cv2`. simplejpeg takes 0.6 of the time.
"""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import MXNetError
from remx.registry import NonNegative, op, same

# Those that OpenCV reads, and GIF. Pillow has others that would start outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "JPEG2000", "SUN", "GIF")
# Larger images are left to Pillow, which refuses those that would only exhaust memory.
_MOST_PLAIN_PIXELS = 1 << 26


def _plain_jpeg(encoded: bytes, layout: str) -> np.ndarray | None:
    """The pixels of a sound grey or colour JPEG, or None for any other file."""
    if not encoded.startswith(b"\xff\xd8"):
        return None
    try:
        import simplejpeg

        height, width, stored, _ = simplejpeg.decode_jpeg_header(encoded)
        if stored in ("Gray", "YCbCr") and height * width <= _MOST_PLAIN_PIXELS:
            return simplejpeg.decode_jpeg(encoded, layout)
    except (ImportError, KeyError, ValueError):  # Pillow reads more, and explains the rest
        pass
    return None


def pixels_of(encoded: bytes, subject: str, flag: int, to_rgb: bool) -> Tensor:
    """As `decode`. Errors speak of `subject`."""
    if (plain := _plain_jpeg(encoded, "GRAY" if flag == 0 else "RGB" if to_rgb else "BGR")) is not None:
        return torch.from_numpy(plain)
    try:
        from PIL import Image  # slow to import
    except ImportError as error:
        raise MXNetError("decoding images needs Pillow: pip install pillow") from error
    grey = flag == 0
    try:
        image: Image.Image = Image.open(io.BytesIO(encoded), formats=FORMATS)
        if grey:
            image.draft("L", None)  # a JPEG holds the grey plane as it is
        image.load()
        if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
        image.info.pop("transparency", None)
        mode = "L" if grey else "RGB"
        image = image if image.mode == mode else image.convert(mode)
        pixels = bytearray(image.tobytes("raw", mode if grey or to_rgb else "BGR"))
    except Image.UnidentifiedImageError:
        raise MXNetError(f"{subject} is not an image in one of the formats {', '.join(FORMATS)}") from None
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise MXNetError(f"{subject} cannot be decoded: {error}") from error
    return torch.frombuffer(pixels, dtype=dtypes.uint8).view(image.height, image.width, -1)


@op("_cvimdecode", "_npi_cvimdecode", dtypes=same([dtypes.uint8]), dynamic=True, differentiable=False)
def decode(buf: Tensor, *, flag: NonNegative = 1, to_rgb: bool = True) -> Tensor:
    """The uint8 image that the bytes of a file hold. As in MXNet, EXIF orientation is not applied.

    `flag` 0 gives one grey channel, and 1 three: RGB, or BGR without `to_rgb`. Transparency is dropped.
    """
    return pixels_of(buf.cpu().numpy().tobytes(), f"the buffer of {buf.numel()} bytes", flag, to_rgb).to(
        buf.device
    )


@op(
    "_cvimread",
    "_npi_cvimread",
    dtypes=same([dtypes.uint8], out=dtypes.uint8),
    dynamic=True,
    differentiable=False,
    pure=False,
    for_shape=lambda shape, attrs: {},
)
def read(*, filename: str, flag: NonNegative = 1, to_rgb: bool = True, device: torch.device) -> Tensor:
    """The image in a file; see `_cvimdecode`."""
    try:
        encoded = Path(filename).read_bytes()
    except OSError as error:
        raise MXNetError(f"cannot read {filename}: {error.strerror}") from error
    return pixels_of(encoded, filename, flag, to_rgb).to(device)
