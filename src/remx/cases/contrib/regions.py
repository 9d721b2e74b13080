"""Pooling of regions of interest."""

from math import ceil, cos, floor, radians, sin
from typing import Any

import numpy as np

from remx.cases.model import case, constant, fixed, sample
from remx.cases.notes import NO_GRADIENT


def interpolate(planes: Any, y: float, x: float) -> Any:
    """Bilinear interpolation in the last two axes, as a sum of tent functions. Beyond the edges are zeros."""
    rows, columns = (
        np.maximum(1 - abs(np.arange(size) - at), 0) for size, at in zip(planes.shape[-2:], (y, x))
    )
    return planes @ columns @ rows


def clamped(planes: Any, y: float, x: float) -> Any:
    height, width = planes.shape[-2:]
    return interpolate(planes, min(max(y, 0), height - 1), min(max(x, 0), width - 1))


def _bin(planes: Any, place: Any, size: Any, centre: Any, extent: Any, samples: int, angle: float = 0) -> Any:
    counts = [samples if samples > 0 else ceil(length / bins) for length, bins in zip(extent, size)]
    total = np.zeros(len(planes))
    for point in np.ndindex(*counts):
        dy, dx = (((place[i] + (point[i] + 0.5) / counts[i]) / size[i] - 0.5) * extent[i] for i in (0, 1))
        y, x = centre[0] + dy * cos(angle) - dx * sin(angle), centre[1] + dx * cos(angle) + dy * sin(angle)
        if -1 <= y <= planes.shape[1] and -1 <= x <= planes.shape[2]:
            total += clamped(planes, y, x) / (counts[0] * counts[1])
    return total


