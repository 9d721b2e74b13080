"""Image operators, on one 480 x 640 photograph's worth of pixels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness.options import Options
from benchmarks.operators.draw import floats, whole
from benchmarks.operators.workload import NOT_IN_MXNET, Workload, call

HEIGHT, WIDTH = 480, 640


def photograph(n: int) -> Path:
    """A JPEG file that the suite writes before the workers start, so that both decode the same bytes."""
    return Options.files / f"photograph-{n}x.jpg"


def workloads(n: int) -> Iterator[Workload]:
    height, width = HEIGHT * n, WIDTH
    yield call("_cvimdecode", lambda _: np.fromfile(photograph(n), np.uint8))
    yield call("_cvimread", filename=str(photograph(n)))
    image = floats(height, width, 3, low=0, high=255)
    yield call("_image_to_tensor", whole(height, width, 3, high=256, dtype="uint8"))
    yield call(
        "_image_normalize", floats(3, height, width, low=0), mean=(0.49, 0.46, 0.41), std=(0.23, 0.22, 0.23)
    )
    yield call("_image_crop", image, x=100, y=16, width=448, height=448 * n)
    yield call("_image_resize", image, size=(224, 224 * n))
    yield call("_cvimresize", image, w=224, h=224 * n)
    yield call("_cvcopyMakeBorder", image, top=16, bot=16, left=16, right=16)
    yield call("_image_adjust_lighting", image, alpha=(0.1, -0.1, 0.05))
    for way in ("left_right", "top_bottom"):
        yield call(f"_image_flip_{way}", image)
        yield call(f"_image_random_flip_{way}", image, random=True)
    for quality in ("brightness", "contrast", "saturation", "hue"):
        yield call(f"_image_random_{quality}", image, min_factor=0.6, max_factor=1.4, random=True)
    yield call("_image_random_lighting", image, random=True)
    yield call(
        "_image_random_color_jitter",
        image,
        brightness=0.4,
        contrast=0.4,
        saturation=0.4,
        hue=0.1,
        random=True,
    )
    for name in ("_image_random_crop", "_image_random_resized_crop"):
        yield call(name, image, width=224, height=224 * n, random=True, alone=NOT_IN_MXNET)
