"""Bounding boxes: overlap, suppression, matching, and offsets from anchors."""

from typing import Any

import numpy as np

from remx.cases.contrib.geometry import (
    centred,
    corners,
    decode,
    distinct,
    encode,
    match,
    overlap,
    scattered,
    suppress,
)
from remx.cases.model import case, constant, fixed, indices, positive, sample, values


def _nms(
    data: Any,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
) -> Any:
    box = slice(coord_start, coord_start + 4)
    by_class = id_index >= 0 and not force_suppress

    def clash(a: Any, b: Any) -> bool:
        return (
            not (by_class and round(a[id_index]) != round(b[id_index]))
            and overlap(a[box], b[box]) > overlap_thresh
        )

    out = np.full(data.shape, -1.0)
    for place in np.ndindex(data.shape[:-2]):
        rows = [row for row in data[place].tolist() if row[score_index] > valid_thresh]
        rows = [row for row in rows if id_index < 0 or round(row[id_index]) != background_id]
        rows.sort(key=lambda row: -row[score_index])
        for row in rows:
            row[box] = corners(row[box]) if in_format == "center" else row[box]
        for position, row in enumerate(suppress(rows[:topk] if topk > 0 else rows, clash)):
            row[box] = centred(row[box]) if out_format == "center" else row[box]
            out[place][position] = row
    return out


def _detections(*shape: int, reach: float = 0.3) -> Any:
    classes = np.random.default_rng(1).integers(0, 3, shape)
    return np.concatenate([np.stack([classes, distinct(*shape)], -1), scattered(*shape, reach=reach)], -1)


_FEW, _MANY = _detections(2, 14), constant(_detections(2, 170, reach=1))
# Each box suppresses only the next, so the fate of the last depends on all before it.
_CHAIN = [[0, 1 - i / 256, i / 4, 0, i / 4 + 1, 1] for i in range(150)]
case(
    "_contrib_box_nms",
    _nms,
    samples=[
        sample(fixed(_FEW[0, :8]), overlap_thresh=0.31),
        sample(constant(_FEW), overlap_thresh=0.21, id_index=0, valid_thresh=0.2),
        sample(
            constant(_FEW[:, None]),
            overlap_thresh=0.31,
            id_index=0,
            background_id=1,
            force_suppress=True,
            topk=6,
        ),
        sample(
            constant(np.roll(_FEW, -2, -1)), coord_start=0, score_index=5, id_index=4, overlap_thresh=0.11
        ),
        sample(constant(_FEW), in_format="center"),
        sample(constant(_FEW), out_format="center"),
        sample(constant(_FEW), in_format="center", out_format="center"),
        sample(constant(_FEW), valid_thresh=2),
        sample(constant([[0, 1, 0, 0, 2, 1], [0, 1, 0, 0, 1, 1], [0, 1, 3, 3, 3, 3]])),
        sample(_MANY, overlap_thresh=0.31).but(dtypes=["float32"]),
        sample(_MANY, overlap_thresh=0.21, id_index=0).but(dtypes=["float32"]),
        sample(constant(_CHAIN)).but(dtypes=["float32"]),
        sample(fixed([[0, 1, -1, 0, 2, 1]]), out_format="center").but(
            differs="MXNet does not convert the format of a box whose first coordinate is negative, and its "
            "gradient ignores the conversion; remx converts every kept box."
        ),
        sample((2, 0, 6)),
    ],
    refused=[sample((6,)), sample((3, 5)), sample((3, 6), score_index=3), sample((3, 6), id_index=6)],
)


def _iou(lhs: Any, rhs: Any, format: str = "corner") -> Any:
    first, second = (
        [corners(box) if format == "center" else box for box in x.reshape(-1, 4)] for x in (lhs, rhs)
    )
    return np.reshape([overlap(a, b) for a in first for b in second], lhs.shape[:-1] + rhs.shape[:-1])


case(
    "_contrib_box_iou",
    _iou,
    samples=[
        sample(fixed(scattered(2, 3)), fixed(scattered(5, seed=1))),
        sample(positive(3, 4), positive(2, 2, 4), format="center"),
        sample(fixed([[1, 1, 1, 1], [2, 2, 0, 0]]), fixed([[1, 1, 1, 1], [0, 0, 2, 2]])),
        sample((0, 4), (2, 4)),
    ],
    refused=[sample((2, 3), (2, 4))],
    differentiable=False,
)


def _matching(data: Any, threshold: float, is_ascend: bool = False, topk: int = -1) -> Any:
    sign = -1 if is_ascend else 1
    rows, columns = np.full(data.shape[:-1], -1), np.full((*data.shape[:-2], data.shape[-1]), -1)
    for place in np.ndindex(data.shape[:-2]):
        for row, column in match(sign * data[place], sign * threshold)[: topk if topk > 0 else None]:
            rows[place][row], columns[place][column] = column, row
    return rows, columns


case(
    "_contrib_bipartite_matching",
    _matching,
    samples=[
        sample((2, 7, 4), threshold=0.5),
        sample((5, 8), threshold=-1, is_ascend=True),
        sample(indices(6, 6, below=3, dtype=None), threshold=0),
        sample((2, 6, 5), threshold=-3, topk=2).but(differs="MXNet makes topk + 1 matches; remx makes topk."),
        sample((3, 0), threshold=0),
    ],
    refused=[sample((3,), threshold=0), sample((3, 3))],
    differentiable=False,
)


def _encode(samples: Any, matches: Any, anchors: Any, refs: Any, means: Any, stds: Any) -> Any:
    targets, masks = np.zeros(anchors.shape), np.zeros(anchors.shape)
    for image, place in np.argwhere(samples > 0.5):
        targets[image, place] = (
            encode(refs[image, int(matches[image, place])], anchors[image, place]) - means
        ) / stds
        masks[image, place] = 1
    return targets, masks


_BOXES = (
    constant(scattered(2, 3)),
    constant(scattered(2, 2, seed=1)),
    constant([0, 0.5, 0, -1]),
    constant([0.5, 1, 2, 4]),
)
_SAMPLES = constant([[1, -1, 1], [0, 1, 1]])
case(
    "_contrib_box_encode",
    _encode,
    samples=[sample(_SAMPLES, constant([[1, 0, 0], [1, 0, 1]]), *_BOXES)],
    refused=[sample(_SAMPLES, constant([[2, 0, 0], [1, 0, 1]]), *_BOXES), sample(_SAMPLES, (2, 4), *_BOXES)],
    differentiable=False,
)


def _decode(data: Any, anchors: Any, clip: float = -1, format: str = "center", **stds: float) -> Any:
    out = np.zeros(data.shape)
    for image, place in np.ndindex(data.shape[:2]):
        offsets = data[image, place] * [stds.get(f"std{i}", 1) for i in range(4)]
        offsets[2:] = np.minimum(offsets[2:], clip if clip > 0 else np.inf)
        out[image, place] = decode(
            offsets, corners(anchors[0, place]) if format == "center" else anchors[0, place]
        )
    return out


case(
    "_contrib_box_decode",
    _decode,
    samples=[
        sample(values(2, 3, 4), positive(1, 3, 4)),
        sample(
            (2, 3, 4),
            fixed(scattered(1, 3)),
            std0=0.5,
            std1=0.25,
            std2=2,
            std3=1.5,
            clip=0.5,
            format="corner",
        ),
        sample((0, 3, 4), (1, 3, 4)),
    ],
    refused=[sample((2, 3, 4), (1, 2, 4)), sample((3, 4), (3, 4))],
    differentiable=False,
)