def _align(
    data: Any,
    rois: Any,
    pooled_size: Any,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Any:
    step = pooled_size[0] * pooled_size[1] if position_sensitive else 1
    out = np.zeros((len(rois), data.shape[1] // step, *pooled_size))
    for region, (image, *box) in enumerate(rois):
        left, top, right, bottom = np.array(box) * spatial_scale - 0.5 * aligned
        extent = np.maximum([bottom - top, right - left], 0 if aligned else 1)
        centre = extent / 2 + (top, left)
        for number, place in enumerate(np.ndindex(pooled_size) if image >= 0 else ()):
            planes = data[int(image), number % step :: step]
            out[region, :, place[0], place[1]] = _bin(
                planes, place, pooled_size, centre, extent, sample_ratio
            )
    return out


_ROIS = constant([[1, 1.25, 0.5, 8.75, 6.25], [0, -3.25, 2.25, 13.5, 9.75], [1, 4.5, 4.25, 4.75, 4.5]])
_NOT_ROIS = [constant([row]) for row in ([2, 0, 0, 1, 1], [0, 0, 0, float("nan"), 1], [0, 0, 0, 1])]
_SCALED = {"spatial_scale": 0.5}
case(
    "_contrib_ROIAlign",
    _align,
    samples=[
        sample((2, 2, 4, 5), _ROIS, pooled_size=(2, 3), **_SCALED),
        sample((2, 1, 4, 5), _ROIS, pooled_size=(2, 1), sample_ratio=2, aligned=True, **_SCALED),
        sample((2, 8, 4, 5), _ROIS, pooled_size=(2, 2), position_sensitive=True, **_SCALED),
        sample(
            (1, 1, 3, 3),
            constant([[0, 1, 1, 1, 1]]),
            pooled_size=(1, 1),
            aligned=True,
            **_SCALED,
        ).but(differs="MXNet crashes on an aligned region without area; remx gives zeros."),
        sample((1, 1, 3, 3), constant([[-1, 0, 0, 2, 2]]), pooled_size=(1, 1), **_SCALED),
        sample((1, 2, 3, 3), constant(np.zeros((0, 5))), pooled_size=(2, 2), **_SCALED),
    ],
    refused=[
        *(sample((2, 1, 3, 3), rois, pooled_size=(1, 1), **_SCALED) for rois in _NOT_ROIS),
        sample((2, 1, 3, 3), constant([[0, 0, 0, 6e4, 6e4]]), pooled_size=(1, 1), **_SCALED),
        sample((2, 3, 3, 3), _ROIS, pooled_size=(2, 2), position_sensitive=True, **_SCALED),
    ],
)


def _rotated(data: Any, rois: Any, pooled_size: Any, spatial_scale: float, sampling_ratio: int = -1) -> Any:
    out = np.zeros((len(rois), data.shape[1], *pooled_size))
    for region, (image, *box, degrees) in enumerate(rois):
        x, y, width, height = np.array(box) * spatial_scale
        shape = (y, x), (max(height, 1), max(width, 1)), sampling_ratio, radians(degrees)
        for place in np.ndindex(pooled_size):
            out[region, :, place[0], place[1]] = _bin(data[int(image)], place, pooled_size, *shape)
    return out


_TURNED = constant([[1, 4, 3, 7, 5, 30], [0, 8, 1, 9, 1, -100]])
case(
    "_contrib_RROIAlign",
    _rotated,
    samples=[
        sample((2, 2, 4, 5), _TURNED, pooled_size=(2, 3), **_SCALED).but(gradient=False),
        sample((2, 1, 4, 5), _TURNED, pooled_size=(2, 1), sampling_ratio=2, **_SCALED).but(
            differs=NO_GRADIENT
        ),
    ],
    refused=[sample((2, 1, 3, 3), _ROIS, pooled_size=(1, 1), **_SCALED)],
)


def _whole_pixels(box: Any, scale: float) -> tuple[Any, Any]:
    """The (y, x) origin and extent."""
    left, top, right, bottom = (np.sign(value) * floor(abs(value) + 0.5) for value in box)
    return np.array([top, left]) * scale, np.maximum(
        np.array([bottom + 1 - top, right + 1 - left]) * scale, 0.1
    )


def _position_sensitive(
    data: Any, rois: Any, spatial_scale: float, output_dim: int, pooled_size: int, group_size: int = 0
) -> Any:
    side = group_size or pooled_size
    maps = data.reshape(len(data), output_dim, side, side, *data.shape[2:])
    out = np.zeros((len(rois), output_dim, pooled_size, pooled_size))
    for region, i, j in np.ndindex(len(rois), pooled_size, pooled_size):
        origin, extent = _whole_pixels(rois[region, 1:], spatial_scale)
        first, last = (origin + extent * [i + end, j + end] / pooled_size for end in (0, 1))
        rows, columns = (slice(max(floor(a), 0), max(ceil(b), 0)) for a, b in zip(first, last))
        window = maps[
            int(rois[region, 0]), :, i * side // pooled_size, j * side // pooled_size, rows, columns
        ]
        out[region, :, i, j] = window.mean((1, 2)) if window.size else 0
    return out


case(
    "_contrib_PSROIPooling",
    _position_sensitive,
    samples=[
        sample((2, 8, 4, 5), _ROIS, output_dim=2, pooled_size=2, **_SCALED),
        sample((2, 4, 4, 5), _ROIS, output_dim=1, pooled_size=4, group_size=2, **_SCALED),
    ],
    refused=[
        sample((2, 7, 4, 5), _ROIS, output_dim=2, pooled_size=2, **_SCALED),
        *(sample((2, 1, 3, 3), rois, output_dim=1, pooled_size=1, **_SCALED) for rois in _NOT_ROIS),
    ],
)


def _deformable(
    data: Any,
    rois: Any,
    trans: Any = None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0,
    no_trans: bool = False,
) -> Any:
    maps = data.reshape(len(data), output_dim, group_size, group_size, *data.shape[2:])
    out = np.zeros((len(rois), output_dim, pooled_size, pooled_size))
    for region, channel, i, j in np.ndindex(out.shape):
        origin, extent = _whole_pixels(rois[region, 1:], spatial_scale)
        start = origin - 0.5 + extent * [i, j] / pooled_size
        if trans is not None:
            kind, parts = channel * (trans.shape[1] // 2) // output_dim, part_size or pooled_size
            shift = trans[
                region, [2 * kind + 1, 2 * kind], i * parts // pooled_size, j * parts // pooled_size
            ]
            start += shift * trans_std * extent
        plane = maps[
            int(rois[region, 0]), channel, i * group_size // pooled_size, j * group_size // pooled_size
        ]
        points = [
            start + extent * step / pooled_size / sample_per_part
            for step in np.ndindex((sample_per_part,) * 2)
        ]
        found = [clamped(plane, *at) for at in points if min(at) >= -0.5 and max(at - plane.shape) <= -0.5]
        out[region, channel, i, j] = sum(found) / max(len(found), 1)
    return out


def _shifts(*shape: int) -> Any:
    """The same for every run, since the result jumps where a point leaves the image."""
    return fixed(np.random.default_rng(1).uniform(-1, 1, shape))


_GRID = {"output_dim": 2, "pooled_size": 2, **_SCALED}
case(
    "_contrib_DeformablePSROIPooling",
    _deformable,
    samples=[
        sample((2, 8, 4, 5), _ROIS, group_size=2, sample_per_part=2, no_trans=True, **_GRID),
        sample((2, 8, 4, 5), _ROIS, _shifts(3, 4, 1, 1), group_size=2, part_size=1, trans_std=0.1, **_GRID),
        sample(
            (2, 2, 6, 7), _ROIS, _shifts(3, 2, 2, 2), group_size=1, sample_per_part=2, trans_std=0.3, **_GRID
        ),
    ],
    refused=[
        sample((2, 8, 4, 5), _ROIS, shape, group_size=2, **_GRID)
        for shape in [(3, 3, 2, 2), (3, 2, 1, 1), (2, 2, 2, 2)]
    ],
)
