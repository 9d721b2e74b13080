"""Decoding of image files. These need Pillow."""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from remx.cases.model import case, constant, sample

_FILE = Path(__file__).with_name("colors.png")  # holds _COLORS
_COLORS = np.array([[[255, 0, 0], [0, 200, 0], [0, 0, 255]], [[9, 9, 9], [200, 100, 50], [255, 255, 255]]])


def _png(pixels: Any, depth: int = 8) -> bytes:
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, depth, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(f">u{depth // 8}").tobytes() for row in pixels)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _converted(pixels: Any, flag: int = 1, to_rgb: bool = True) -> Any:
    if flag == 0:
        return np.rint(pixels @ [[0.299], [0.587], [0.114]])
    return pixels if to_rgb else pixels[..., ::-1]


_GREYS = _COLORS[..., :1]
_FILES = {
    _png(_COLORS): _COLORS,
    _png(np.concatenate([_COLORS, _GREYS], 2)): _COLORS,
    _png(_GREYS): _GREYS.repeat(3, 2),
    _png(_GREYS * 256 + 77, depth=16): _GREYS.repeat(3, 2),
}
case(
    "_cvimdecode",
    lambda buf, **attrs: _converted(_FILES[bytes(buf.tolist())], **attrs),
    samples=[
        *(sample(constant(list(encoded))) for encoded in _FILES),
        sample(constant(list(_png(_COLORS))), to_rgb=False),
        sample(constant(list(_png(_GREYS))), flag=0),
    ],
    refused=[sample(constant(list(encoded))) for encoded in (b"", b"not an image", _png(_COLORS)[:50])],
    dtypes=["uint8"],
    differentiable=False,
)
case(
    "_cvimread",
    lambda filename, **attrs: _converted(_COLORS, **attrs),
    samples=[sample(filename=str(_FILE), **attrs) for attrs in ({}, {"flag": 0}, {"to_rgb": False})],
    refused=[sample(filename=str(path)) for path in (_FILE.with_name("missing.png"), _FILE.parent, __file__)],
    dtypes=["uint8"],
    differentiable=False,
)
