"""Region proposals."""

from itertools import cycle, islice, product
from typing import Any

import numpy as np

from remx.cases.contrib.geometry import corners, decode, distinct, overlap, suppress
from remx.cases.model import Sample, case, constant, sample

_FAR = np.array([0, 0, 1, 1])


def _proposals(
    cls_prob: Any,
    bbox_pred: Any,
    im_info: Any,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Any = (4, 8, 16, 32),
    ratios: Any = (0.5, 1, 2),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> Any:
    kinds = list(product(ratios, scales))
    table: list[Any] = []
    for image, (height, width, zoom) in enumerate(im_info):
        found = []
        for y, x, kind in np.ndindex(*cls_prob.shape[2:], len(kinds)):
            ratio, scale = kinds[kind]
            across = int(np.sqrt(feature_stride**2 // ratio) + 0.5)
            centre = (np.array([x, y]) + 0.5) * feature_stride
            anchor = corners([*centre, across * scale, int(across * ratio + 0.5) * scale])
            offsets = bbox_pred[image, 4 * kind : 4 * kind + 4, y, x]
            box = (anchor + offsets if iou_loss else decode(offsets, anchor)) - _FAR
            box = box.clip(0, [width - 1, height - 1] * 2)
            padding = y >= height // feature_stride or x >= width // feature_stride
            score = -1 if padding else cls_prob[image, len(kinds) + kind, y, x]
            if min(box[2:] - box[:2]) + 1 < rpn_min_size * zoom:
                score, box = -1, box + np.array([-1, -1, 1, 1]) * rpn_min_size * zoom / 2
            found.append([image, *box, score])
        found.sort(key=lambda row: -row[5])
        best = found[:rpn_pre_nms_top_n] if rpn_pre_nms_top_n > 0 else found
        kept = suppress(best, lambda a, b: overlap(a[1:5] + _FAR, b[1:5] + _FAR) > threshold)
        table += islice(cycle(kept), rpn_post_nms_top_n)
    return (np.array(table)[:, :5], np.array(table)[:, 5:])[: 1 + output_score]


def _call(batch: int, **attrs: Any) -> Sample:
    inputs = (
        distinct(batch, 8, 4, 5),
        distinct(batch, 16, 4, 5, seed=1) - 0.5,
        [[32, 40, 1], [25, 33, 1.5]][:batch],
    )
    common = {"scales": (1, 2), "ratios": (0.5, 2), "feature_stride": 8, "rpn_min_size": 4}
    return sample(*map(constant, inputs), **common | attrs)


for _name, _batch in (("_contrib_Proposal", 1), ("_contrib_MultiProposal", 2)):
    case(
        _name,
        _proposals,
        samples=[
            _call(_batch, rpn_post_nms_top_n=6, threshold=0.3, output_score=True),
            _call(_batch, rpn_pre_nms_top_n=20, rpn_post_nms_top_n=25, threshold=0.2, rpn_min_size=7),
            _call(_batch, rpn_pre_nms_top_n=-1, rpn_post_nms_top_n=10, iou_loss=True),
        ],
        refused=[
            _call(_batch, scales=(1,)),
            _call(_batch, rpn_post_nms_top_n=0),
            *[_call(2)] * (_batch == 1),
        ],
        differentiable=False,
    )
