"""The image operators on NumPy arrays. Threads that read images would queue for the GIL in the dispatcher."""

import numpy as np
import torch

from remx.ops.image import decode, resize


def decoded(encoded: bytes, grey: bool) -> np.ndarray:
    """The RGB or grey pixels of an image file, as uint8 (height, width, channels)."""
    return decode.pixels_of(encoded, f"the buffer of {len(encoded)} bytes", int(not grey), True).numpy()


def resized(pixels: np.ndarray, height: int, width: int, method: int) -> np.ndarray:
    """As `_cvimresize`. The strides of `pixels` must not be negative."""
    return resize.resized(torch.from_numpy(pixels), height, width, method).numpy()
