"""The operators of the single-shot detector."""

from typing import Any

import numpy as np
from scipy.special import softmax

from remx.cases.contrib.geometry import corners, decode, distinct, encode, match, overlap, scattered, suppress
from remx.cases.model import case, constant, sample

_VARIANCES = (0.1, 0.1, 0.2, 0.2)


def _prior(
    data: Any,
    sizes: Any = (1,),
    ratios: Any = (1,),
    clip: bool = False,
    steps: Any = None,
    offsets: Any = (0.5, 0.5),
) -> Any:
    height, width = data.shape[2:]
    steps = steps or (1 / height, 1 / width)
    anchors = [
        corners(
            [
                (x + offsets[1]) * steps[1],
                (y + offsets[0]) * steps[0],
                s * r**0.5 * height / width,
                s / r**0.5,
            ]
        )
        for y, x in np.ndindex(height, width)
        for i, r in enumerate(ratios)
        for s in (sizes[:1] if i else sizes)
    ]
    return np.clip([anchors], 0, 1) if clip else np.array([anchors])


case(
    "_contrib_MultiBoxPrior",
    _prior,
    samples=[
        sample((2, 1, 2, 3)),
        sample((1, 2, 3, 2), sizes=(0.5, 0.25), ratios=(2, 1, 0.5), clip=True),
        sample((1, 1, 2, 3), steps=(0.25, 0.125), offsets=(0, 0.75)),
    ],
    refused=[
        sample((2, 3)),
        *(sample((1, 1, 2, 2), **bad) for bad in ({"sizes": ()}, {"ratios": (-1,)}, {"offsets": (2, 0)})),
    ],
    differentiable=False,
)


def _target(
    anchor: Any,
    label: Any,
    cls_pred: Any,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1,
    negative_mining_ratio: float = -1,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Any = _VARIANCES,
) -> Any:
    anchors, batch = anchor[0], len(label)
    offsets, masks = np.zeros((2, batch, len(anchors), 4))
    classes = np.full((batch, len(anchors)), float(ignore_label))
    for image, rows in enumerate(label):
        rows = rows[: [*rows[:, 0], -1].index(-1)]
        if not len(rows):
            continue
        table = np.array([[overlap(box, row[1:5]) for row in rows] for box in anchors])
        owners = {i: row.argmax() for i, row in enumerate(table) if row.max() > overlap_threshold > 0}
        owners.update(match(table, 1e-6))
        negatives = [i for i in range(len(anchors)) if i not in owners]
        if negative_mining_ratio > 0:
            background = softmax(cls_pred[image], 0)[0]
            negatives = sorted(
                (i for i in negatives if table[i].max() < negative_mining_thresh), key=background.item
            )
            del negatives[max(int(len(owners) * negative_mining_ratio), minimum_negative_samples) :]
        classes[image, negatives] = 0
        for i, owner in owners.items():
            offsets[image, i] = encode(rows[owner, 1:5], anchors[i]) / variances
            masks[image, i], classes[image, i] = 1, rows[owner, 0] + 1
    return offsets.reshape(batch, -1), masks.reshape(batch, -1), classes


_ANCHORS = constant(scattered(1, 24, reach=0.4))
_CLASSES = np.array([[0, 1, 1], [1, -1, 0], [-1, -1, -1]])[..., None]
_LABELS = constant(
    np.where(_CLASSES < 0, -1, np.concatenate([_CLASSES, scattered(3, 3, seed=2, reach=0.4)], -1))
)
_SCORES = constant(distinct(3, 3, 24))
_TRAINING = _ANCHORS, _LABELS, _SCORES
case(
    "_contrib_MultiBoxTarget",
    _target,
    samples=[
        sample(*_TRAINING),
        sample(*_TRAINING, overlap_threshold=0.3, variances=(1, 2, 3, 4)),
        sample(
            *_TRAINING,
            overlap_threshold=0,
            ignore_label=-5,
            negative_mining_ratio=2.5,
            negative_mining_thresh=0.35,
        ),
        sample(*_TRAINING, negative_mining_ratio=9, negative_mining_thresh=0.2).but(
            differs="MXNet fails if there are too few negatives to mine; remx takes those there are."
        ),
        sample(*_TRAINING, negative_mining_ratio=1, minimum_negative_samples=9).but(
            differs="MXNet ignores minimum_negative_samples on the CPU; remx honours it."
        ),
    ],
    refused=[
        sample(_ANCHORS, (3, 3, 4), _SCORES),
        sample(_ANCHORS, _LABELS, (3, 3, 5)),
        sample(*_TRAINING, variances=(1,)),
    ],
    differentiable=False,
)


def _detection(
    cls_prob: Any,
    loc_pred: Any,
    anchor: Any,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Any = _VARIANCES,
    nms_topk: int = -1,
) -> Any:
    def clash(a: Any, b: Any) -> bool:
        return (force_suppress or a[0] == b[0]) and overlap(a[2:], b[2:]) >= nms_threshold

    out = np.full((len(cls_prob), anchor.shape[1], 6), -1.0)
    for image, table in enumerate(np.delete(cls_prob, background_id, 1)):
        rows = []
        for scores, offsets, box in zip(table.T, loc_pred[image].reshape(-1, 4), anchor[0]):
            box = decode(offsets * variances, box)
            if scores.max() >= threshold:
                rows.append([scores.argmax(), scores.max(), *(box.clip(0, 1) if clip else box)])
        if 0 < nms_threshold <= 1:
            best = sorted(rows, key=lambda row: -row[1])[: nms_topk if nms_topk > 0 else None]
            kept = suppress(best, clash)
            rows = [row if row in kept else [-1, *row[1:]] for row in best] + [
                [-1, *row[1:]] for row in rows[len(best) :]
            ]
        out[image, : len(rows)] = np.reshape(rows, (-1, 6))
    return out


_PREDICTED = _SCORES, constant(distinct(3, 96, seed=3) * 6 - 3), _ANCHORS
case(
    "_contrib_MultiBoxDetection",
    _detection,
    samples=[
        sample(*_PREDICTED),
        sample(*_PREDICTED, threshold=0.6, nms_threshold=0.2, force_suppress=True, clip=False),
        sample(*_PREDICTED, threshold=0.5, nms_threshold=0.2, nms_topk=9, variances=(0.2, 0.1, 0.1, 0.3)),
        sample(*_PREDICTED, threshold=0.5, nms_threshold=0),
        sample(*_PREDICTED, threshold=2),
        sample(
            constant([[[0, 0], [1, 0.5]]]), constant([[0] * 8]), constant([[[0, 0, 1, 1], [0, 0, 1, 0.5]]])
        ),
        sample(*_PREDICTED, background_id=2).but(
            differs="MXNet takes class 0 for the background whatever background_id says; remx honours it."
        ),
    ],
    refused=[sample(_SCORES, (3, 95), _ANCHORS), sample(*_PREDICTED, background_id=3)],
    differentiable=False,
)
